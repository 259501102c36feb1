import json
import time
from dataclasses import replace
from datetime import timedelta

import pytest
from pydantic import ValidationError
from support.contract import BUTTONS, AdapterContract, FakeEar, granted, hook_request, open_adapter
from support.fake_http import Reply
from support.fakes.slack import FakeSlack, FakeSlackSocket, FakeSlackWebhook, failure
from support.waiting import soon

from agent_reach.adapters.http import HttpError
from agent_reach.adapters.protocol import Unverified
from agent_reach.adapters.slack.adapter import SlackConfig
from agent_reach.domain.sending import Button, Sent, Sighting
from agent_reach.domain.types import now

CARD = {"blocks": [{"type": "section", "text": {"type": "mrkdwn", "text": "*Build 7*"}}]}
BAD_CARD = {"blocks": [{"type": "section"}]}


@pytest.fixture
def harness():
    with FakeSlack() as fake:
        yield fake


@pytest.fixture
async def adapter(harness):
    async with open_adapter(harness.settings) as adapter:
        yield adapter


async def hear(adapter, request):
    return list((await adapter.parse_hook(request)).heard)


class TestWebApi(AdapterContract):
    pass


class TestIncomingWebhook(AdapterContract):
    @pytest.fixture
    def harness(self):
        with FakeSlackWebhook() as fake:
            yield fake

    @pytest.mark.parametrize(
        ("reply", "kind", "fault"),
        [
            (Reply(404, "no_service"), "rejected", "account"),
            (Reply(400, "invalid_payload"), "rejected", "content"),
            (Reply(500, "rollup_error"), "unknown", None),
            (Reply(200, "<html>Sign in</html>"), "unknown", None),
        ],
    )
    async def test_errors_are_plain_text(self, adapter, harness, reply, kind, fault):
        harness.script(reply)
        outcome = await adapter.send(harness.message(), granted)
        assert (outcome.kind, outcome.fault) == (kind, fault)

    async def test_every_address_is_a_group(self, adapter):
        assert adapter.is_group("U0ADA")


class TestSocketMode(AdapterContract):
    @pytest.fixture
    def harness(self):
        with FakeSlackSocket() as fake:
            yield fake

    async def test_an_event_is_acknowledged_only_once_stored(self, adapter, harness):
        ear = FakeEar()
        ear.failures = 1
        harness.push({"type": "event_callback"})
        harness.push(harness.event("hello"))
        await adapter.start(ear)
        await soon(lambda: not harness.unacknowledged)
        assert [heard.text for heard in ear.heard] == ["hello"]

    async def test_a_press_arrives_after_a_requested_reconnect(self, adapter, harness):
        await adapter.send(harness.message(buttons=BUTTONS), granted)
        await adapter.start(ear := FakeEar())
        await soon(lambda: harness.sockets)
        harness.ask_to_reconnect()
        await soon(lambda: len(harness.sockets) == 2)
        harness.push(harness.press(harness.posts[0], "Decline"))
        [press] = await soon(lambda: ear.heard)
        assert press.payload == BUTTONS[1].payload

    async def test_diagnose_tries_both_tokens(self, harness):
        async with open_adapter(harness.settings | {"app_token": "xapp-wrong"}) as adapter:
            bot, app = await adapter.diagnose()
        assert (bot.ok, bot.detail) == (True, "reach in Acme")
        assert (app.ok, app.detail) == (False, "apps.connections.open: invalid_auth")


@pytest.mark.parametrize(
    ("code", "kind", "fault"),
    [
        ("service_unavailable", "retry", None),
        ("internal_error", "unknown", None),
        ("fatal_error", "unknown", None),
        ("is_archived", "rejected", "address"),
        ("restricted_action_read_only_channel", "rejected", "address"),
        ("invalid_auth", "rejected", "account"),
        ("token_revoked", "rejected", "account"),
        ("missing_scope", "rejected", "account"),
    ],
)
async def test_a_failure_inside_a_200_is_not_followed_by_a_fallback(
    adapter, harness, code, kind, fault
):
    harness.script(failure(code))
    outcome = await adapter.send(harness.message(buttons=BUTTONS), granted)
    assert (outcome.kind, outcome.fault, outcome.detail) == (kind, fault, code)
    assert len(harness.sends) == 1


