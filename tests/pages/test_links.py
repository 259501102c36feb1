import base64
import json
import logging
import re
from datetime import timedelta

import pytest
from sqlalchemy import select, update
from support.fakes.webpush import FakePushService
from support.pages import Inbox, ask, link, nobody, words_of
from support.stack import unique
from support.waiting import eventually
from temporalio.client import Client

from agent_reach.domain.types import now
from agent_reach.store.tables import metadata
from agent_reach.store.tables.reaches import messages


def attached(filename, content, content_type="text/plain"):
    encoded = base64.b64encode(content).decode()
    return {"filename": filename, "content_type": content_type, "content": encoded}


def template(server, body):
    template_id = unique("t")
    server.ok(
        "PUT",
        f"/v1/templates/{template_id}",
        {"versions": {"email": {"subject": "Hi", "body": body}}},
    )
    return template_id


def posted(server, message_id):
    def find():
        bodies = [each.json["data"] for each in list(server.hook.requests)]
        return next((each for each in bodies if each["message_id"] == message_id), None)

    return eventually(find)


def test_a_token_opens_only_its_own_page(server):
    message_id, url = ask(server)
    others = [link(server, message_id, each) for each in ("view", "confirm", "preferences")]
    altered = url[:-1] + ("a" if url[-1] != "a" else "b")

    for wrong in (altered, url[:-1], *(re.sub("/[vcu]/", "/r/", each) for each in others)):
        assert nobody.get(wrong).status_code == 404
        assert nobody.post(wrong, json={"value": True}).json()["code"] == "unknown_link"
    assert not any(url[-26:] in nobody.get(each).text for each in others)
    assert "链接无效" in nobody.get(altered, headers={"Accept-Language": "zh-CN,en"}).text


def test_only_those_asked_can_answer_and_a_quorum_waits(server):
    ada, bob, watcher = (server.user(name=name)["user_id"] for name in ("Ada", "Bob", "Cy"))
    question = {"type": "approval", "approvers": [ada, bob], "quorum": 2}
    message_id = server.reach(user_id=watcher, ask=question)
    sent = server.when(
        message_id, lambda it: [each["status"] for each in it["deliveries"]] == ["SENT"] * 3
    )
    urls = {
        each["user_id"]: server.hub.links.url("respond", each["delivery_id"])
        for each in sent["deliveries"]
    }

    assert nobody.post(urls[watcher], json={"value": True}).status_code == 403
    assert "Waiting for the others" in nobody.post(urls[ada], data={"value": "true"}).text
    assert nobody.post(urls[ada], json={"value": True}).status_code == 409
    assert not server.message(message_id)["done"]
    assert nobody.post(urls[bob], json={"value": True}).json()["result"] == "Approved by Bob"


def test_links_expire_but_unsubscribing_does_not(server):
    message_id, url = ask(server, category="news")

    async def let_it_have_expired(ago):
        async with server.hub.db.write() as tx:
            await tx.execute(update(messages).filter_by(id=message_id), {"expires_at": now() - ago})

    server.run(let_it_have_expired(timedelta(days=29)))
    assert "Expired without an answer" in nobody.get(url).text
    assert nobody.post(url, data={"value": "true"}).status_code == 410
    assert nobody.post(url, json={"value": True}).json()["code"] == "question_expired"
    assert server.done(message_id)["status"] == "EXPIRED"
    assert nobody.get(link(server, message_id, "view")).status_code == 200

    server.run(let_it_have_expired(timedelta(days=30)))
    assert nobody.get(link(server, message_id, "view")).status_code == 410
    assert "Ship it?" not in nobody.get(url).text
    assert nobody.post(link(server, message_id, "confirm")).status_code == 410
    assert server.message(message_id)["answer"] is None

    page = nobody.post(link(server, message_id, "preferences"))
    assert "You are unsubscribed" in page.text
    assert "checkbox" not in page.text


def test_a_withdrawn_question_says_so_in_the_persons_language(server):
    message_id, url = ask(server, user_id=server.user(locale="zh-CN")["user_id"])
    assert "批准" in nobody.get(url).text
    server.ok("POST", f"/v1/messages/{message_id}/cancel")

    page = nobody.get(url)
    assert (page.status_code, "已撤回" in page.text, "<form" in page.text) == (410, True, False)


