"""Moving to a person's next channel, and to the next people."""

import re
from datetime import UTC, datetime, timedelta

import httpx
from support.mail_server import Refuse
from support.stack import unique
from support.waiting import eventually

APPROVAL = {"type": "approval"}


def person(server, **profile):
    return server.user(**profile)["user_id"]


def answer(server, user_id, value):
    [mail] = eventually(lambda: server.mail.to(f"{user_id}@example.com"))
    return httpx.post(re.search(r"http\S+/r/\w+", mail.text)[0], json={"value": value})


def route(message):
    return [(each["user_id"], each["channel"]) for each in message["deliveries"]]


def test_a_notice_goes_through_each_channel_and_then_each_person(server):
    ann = person(server, addresses={"email": f"{unique()}@example.com", "webhook": server.hook.url})
    bob = person(server)
    message_id = server.reach(
        user_id=ann, channel=["email", "webhook"], escalate_after="300ms", escalate_to=[bob]
    )
    message = server.when(
        message_id, lambda each: route(each)[2:] and each["deliveries"][2]["sent_at"]
    )

    assert route(message) == [(ann, "email"), (ann, "webhook"), (bob, "email")]
    times = [datetime.fromisoformat(each["sent_at"]) for each in message["deliveries"]]
    assert min(times[1] - times[0], times[2] - times[1]) >= timedelta(milliseconds=300)
    assert server.receipt(message_id, "interacted")["result"] == "achieved"


def test_an_answer_from_someone_asked_earlier_stops_every_later_step(server):
    ann, bob, cy = (person(server) for _ in range(3))
    message_id = server.reach(user_id=ann, ask=APPROVAL, escalate_after="3s", escalate_to=[bob, cy])
    eventually(lambda: server.mail.to(f"{bob}@example.com"))
    assert answer(server, ann, True).is_success

    message = server.done(message_id)
    assert (message["answer"]["user_id"], message["answer"]["value"]) == (ann, True)
    assert route(message) == [(ann, "email"), (bob, "email")]
    assert answer(server, bob, False).status_code == 409


def test_someone_who_cannot_be_reached_is_passed_over_at_once(server):
    ann, bob = person(server), person(server)
    server.mail.always(f"{ann}@example.com", Refuse("550 5.1.1 gone"))
    message_id = server.reach(user_id=ann, ask=APPROVAL, escalate_after="1h", escalate_to=[bob])
    assert answer(server, bob, False).is_success
    assert server.done(message_id)["answer"]["value"] is False


def test_quiet_hours_pass_to_the_next_person_without_piling_up_channels(server):
    now = datetime.now(UTC)
    asleep = {
        "start": f"{now - timedelta(hours=1):%H:%M}",
        "end": f"{now + timedelta(hours=1):%H:%M}",
    }
    addresses = {"email": f"{unique()}@example.com", "webhook": server.hook.url}
    ann, bob = person(server, addresses=addresses, quiet_hours=asleep), person(server)
    message_id = server.reach(
        user_id=ann,
        channel=["email", "webhook"],
        ask=APPROVAL,
        escalate_after="200ms",
        escalate_to=[bob],
    )
    answer(server, bob, True)
    message = server.done(message_id)
    assert route(message) == [(ann, "email"), (bob, "email")]
    assert message["deliveries"][0]["status"] == "CANCELED"


def test_a_quorum_needs_so_many_approvals_and_one_refusal_ends_it(server):
    for second_value, decided in ((True, True), (False, False)):
        people = [person(server) for _ in range(3)]
        message_id = server.reach(ask=APPROVAL | {"approvers": people, "quorum": 2})
        answer(server, people[0], True)
        answer(server, people[0], True)
        halfway = server.message(message_id)
        assert (halfway["done"], halfway["answer"], len(halfway["answers"])) == (False, None, 1)
        answer(server, people[1], second_value)
        assert server.done(message_id)["answer"]["value"] is decided


def test_only_an_answer_settles_a_question_and_silence_expires_it(server):
    message_id = server.reach(user_id=person(server), ask=APPROVAL, ttl="3s")
    server.when(message_id, "SENT")
    assert not server.receipt(message_id, "delivered")["done"]
    message = server.done(message_id)
    assert (message["status"], message["result"], message["answer"]) == ("EXPIRED", "expired", None)


def test_a_group_gets_no_question_without_named_approvers(server):
    request = {"user_id": person(server, group=True), "text": "Ship?", "ask": APPROVAL}
    response = server.post("/v1/messages", json=request)
    assert response.status_code == 422 and "ask.approvers" in response.json()["detail"]


def test_the_default_ttl_is_a_day_after_the_last_step(server):
    others = [person(server), person(server)]
    message = server.message(
        server.reach(user_id=person(server), escalate_after="1h", escalate_to=others)
    )
    lifetime = datetime.fromisoformat(message["expires_at"]) - datetime.fromisoformat(
        message["created_at"]
    )
    assert lifetime == timedelta(hours=26)
