"""Providers heard through the whole stack: presses, receipts, look-ups and listeners."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from support.fake_http import DROP
from support.fakes.aliyun_sms import DELIVERED, FakeAliyun
from support.fakes.feishu import FakeFeishu
from support.fakes.slack import FakeSlack, FakeSlackSocket
from support.fakes.twilio import FakeTwilio
from support.stack import Stack, launched, unique
from support.talking import post_hook, written
from support.waiting import eventually

from agent_reach.runtime.settings import Settings

APPROVAL = {"type": "approval"}


@pytest.fixture(scope="module")
def world(temporal_address, tmp_path_factory):
    with ExitStack() as exits:
        kinds = {"slack": FakeSlack, "feishu": FakeFeishu, "sms": FakeTwilio, "cn": FakeAliyun}
        fakes = {name: exits.enter_context(kind()) for name, kind in kinds.items()}
        providers = {name: dict(fake.settings) for name, fake in fakes.items()}
        providers["sms"]["webhooks"], providers["cn"]["channel"] = True, "cn_sms"
        data, timing = tmp_path_factory.mktemp("channels"), {"unknown_grace": "60s"}
        timing["retry_after"] = ["300ms"] * 100
        stack = exits.enter_context(
            launched(temporal_address, data, providers=providers, delivery=timing)
        )
        yield SimpleNamespace(stack=stack, **fakes)


def hear(stack, provider, request):
    response = post_hook(stack, provider, request)
    assert response.is_success, response.text
    return response


def text_us(world, number, text):
    url = f"{world.stack.url}/hooks/sms"
    return hear(world.stack, "sms", world.sms.reply_hook(text, url, number))


def test_a_question_escalates_to_feishu_and_sms_and_its_answer_updates_slack(world):
    stack, slack, feishu = world.stack, world.slack, world.feishu
    addresses = {"slack": "U0ESC", "feishu": "ou_esc", "sms": "+14155550101"}
    user_id = stack.user(name="Ada", addresses=addresses)["user_id"]
    question = stack.reach(
        user_id=user_id, text="Ship?", ask=APPROVAL, channel=[*addresses], escalate_after="200ms"
    )
    sent = stack.when(question, lambda m: [d["status"] for d in m["deliveries"]] == ["SENT"] * 3)
    assert [each["channel"] for each in sent["deliveries"]] == [*addresses]
    post = slack.posts[-1]
    assert list(slack.buttons(post)) == ["Approve", "Refuse"]

    hear(stack, "feishu", feishu.hook(feishu.press("Approve", "ou_esc")))
    answer = stack.done(question)["answer"]
    assert (answer["value"], answer["channel"], answer["proof"]) == (True, "feishu", "press")
    eventually(lambda: not slack.buttons(post))
    assert "Approved by Ada" in str(post["blocks"])


def test_in_a_group_only_a_named_approvers_press_or_word_counts(world):
    stack, slack = world.stack, world.slack
    boss, cto = [stack.user(addresses={"slack": each})["user_id"] for each in ("U0BOSS", "U0CTO")]
    stack.user(addresses={"slack": "U0PEER"})
    ask = APPROVAL | {"approvers": [boss, cto], "quorum": 2}
    question = stack.reach(to={"slack": "C0OPS"}, text="Fail over?", ask=ask)
    stack.when(question, "SENT")
    post = slack.posts[-1]
    for outsider in ("U0STRANGER", "U0PEER"):
        hear(stack, "slack", slack.hook(slack.press(post, "Approve", outsider)))
    thread = {"channel": "C0OPS", "channel_type": "channel", "thread_ts": post["ts"]}
    hear(stack, "slack", slack.hook(slack.event(text := f"yes\n{unique()}", "U0PEER", **thread)))
    written(stack, text)
    assert stack.message(question)["answers"] == []

    hear(stack, "slack", slack.hook(slack.press(post, "Approve", "U0BOSS")))
    hear(stack, "slack", slack.hook(slack.event("approve", "U0CTO", **thread)))
    answers = stack.done(question)["answers"]
    assert [(each["user_id"], each["proof"]) for each in answers] == [
        (boss, "press"),
        (cto, "reply"),
    ]


def test_a_strangers_press_on_someones_question_does_not_count(world):
    stack, slack = world.stack, world.slack
    question = stack.reach(to={"slack": "U0OWN"}, text="Ship?", ask=APPROVAL)
    stack.when(question, "SENT")
    hear(stack, "slack", slack.hook(slack.press(slack.posts[-1], "Approve", "U0EVE")))
    assert stack.message(question)["answers"] == []
    hear(stack, "slack", slack.hook(slack.press(slack.posts[-1], "Refuse", "U0OWN")))
    assert stack.done(question)["answer"]["value"] is False


def test_a_hooks_own_answer_is_passed_on(world):
    challenge = world.slack.hook({"type": "url_verification", "challenge": "abc123"})
    assert "abc123" in hear(world.stack, "slack", challenge).text


def test_sms_receipts_replies_and_stop_arrive(world):
    stack, number = world.stack, "+14155550102"
    message_id = stack.reach(to={"sms": number})
    stack.when(message_id, "SENT")
    hear(stack, "sms", world.sms.status_hook("delivered"))
    assert stack.done(message_id)["status"] == "DELIVERED"
    text_us(world, number, "Thanks")
    stack.when(message_id, "INTERACTED")

    request = {"to": {"sms": number}, "text": "More"}
    text_us(world, number, "STOP")
    assert "opted_out" in stack.post("/v1/messages", json=request).json()["detail"]
    text_us(world, number, "START")
    assert stack.post("/v1/messages", json=request).status_code == 202


def test_a_receipt_that_overtakes_the_providers_answer_is_kept(world):
    stack, feishu = world.stack, world.feishu
    plain = feishu.respond

    def read_at_once(request):
        reply = plain(request)
        if feishu.is_send(request):
            event = feishu.read(feishu.shown[-1]["message_id"], reader="ou_fast")
            hear(stack, "feishu", feishu.hook(event))
        return reply

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(feishu, "respond", read_at_once)
        assert stack.done(stack.reach(to={"feishu": "ou_fast"}))["status"] == "DELIVERED"


def test_an_unknown_outcome_is_settled_by_looking_it_up(world):
    stack, slack = world.stack, world.slack
    plain, before = slack.chat_postMessage, len(slack.posts)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(slack, "chat_postMessage", lambda request: plain(request) and DROP)
        message = stack.done(stack.reach(to={"slack": "U0LOST"}, until="sent"))
    (attempt,) = message["deliveries"][0]["attempts"]
    assert (message["result"], attempt["note"]) == ("achieved", "found in the provider's records")
    assert len(slack.posts) == before + 1


def test_a_provider_that_pushes_no_receipt_is_polled(world):
    stack = world.stack
    stack.ok("PUT", "/v1/templates/notice", {"versions": {"cn_sms": {"body": "{{ text }}"}}})
    request = {"template_id": "notice", "template_data": {"text": "hi"}}
    message_id = stack.reach(to={"cn_sms": world.cn.address}, **request)
    stack.when(message_id, "SENT")
    world.cn.records[-1]["SendStatus"] = DELIVERED
    assert stack.done(message_id)["status"] == "DELIVERED"


def test_a_listener_runs_once_across_two_workers_and_is_taken_over(launch):
    with FakeSlackSocket() as slack:
        first = launch(providers={"slack": slack.settings}, inbound={"listener_lease": "5s"})
        eventually(lambda: slack.sockets)
        second = Stack(Settings(**first.config))
        try:
            slack.push(slack.event("one"))
            written(second, "one")
            assert len(slack.sockets) == 1
            first.stop()
            slack.push(slack.event("two"))
            written(second, "two")
            assert len(slack.sockets) == 2
            eventually(lambda: [each["text"] for each in slack.posts] == ["one", "two"])
        finally:
            second.stop()
