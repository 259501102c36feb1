"""The console over plain HTTP, as a browser without scripts would use it."""

import re

import httpx
from lxml import html
from support.stack import ADMIN_TOKEN, unique

PASSWORD = "correct horse battery"


def text_of(response):
    return " ".join(
        html.fromstring(response.text.replace("</td>", " </td>")).text_content().split()
    )


def new_operator(stack, role):
    name = unique("op")
    stack.ok("PUT", f"/v1/operators/{name}", {"role": role, "password": PASSWORD})
    return name


class Console(httpx.Client):
    def __init__(self, url):
        super().__init__(base_url=url, follow_redirects=True, timeout=60)

    @classmethod
    def signed_in(cls, url, name="admin", password=ADMIN_TOKEN):
        console = cls(url)
        response = console.sign_in(name, password)
        assert response.url.path == "/console", text_of(response)
        return console

    def sign_in(self, name, password, **more):
        return self.submit("/sign-in", name=name, password=password, **more)

    def csrf(self):
        return re.search(r'name="csrf" value="(\w+)"', self.get("/console/audit").text)[1]

    def submit(self, path, /, follow=True, **fields):
        data = {"csrf": self.csrf(), **fields}
        return self.post(f"/console{path}", data=data, follow_redirects=follow)

    def open(self, path="", **query):
        response = self.get(f"/console{path}", params=query or None)
        assert response.status_code == 200, response.text
        return response

    def read(self, path="", **query):
        return text_of(self.open(path, **query))

    def form(self, path, action):
        """What the page's form would post if nothing were changed, with a list for each name."""
        page = html.fromstring(self.open(path).text)
        form = page.xpath(f"//form[@action='/console{action}']")[-1]
        fields = {}
        for name, value in form.form_values():
            is_area = bool(form.xpath(f".//textarea[@name='{name}']"))
            fields.setdefault(name, []).append(value.removeprefix("\n") if is_area else value)
        return fields
