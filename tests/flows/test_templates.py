"""Templates, from the API to the mailbox."""

from datetime import UTC, datetime, timedelta

import pytest
from support.mail_server import Refuse
from support.stack import unique

GREETING = {"email": {"subject": "For {{ name }}", "body": "<p>Hello {{ name }}</p>"}}


def template(server, **spec):
    name = unique("t")
    server.ok("PUT", f"/v1/templates/{name}", {"versions": GREETING} | spec)
    return name


def test_values_are_escaped_once_for_their_target(server):
    address, name = f"{unique()}@example.com", "<b>A & {{ 7*7 }}</b>\r\nBcc: x@example.com"
    request = {"intent": template(server), "template_data": {"name": name}}
    accepted = server.ok(
        "POST", "/v1/messages", request | {"to": {"email": address}, "until": "sent"}
    )
    server.done(accepted["message_id"])
    [mail] = server.mail.to(address)
    assert mail.subject == "For <b>A & {{ 7*7 }}</b> Bcc: x@example.com"
    assert "Hello &lt;b&gt;A &amp; {{ 7*7 }}&lt;/b&gt;" in mail.html
    assert "Hello <b>A & {{ 7*7 }}</b>" in mail.text
    assert mail["Bcc"] is None


@pytest.mark.parametrize(
    ("data", "field"),
    [({}, "name"), ({"name": " "}, "name"), ({"name": "A", "to": "b@example.com"}, "to")],
)
def test_bad_data_is_refused_at_once(server, data, field):
    request = {
        "to": {"email": "a@example.com"},
        "template_id": template(server),
        "template_data": data,
    }
    response = server.post("/v1/messages", json=request)
    assert (response.status_code, response.json()["field"]) == (422, f"template_data.{field}")


def test_a_reach_keeps_its_revision_and_takes_the_persons_locale(launch, database_url):
    server = launch(database={"url": database_url})
    name = template(server, locales={"zh": {"email": {"subject": "你好", "body": "{{ name }}"}}})
    server.user("li", locale="zh-CN")
    soon = (datetime.now(UTC) + timedelta(seconds=1)).isoformat()
    message_id = server.reach(
        user_id="li", template_id=name, template_data={"name": "李"}, expected_at=soon, until="sent"
    )
    revised = {"versions": {"email": {"body": "Changed"}}}
    revisions = [server.ok("PUT", f"/v1/templates/{name}", revised)["revision"] for _ in range(2)]

    assert (server.done(message_id)["template_revision"], revisions) == (1, [2, 2])
    assert [(mail.subject, mail.text) for mail in server.mail.mails] == [("你好", "李")]


def test_a_preview_renders_without_sending(server):
    trial = {"template_data": {"name": "Ann"}}
    rendered = server.ok("POST", f"/v1/templates/{template(server)}/preview", trial)
    assert rendered["versions"]["email"]["html"] == "<p>Hello Ann</p>"


def test_variants_are_stable_per_person_and_counted_apart(server):
    variants = {arm: {"versions": {"email": {"body": arm}}} for arm in ("a", "b")}
    name, people = (
        template(server, versions={}, variants=variants),
        [server.user() for _ in range(8)],
    )
    sent = [
        server.reach(user_id=each["user_id"], template_id=name, until="sent") for each in people * 2
    ]
    arms = [server.done(each)["deliveries"][0]["variant"] for each in sent]
    server.receipt(sent[0], "interacted")

    assert (
        arms[:8]
        == arms[8:]
        == [server.mail.to(each["addresses"]["email"])[0].text for each in people]
    )
    rows = server.ok("GET", f"/v1/stats?template_id={name}&group_by=variant")["data"]
    assert {row["variant"]: (row["sent"], row["interacted"]) for row in rows} == {
        arm: (arms.count(arm), int(arm == arms[0])) for arm in arms
    }


@pytest.mark.parametrize("mend", ["revise", "reset"])
def test_a_template_that_keeps_being_rejected_is_refused_until_mended(server, mend):
    name, address = template(server), f"{unique()}@example.com"
    request = {"to": {"email": address}, "template_id": name, "template_data": {"name": "A"}}
    server.mail.script(address, *[Refuse("554 5.6.0 looks like spam", at="DATA")] * 5)
    for _ in range(5):
        assert server.done(server.reach(**request))["cause"] == "content_rejected"

    refused = server.post("/v1/messages", json=request)
    assert (refused.status_code, refused.json()["code"]) == (400, "template_unhealthy")
    assert server.ok("GET", f"/v1/templates/{name}")["unhealthy_on"] == ["email"]
    if mend == "reset":
        server.ok("POST", f"/v1/templates/{name}/reset")
    else:
        server.ok("PUT", f"/v1/templates/{name}", {"versions": {"email": {"body": "Better"}}})
    server.when(server.reach(**request), "SENT")