@pytest.mark.parametrize(("path", "status"), [("", 200), ("/0", 303)])
def test_only_a_post_to_a_templates_link_is_interaction(server, path, status):
    body = '<a href="{{ confirm_url }}">Seen</a> <a href="{{ link(url) }}">Go</a>'
    message_id = server.reach(
        user_id=server.user()["user_id"],
        template_id=template(server, body),
        template_data={"url": "https://shop.example/a?b=1&c=2"},
        until="interacted",
    )
    url = link(server, message_id, "confirm")

    assert nobody.get(url + path).status_code == nobody.head(url + path).status_code == 200
    for missing in ("/1", "/-1", "/x"):
        assert nobody.post(url + missing).status_code == 404
    assert server.message(message_id)["status"] == "SENT"

    response = nobody.post(url + path)
    assert response.status_code == status
    assert response.headers.get("location") == ("https://shop.example/a?b=1&c=2" if path else None)
    assert server.done(message_id)["status"] == "INTERACTED"


def test_a_device_proves_delivery_and_nothing_more(server):
    message_id = server.reach(user_id=server.user()["user_id"])
    url = link(server, message_id, "receipt")

    assert nobody.get(url).headers["location"] == link(server, message_id, "view")
    assert nobody.post(url, json={"event_type": "interacted"}).status_code == 422
    assert server.message(message_id)["status"] == "SENT"
    assert nobody.post(url, json={"event_type": "opened"}).status_code == 204
    assert server.done(message_id)["status"] == "DELIVERED"


def test_long_content_goes_as_a_summary_and_a_link_to_the_whole(launch):
    with FakePushService() as push:
        server = launch(providers={"push": push.settings})
        text = "汉字👩‍👩‍👧 " * 900 + "<the end>"
        file = attached("报告 1.html", b"<script>alert(1)</script>", "text/html")
        server.reach(to={"push": push.address}, text=text, attachments=[file])
        (sent,) = eventually(lambda: push.pushes)

    assert len(sent["body"].encode()) <= 2000
    whole = nobody.get(sent["body"].split()[-1])
    assert text in words_of(whole)
    assert sent["files"][0]["url"] in whole.text
    download = nobody.get(sent["files"][0]["url"])
    assert download.content == b"<script>alert(1)</script>"
    assert download.headers["content-disposition"] == (
        "attachment; filename*=UTF-8''%E6%8A%A5%E5%91%8A%201.html"
    )
    assert "sandbox" in download.headers["content-security-policy"]
    assert nobody.get(sent["files"][0]["url"][:-1] + "1").status_code == 404


def test_mail_carries_its_attachments_and_the_answer_page_lists_them(server):
    user = server.user()
    script = attached("run.js", b"alert(1)", "text/javascript")
    message_id, url = ask(server, user_id=user["user_id"], attachments=[script])

    (mail,) = server.mail.to(user["addresses"]["email"])
    assert list(mail.files) == ["run.js"]
    assert (file_url := link(server, message_id, "view") + "/0") in nobody.get(url).text
    assert nobody.get(file_url).headers["content-type"] == "application/octet-stream"


def test_tokens_are_nowhere_that_an_agent_or_an_operator_reads(server, caplog, capfd):
    caplog.set_level(logging.DEBUG, "agent_reach")
    inbox = Inbox(server)
    inbox.messages()
    message_id = server.reach(to={"webhook": server.hook.address}, ask={"type": "approval"})
    url = posted(server, message_id)["respond_url"]
    secrets = [link(server, message_id, each)[-26:] for each in ("respond", "view", "receipt")]
    assert url.endswith(secrets[0])

    nobody.get(url)
    nobody.post(url, json={"value": url})
    nobody.post(url, json={"value": True, "comment": f"from {url}"})
    message = server.done(message_id)

    async def stored():
        async with server.hub.db.read() as session:
            rows = [await session.rows(select(each)) for each in metadata.tables.values()]
        client = await Client.connect(server.settings.temporal.address)
        history = await client.get_workflow_handle(message_id).fetch_history()
        return [
            *(dict(row) for each in rows for row in each),
            *(each.SerializeToString() for each in history.events),
        ]

    ours = [each.getMessage() for each in caplog.records if not each.name.startswith("http")]
    readable = json.dumps([message, server.events(message_id), ours, capfd.readouterr()])
    everything = readable + repr(server.run(stored()))
    assert everything.count(message_id) > 10
    assert not [each for each in (*secrets, inbox.made["token"]) if each in everything]