async def test_throttling_keeps_slacks_wait(adapter, harness):
    harness.throttle_next()
    assert (await adapter.send(harness.message(), granted)).retry_after == timedelta(seconds=7)


async def test_text_stays_text(adapter, harness):
    text = "<!channel> *a* & https://example.com/a?b=1."
    await adapter.send(harness.message(text, buttons=BUTTONS), granted)
    [post] = harness.posts
    assert post["text"] == "&lt;!channel&gt; *a* &amp; https://example.com/a?b=1."
    assert (post["mrkdwn"], post["unfurl_links"]) == (False, False)
    assert post["blocks"][0]["elements"][0]["elements"] == [
        {"type": "text", "text": "<!channel> *a* & "},
        {"type": "link", "url": "https://example.com/a?b=1"},
        {"type": "text", "text": "."},
    ]


async def test_addresses(adapter):
    assert adapter.check_address(" #General ") == "#general"
    assert [adapter.is_group(each) for each in ("U1", "W1", "C1", "#a")] == [0, 0, 1, 1]
    for bad in ("@all", "<!channel>", "U1,U2", "ada@example.com"):
        with pytest.raises(ValueError, match="member ID"):
            adapter.check_address(bad)


@pytest.mark.parametrize(
    "extension",
    [
        {"channel": "C1"},
        {"blocks": "x"},
        {"blocks": [{"type": "divider"}] * 49},
        {"blocks": [{"text": "<!here>"}]},
        {"blocks": [{"text": "hi @channel"}]},
        {"blocks": [{"elements": [{"type": "broadcast"}]}]},
        {"blocks": [{"block_id": "agent_reach_answers"}]},
    ],
)
async def test_a_card_cannot_redirect_broadcast_or_pose_as_the_answers(adapter, extension):
    adapter.check_extension(CARD)
    with pytest.raises(ValueError, match="block"):
        adapter.check_extension(extension)


async def test_a_refused_card_keeps_its_buttons(adapter, harness):
    outcome = await adapter.send(harness.message(buttons=BUTTONS, extension=BAD_CARD), granted)
    [post] = harness.posts
    assert list(harness.buttons(post)) == ["Approve", "Decline"]
    assert "text with buttons" in outcome.detail


async def test_refused_buttons_fall_back_to_the_link(adapter, harness):
    harness.script(failure("invalid_blocks"))
    message = harness.message("Ship?", buttons=BUTTONS, respond_url="https://example.com/r/t")
    outcome = await adapter.send(message, granted)
    assert [post["text"] for post in harness.posts] == ["Ship?\n\nhttps://example.com/r/t"]
    assert "plain text" in outcome.detail
    assert "invalid_blocks" in outcome.detail


async def test_the_largest_question_is_pressed_and_then_shows_its_result(adapter, harness):
    buttons = [*BUTTONS, *(Button("x" * 99, f"dlv_1:{n}", "x") for n in range(2, 25))]
    message = harness.message("&" * 4000, buttons=buttons, extension=CARD)
    outcome = await adapter.send(message, granted)
    [post] = harness.posts
    [press] = await hear(adapter, harness.hook(harness.press(post, "Approve", "U0BOB")))
    assert (outcome.detail, press.payload, press.sender) == (None, BUTTONS[0].payload, "U0BOB")
    assert press.context["provider_id"] == outcome.provider_id

    await adapter.show_result(Sent(message, now()), "Approved by Bob", press)
    assert not harness.buttons(post)
    assert "Approved by Bob" in json.dumps(post["blocks"][-1])
    assert CARD["blocks"][0] in post["blocks"]


async def test_a_cards_own_button_is_no_answer(adapter, harness):
    label = {"type": "plain_text", "text": "Dismiss"}
    button = {"type": "button", "text": label, "action_id": "a", "value": BUTTONS[0].payload}
    card = {"blocks": [{"type": "actions", "elements": [button]}]}
    await adapter.send(harness.message(extension=card), granted)
    assert await hear(adapter, harness.hook(harness.press(harness.posts[0], "Dismiss"))) == []


async def test_an_edit_raises_only_if_trying_again_can_help(adapter, harness):
    deleted = Sent(harness.message(), now(), "D0ADA:1.1")
    await adapter.show_result(deleted, "Expired", None)
    harness.overrides["chat.update"] = harness.throttled
    with pytest.raises(HttpError, match="ratelimited"):
        await adapter.show_result(deleted, "Expired", None)


