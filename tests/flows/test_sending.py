"""A reach from request to result, by mail and webhook."""

import time
from datetime import UTC, datetime, timedelta

from support.fake_http import DROP, FakeHttp, Reply
from support.mail_server import Drop, Refuse
from support.stack import unique
from support.waiting import eventually


def outcomes(delivery):
    return [attempt["outcome"] for attempt in delivery["attempts"]]


def test_a_mail_goes_out_and_its_receipt_ends_the_reach(launch, database_url):
    server = launch(database={"url": database_url})
    address = server.user("ann")["addresses"]["email"]
    message_id = server.reach(user_id="ann", subject="Disk", text="It is full", metadata={"a": 1})

    sent = server.when(message_id, "SENT")
    assert (sent["done"], sent["channel"]) == (False, "email")
    server.receipt(message_id, "delivered")

    message = server.done(message_id)
    assert (message["status"], message["result"]) == ("DELIVERED", "achieved")
    assert message["metadata"] == {"a": 1}
    assert [(mail.subject, mail.text) for mail in server.mail.to(address)] == [
        ("Disk", "It is full")
    ]
    assert [event["type"] for event in server.events(message_id)] == [
        "message.accepted",
        "delivery.created",
        "attempt.finished",
        "message.sent",
        "receipt",
        "message.delivered",
    ]


def test_a_webhook_is_delivered_by_its_2xx(server):
    with FakeHttp() as receiver:
        message = server.done(server.reach(to={"webhook": receiver.url}))
    [request] = receiver.requests
    assert (message["status"], message["result"]) == ("DELIVERED", "achieved")
    assert request.json["data"]["message_id"] == message["message_id"]
    assert request.headers["webhook-id"] == message["deliveries"][0]["delivery_id"]


def test_silence_after_the_receipt_window_is_unconfirmed_and_does_not_fall_back(launch):
    server = launch(delivery={"receipt_window": "300ms"})
    to = {"email": "a@example.com", "webhook": server.hook.url}
    message = server.done(server.reach(to=to, channel=["email", "webhook"]))
    assert (message["status"], message["result"]) == ("SENT", "unconfirmed")
    assert server.hook.requests == []


def test_a_permanent_failure_moves_to_the_next_channel(server):
    address = f"{unique()}@example.com"
    server.mail.always(address, Refuse("550 5.1.1 no such mailbox"))
    to = {"email": address, "webhook": server.hook.url}
    message = server.done(server.reach(to=to, channel=["email", "webhook"]))
    assert [each["status"] for each in message["deliveries"]] == ["FAILED", "DELIVERED"]
    assert "no such mailbox" in message["deliveries"][0]["attempts"][0]["error"]
    assert (message["channel"], message["dead_letter"]) == ("webhook", None)


def test_a_bounce_moves_to_the_next_channel(server):
    to = {"email": f"{unique()}@example.com", "webhook": server.hook.url}
    message_id = server.reach(to=to, channel=["email", "webhook"])
    server.when(message_id, "SENT")
    server.receipt(message_id, "bounced")
    message = server.done(message_id)
    assert [each["status"] for each in message["deliveries"]] == ["FAILED", "DELIVERED"]


def test_retries_honour_retry_after(server):
    with FakeHttp() as receiver:
        receiver.script(Reply(429, headers={"Retry-After": "2"}))
        message = server.done(server.reach(to={"webhook": receiver.url}))
    first, second = message["deliveries"][0]["attempts"]
    waited = datetime.fromisoformat(second["started_at"]) - datetime.fromisoformat(
        first["finished_at"]
    )
    assert (first["outcome"], second["outcome"]) == ("retry", "accepted")
    assert waited >= timedelta(seconds=2)


def test_retries_run_out_into_a_dead_letter(server):
    address = f"{unique()}@example.com"
    server.mail.always(address, Refuse("452 4.2.2 mailbox full"))
    message = server.done(server.reach(to={"email": address}))
    assert (message["status"], message["result"]) == ("FAILED", "failed")
    assert (message["cause"], message["dead_letter"]) == ("retries_exhausted", "open")
    assert outcomes(message["deliveries"][0]) == ["retry"] * 4


def test_a_webhook_in_doubt_is_repeated_to_the_byte(server):
    with FakeHttp() as receiver:
        receiver.script(DROP, Reply(500))
        message = server.done(server.reach(to={"webhook": receiver.url}))
    assert outcomes(message["deliveries"][0]) == ["unknown", "unknown", "accepted"]
    assert len({(each.headers["webhook-id"], each.body) for each in receiver.requests}) == 1


