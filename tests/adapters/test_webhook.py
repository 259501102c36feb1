from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import ValidationError
from support.contract import AdapterContract, granted, hook_request, open_adapter
from support.fake_http import Reply
from support.fakes.webhook import SECRET, FakeWebhook

from agent_reach.adapters import webhook
from agent_reach.adapters.http import Http
from agent_reach.adapters.protocol import Unverified
from agent_reach.domain.sending import FileLink
from agent_reach.domain.types import now

HELLO = {"sender": "ada", "conversation": "c1", "text": "hello"}


@pytest.fixture
def harness():
    with FakeWebhook() as fake:
        yield fake


@pytest.fixture
async def adapter(harness):
    async with open_adapter(harness.settings) as adapter:
        yield adapter


class TestContract(AdapterContract):
    pass


async def test_the_published_signature(harness, monkeypatch):
    monkeypatch.setattr(webhook, "now", lambda: datetime.fromtimestamp(1614265330, UTC))
    harness.script(Reply())
    http, body = Http(timedelta(seconds=30)), b'{"test": 2432232314}'
    await webhook.post_signed(http, harness.url, SECRET, "msg_p5jXN8AQM9LWM0D4loKWxJek", body)
    await http.close()
    signature = harness.requests[0].headers["webhook-signature"]
    assert signature == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


async def test_a_question_travels_as_fields(adapter, harness):
    message = harness.message(
        ask={"type": "approval"},
        respond_url="https://reach.example.com/r/t",
        template_data={"build": 7},
        file_links=[FileLink("log.txt", "text/plain", 3, "https://reach.example.com/f/1")],
    )
    await adapter.send(message, granted)

    [request] = harness.requests
    data = request.json["data"]
    assert request.json["type"] == "question"
    assert (data["message_id"], data["data"]) == (message.message_id, {"build": 7})
    assert (data["ask"], data["respond_url"]) == (message.ask, message.respond_url)
    assert data["attachments"][0]["url"] == "https://reach.example.com/f/1"
    assert request.headers["x-api-key"] == "gateway-key"


async def test_a_repeat_has_the_same_id_and_bytes(adapter, harness):
    message = harness.message(metadata={"a": 1, "b": 2})
    harness.script(Reply(503, headers={"Retry-After": "9"}))
    doubt = await adapter.send(message, granted)
    await adapter.send(replace(message, metadata={"b": 2, "a": 1}), granted)

    first, second = harness.requests
    assert (doubt.kind, doubt.retry_after) == ("unknown", timedelta(seconds=9))
    assert first.body == second.body
    assert first.headers["webhook-id"] == second.headers["webhook-id"] == message.delivery_id


@pytest.mark.parametrize(("status", "fault"), [(302, "address"), (404, "content")])
async def test_a_refusal_is_final_and_blames_no_account(adapter, harness, status, fault):
    harness.script(Reply(status, headers={"Location": harness.url}))
    outcome = await adapter.send(harness.message(), granted)
    assert (outcome.kind, outcome.fault, len(harness.requests)) == ("rejected", fault, 1)


async def test_only_the_operators_url_may_be_private(harness):
    async with open_adapter(harness.settings, allow_hosts=[]) as adapter:
        with pytest.raises(ValueError, match="allow_hosts"):
            adapter.check_address(harness.address)
        assert (await adapter.send(harness.message(), granted)).kind == "rejected"
        reply = harness.message("hi", address="ada", in_reply_to="evt_1", conversation="c1")
        assert (await adapter.send(reply, granted)).delivered

    [request] = harness.requests
    data = request.json["data"]
    assert request.path == "/replies"
    assert (data["recipient"], data["conversation"], data["in_reply_to"]) == ("ada", "c1", "evt_1")


async def test_a_reply_never_goes_to_a_sender_that_looks_like_a_url(harness):
    async with open_adapter(harness.settings | {"reply_url": None}) as adapter:
        outcome = await adapter.send(harness.message(in_reply_to="evt_1"), granted)
    assert "reply_url" in outcome.detail
    assert not harness.requests


@pytest.mark.parametrize("id_header", ["webhook-id", "x-request-id"])
async def test_the_id_is_signed_whichever_header_holds_it(adapter, harness, id_header):
    request = harness.hook(HELLO | {"ticket": 4}, "evt_1", id_header=id_header)
    [heard] = (await adapter.parse_hook(request)).heard
    assert (heard.native_id, heard.sender, heard.text) == ("evt_1", "ada", "hello")
    assert (heard.conversation, heard.extension) == ("c1", {"ticket": 4})
    with pytest.raises(Unverified):
        await adapter.parse_hook(replace(request, headers=request.headers | {id_header: "evt_2"}))


async def test_an_old_request_is_refused(adapter, harness):
    with pytest.raises(Unverified):
        await adapter.parse_hook(harness.hook(HELLO, at=now() - timedelta(minutes=6)))


async def test_fields_map_other_bodies(harness):
    fields = {"sender": "from.id", "text": "parts.0.body"}
    async with open_adapter(harness.settings | {"fields": fields}) as adapter:
        request = harness.hook({"from": {"id": 42}, "parts": [{"body": "你好"}]})
        [heard] = (await adapter.parse_hook(request)).heard
    assert (heard.sender, heard.text, heard.conversation) == ("42", "你好", None)


async def test_our_own_message_is_not_heard_as_a_persons(harness):
    fields = {"sender": "data.user_id", "text": "data.text"}
    async with open_adapter(harness.settings | {"fields": fields}) as adapter:
        await adapter.send(harness.message("yes", user_id="ada"), granted)
        [sent] = harness.requests
        with pytest.raises(Unverified):
            await adapter.parse_hook(hook_request(sent.body, sent.headers))


@pytest.mark.parametrize(
    "body",
    [b"\xff", b"[" * 5000, [], {"text": "x"}, HELLO | {"text": {}}, HELLO | {"text": "\ud800"}],
    ids=["bytes", "nesting", "list", "no sender", "no text", "surrogate"],
)
async def test_a_signed_but_unreadable_body_says_why(adapter, harness, body):
    with pytest.raises(ValueError, match=r"\w"):
        await adapter.parse_hook(harness.hook(body))


@pytest.mark.parametrize(
    "wrong",
    [
        {"secret": "whsec_"},
        {"secret": "whsec_a"},
        {"headers": {"Webhook-Id": "1"}},
        {"headers": {"X-Key": "a\r\nb: c"}},
        {"fields": {"sendr": "x"}},
        {"reply_url": "example.com"},
    ],
)
def test_wrong_settings_name_their_key(wrong):
    with pytest.raises(ValidationError, match=next(iter(wrong))):
        webhook.WebhookConfig.model_validate({"secret": SECRET} | wrong)