@pytest.mark.parametrize("conversation", [None, "C0OPS:1.1"])
async def test_a_look_up_pages_to_the_message(adapter, harness, conversation):
    harness.page_size = 1
    messages = [harness.message(conversation=conversation) for _ in range(7)]
    outcomes = [await adapter.send(message, granted) for message in messages]
    long_ago = now() - timedelta(minutes=2)
    found = await adapter.query_status(Sent(messages[4], long_ago))
    assert found == Sighting("sent", outcomes[4].provider_id)
    assert await adapter.query_status(Sent(messages[0], long_ago)) is None


async def test_absence_needs_proof(adapter, harness):
    await adapter.send(harness.message(), granted)
    lost = Sent(harness.message(), now() - timedelta(minutes=2))
    assert await adapter.query_status(lost) == Sighting("absent")
    assert await adapter.query_status(replace(lost, attempted_at=now())) is None
    del harness.posts[0]["metadata"]
    assert await adapter.query_status(lost) is None
    harness.posts.clear()
    harness.overrides["conversations.history"] = failure("missing_scope")
    assert await adapter.query_status(lost) is None


async def test_the_published_signature_holds_for_five_minutes(adapter, monkeypatch):
    body = (
        b"token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow"
        b"&channel_id=G8PSS9T3V&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner"
        b"&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands"
        b"%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN"
        b"&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c"
    )
    headers = {
        "content-type": "application/x-www-form-urlencoded",
        "x-slack-request-timestamp": "1531420618",
        "x-slack-signature": "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503",
    }
    monkeypatch.setattr(time, "time", lambda: 1531420618 + 300)
    assert await hear(adapter, hook_request(body, headers)) == []
    monkeypatch.setattr(time, "time", lambda: 1531420618 + 301)
    with pytest.raises(Unverified):
        await adapter.parse_hook(hook_request(body, headers))


async def test_the_challenge_is_echoed(adapter, harness):
    reply = await adapter.parse_hook(harness.hook({"type": "url_verification", "challenge": "c"}))
    assert reply.body == b"c"


async def test_a_mention_is_heard_once_as_typed_and_answered_in_its_thread(adapter, harness):
    text = "<@U0BOT> is 1 &lt; 2 &amp;lt; <https://example.com|example.com>?"
    events = [
        harness.event(text, type=kind, channel="C0OPS", ts="1700000000.000100")
        for kind in ("message", "app_mention")
    ]
    [heard], [again] = [await hear(adapter, harness.hook(event)) for event in events]
    assert heard.native_id == again.native_id
    assert (heard.text, heard.group) == ("is 1 < 2 &lt; https://example.com?", "C0OPS")

    await adapter.send(harness.message("yes", conversation=heard.conversation), granted)
    [post] = harness.posts
    assert (post["channel"], post["thread_ts"]) == ("C0OPS", "1700000000.000100")


async def test_a_threaded_reply_names_our_message(adapter, harness):
    outcome = await adapter.send(harness.message(), granted)
    files = [{"id": "F1", "mimetype": "image/png", "url_private": "https://example.com"}]
    event = harness.event("see", thread_ts=harness.posts[0]["ts"], files=files)
    [heard] = await hear(adapter, harness.hook(event))
    assert (heard.reply_to_provider_id, heard.group) == (outcome.provider_id, None)
    assert (heard.type, heard.extension["files"][0]["id"]) == ("image", "F1")


@pytest.mark.parametrize("fields", [{"bot_id": "B1"}, {"subtype": "message_changed"}])
async def test_bots_and_edits_are_not_heard(adapter, harness, fields):
    assert await hear(adapter, harness.hook(harness.event("x", **fields))) == []


async def test_diagnose_names_a_missing_scope(adapter, harness):
    harness.scopes = "chat:write.public"
    [finding] = await adapter.diagnose()
    assert (finding.ok, finding.detail) == (False, "the token lacks the chat:write scope")


@pytest.mark.parametrize(
    "settings",
    [{}, {"bot_token": "é"}, {"bot_token": "x", "webhook_url": "https://example.com"}],
)
def test_settings_select_one_mode(settings):
    with pytest.raises(ValidationError, match="bot_token"):
        SlackConfig.model_validate(settings)