def test_a_mail_in_doubt_is_not_sent_again_and_a_late_receipt_clears_it(server):
    address = f"{unique()}@example.com"
    server.mail.script(address, Drop())
    with FakeHttp() as fallback:
        to = {"email": address, "webhook": fallback.url}
        message = server.done(server.reach(to=to, channel=["email", "webhook"]))
    assert (message["result"], message["dead_letter"]) == ("unknown", "open")
    assert (len(server.mail.to(address)), fallback.requests) == (1, [])

    later = server.receipt(message["message_id"], "delivered")
    assert (later["status"], later["result"], later["dead_letter"]) == (
        "DELIVERED",
        "unknown",
        "resolved",
    )


def test_on_unknown_next_and_resend(server):
    moved, resent = f"{unique()}@example.com", f"{unique()}@example.com"
    server.mail.script(moved, Drop())
    server.mail.script(resent, Drop())
    to = {"email": moved, "webhook": server.hook.url}
    first = server.reach(to=to, channel=["email", "webhook"], on_unknown="next")
    second = server.reach(to={"email": resent}, on_unknown="resend", until="sent")

    assert [each["status"] for each in server.done(first)["deliveries"]] == ["UNKNOWN", "DELIVERED"]
    assert outcomes(server.done(second)["deliveries"][0]) == ["unknown", "accepted"]
    assert (len(server.mail.to(moved)), len(server.mail.to(resent))) == (1, 2)


def test_mode_all_sends_on_each_channel_before_it_ends(server):
    address = f"{unique()}@example.com"
    server.mail.script(address, Refuse("451 4.3.0 later"))
    message = server.done(
        server.reach(to={"email": address, "webhook": server.hook.url}, mode="all")
    )
    statuses = {each["channel"]: each["status"] for each in message["deliveries"]}
    assert statuses == {"email": "SENT", "webhook": "DELIVERED"}


def test_a_scheduled_reach_waits_and_says_so(server):
    at = datetime.now(UTC) + timedelta(seconds=2)
    request = {"to": {"webhook": server.hook.url}, "text": "x", "expected_at": at.isoformat()}
    accepted = server.ok("POST", "/v1/messages", request)
    assert accepted["waiting"]["reason"] == "scheduled"
    message = server.done(accepted["message_id"])
    assert datetime.fromisoformat(message["deliveries"][0]["attempts"][0]["started_at"]) >= at
    assert message["waiting"] is None


def test_the_ttl_ends_retries(server):
    with FakeHttp() as receiver:
        receiver.script(Reply(429, headers={"Retry-After": "3600"}))
        message = server.done(server.reach(to={"webhook": receiver.url}, ttl=2))
    assert (message["status"], message["result"]) == ("EXPIRED", "expired")


def test_cancel_by_id_and_by_key(server):
    later = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    key, to = unique(), {"email": "a@example.com"}
    by_id, by_key = (
        server.reach(to=to, expected_at=later),
        server.reach(to=to, expected_at=later, key=key),
    )
    assert server.reach(to=to, text="Another wording", key=key) == by_key

    canceled = server.ok("POST", f"/v1/messages/{by_id}/cancel")
    assert (canceled["status"], canceled["done"], canceled["in_flight"]) == (
        "CANCELED",
        True,
        False,
    )
    assert server.ok("POST", "/v1/messages/cancel", {"key": key})["message_id"] == by_key
    assert server.post(f"/v1/messages/{by_id}/cancel").status_code == 409
    assert server.reach(to=to, expected_at=later, key=key) != by_key


def test_an_early_receipt_does_not_stop_the_send(server):
    address = f"{unique()}@example.com"
    soon = datetime.now(UTC) + timedelta(seconds=1)
    message_id = server.reach(to={"email": address}, expected_at=soon.isoformat())
    server.receipt(message_id, "delivered", timestamp=time.time())
    assert server.done(message_id)["status"] == "DELIVERED"
    assert len(server.mail.to(address)) == 1


def test_a_server_whose_database_is_gone_can_still_be_stopped(launch, postgres_server):
    with postgres_server.database() as url:
        server = launch(database={"url": url})
        soon = datetime.now(UTC) + timedelta(seconds=2)
        server.reach(to={"email": "a@example.com"}, expected_at=soon.isoformat())
    eventually(lambda: datetime.now(UTC) > soon + timedelta(seconds=1))
    assert server.get("/readyz").is_server_error
    server.stop()
    assert server.mail.mails == []
