"""Receipts in any order, and the callbacks that follow."""

from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from standardwebhooks import Webhook
from support.fake_http import FakeHttp, Reply
from support.mail_server import Stall
from support.stack import unique
from support.waiting import eventually

TYPES = ["delivered", "bounced", "failed", "opened", "clicked", "interacted", "complained"]
EVIDENCE = ("status", "delivered_at", "opened_at", "interacted_at", "failed_at")

receipts = st.lists(
    st.tuples(st.sampled_from(TYPES), st.integers(1_800_000_000, 1_800_000_003)), max_size=5
)


def record_after(server, events):
    message_id = server.reach(to={"email": f"{unique()}@example.com"}, until="sent")
    message = server.done(message_id)
    for event_type, timestamp in events:
        message = server.receipt(message_id, event_type, timestamp=timestamp)
    [delivery] = message["deliveries"]
    return message["status"], {name: delivery[name] for name in EVIDENCE}


@settings(max_examples=20)
@given(receipts, st.data())
def test_order_and_repeats_give_the_same_record(server, events, data):
    shuffled = data.draw(st.permutations(events * 2))
    assert record_after(server, shuffled) == record_after(server, events)


@pytest.mark.parametrize(
    ("types", "status"),
    [
        (["opened"], "SENT"),
        (["failed"], "FAILED"),
        (["failed", "delivered"], "DELIVERED"),
        (["delivered", "bounced"], "FAILED"),
        (["bounced", "clicked"], "INTERACTED"),
    ],
)
def test_the_status_claims_no_more_than_the_evidence(server, types, status):
    assert record_after(server, [(each, None) for each in types])[0] == status


@pytest.mark.parametrize(
    "timestamp", [1_800_000_000, 1_800_000_000_000, "2027-01-15T16:00:00+08:00"]
)
def test_a_timestamp_is_iso_or_epoch_seconds_or_milliseconds(server, timestamp):
    _, delivery = record_after(server, [("delivered", timestamp)])
    assert datetime.fromisoformat(delivery["delivered_at"]) == datetime(2027, 1, 15, 8, tzinfo=UTC)


def test_a_receipt_that_overtakes_the_providers_reply_counts_once_that_comes(launch):
    server = launch()
    server.mail.script("a@example.com", Stall())
    message_id = server.reach(to={"email": "a@example.com"})
    eventually(lambda: server.mail.mails)
    assert server.receipt(message_id, "delivered")["in_flight"]
    server.mail.release()
    assert server.done(message_id)["status"] == "DELIVERED"


def test_a_late_bounce_changes_the_status_but_not_the_result(server):
    message_id = server.reach(to={"email": f"{unique()}@example.com"}, until="sent")
    server.done(message_id)
    message = server.receipt(message_id, "bounced")
    assert (message["status"], message["result"]) == ("FAILED", "achieved")
    assert (message["dead_letter"], message["cause"]) == ("open", "bounced")


def test_a_failure_must_name_its_delivery_once_there_are_several(server):
    to = {"email": f"{unique()}@example.com", "webhook": server.hook.url}
    message = server.done(server.reach(to=to, mode="all"))
    event = {"message_id": message["message_id"], "event_type": "bounced"}
    refused = server.post("/v1/events", json=event)
    assert (refused.status_code, refused.json()["field"]) == (422, "delivery_id")


def test_wait_returns_at_the_level_asked_for(server):
    message_id = server.reach(to={"email": f"{unique()}@example.com"})
    message = server.ok("GET", f"/v1/messages/{message_id}?wait=40&for=sent")
    assert (message["status"], message["done"]) == ("SENT", False)


def test_callbacks_are_signed_retried_and_in_order(server):
    agent = server.agent(scopes=["send", "read", "events:write"])
    with FakeHttp() as receiver:
        receiver.script(Reply(500), Reply(404))
        to = {"email": f"{unique()}@example.com"}
        message_id = agent.reach(to=to, callback_url=receiver.url, metadata={"order": 7})
        agent.when(message_id, "SENT")
        agent.receipt(message_id, "delivered")
        eventually(lambda: len(receiver.requests) == 4)

    signer = Webhook(agent.ok("GET", "/v1/me")["callback_secret"])
    bodies = [signer.verify(each.body, each.headers) for each in receiver.requests]
    assert [each["type"] for each in bodies] == ["message.sent"] * 3 + ["message.delivered"]
    assert len({each.headers["webhook-id"] for each in receiver.requests}) == 2
    last = bodies[-1]["data"]
    assert (last["message_id"], last["done"], last["metadata"]) == (message_id, True, {"order": 7})
    assert agent.ok("GET", "/v1/me") != server.ok("GET", "/v1/me")


def test_a_callback_that_is_given_up_shows_in_the_timeline(server):
    with FakeHttp() as receiver:
        receiver.script(Reply(410))
        message_id = server.reach(to={"webhook": server.hook.url}, callback_url=receiver.url)
        eventually(lambda: server.events(message_id)[-1]["type"] == "callback.failed")
    assert len(receiver.requests) == 1
