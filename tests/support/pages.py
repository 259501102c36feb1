"""A recipient's side of a test: the links in what they were sent."""

import html
import json
import re
from contextlib import contextmanager

import httpx

nobody = httpx.Client(timeout=60)
"""Holds no API key."""


def link(server, message_id, purpose="respond", delivery=0):
    """A delivery's link, once it has gone out."""

    def went_out(message):
        return [each for each in message["deliveries"][delivery:] if each["status"] != "PENDING"]

    sent = went_out(server.when(message_id, went_out))[0]
    return server.hub.links.url(purpose, sent["delivery_id"])


def ask(server, question="approval", **request):
    """Mails a question to a new user. Gives the message id and the answer link."""
    request.setdefault("text", "Ship it?")
    if "user_id" not in request:
        request["user_id"] = server.user(name="Ada")["user_id"]
    question = {"type": question} if isinstance(question, str) else question
    message_id = server.reach(ask=question, **request)
    return message_id, link(server, message_id)


def words_of(response):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", response.text)).split())


class Inbox(httpx.Client):
    """A person's inbox, opened with a token that `issuer` had made. By default they are new."""

    def __init__(self, issuer, user_id=None, **request):
        self.user_id = user_id or issuer.user(name="Ada")["user_id"]
        self.made = issuer.ok("POST", f"/v1/users/{self.user_id}/inbox-token", request or None)
        self.url = self.made["url"]
        headers = {"Authorization": f"Bearer {self.made['token']}"}
        super().__init__(base_url=self.url.partition("#")[0], headers=headers, timeout=60)

    def put_in(self, sender, **request):
        """Gives the message id and the delivery id, once it is in the inbox."""
        message_id = sender.reach(user_id=self.user_id, channel="inbox", **request)
        message = sender.when(message_id, lambda it: it["status"] != "PENDING")
        return message_id, message["deliveries"][0]["delivery_id"]

    def messages(self, **params):
        return self.get("messages", params=params).raise_for_status().json()

    @contextmanager
    def events(self, after=None, **params):
        """Gives each event's id, type and data."""
        headers = {} if after is None else {"Last-Event-ID": str(after)}
        with self.stream("GET", "events", headers=headers, params=params) as response:
            assert response.status_code == 200
            yield _events_of(response)


def _events_of(response):
    fields = {}
    for line in response.iter_lines():
        if line:
            name, _, fields[name] = line.partition(": ")
        else:
            if "data" in fields:
                yield int(fields["id"]), fields["event"], json.loads(fields["data"])
            fields = {}
