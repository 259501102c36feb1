"""The kit for users' tests, and through it how the client's questions end."""

from datetime import date

import pytest
from pydantic import BaseModel
from support.stack import unique

from agent_reach import Conflict, Invalid, Unanswered
from agent_reach.runtime.settings import ConfigError
from agent_reach.testing import ReachServer


class Place(BaseModel):
    city: str


class Trip(BaseModel, strict=True):
    day: date
    to: Place
    note: str | None = None


@pytest.fixture(scope="module")
def reach(temporal_address):
    with ReachServer({"channels": {"pager": {"weight": 1}}}, temporal_address) as server:
        yield server


def test_each_kind_of_answer_comes_back_typed(reach):
    ada, trip = reach.person(unique()), Trip(day=date(2031, 5, 1), to=Place(city="杭州"))

    ada.approves(comment="Go")
    outcome = reach.client.ask(ada.user_id, "Ship?")
    assert outcome and outcome.approved
    assert (outcome.answer.comment, outcome.answer.user_id) == ("Go", ada.user_id)

    ada.answers(lambda question: question.ask["options"][-1])
    assert reach.client.ask(ada.user_id, "Which?", expect=["red", "blue"]).value == "blue"

    ada.answers("yes")
    outcome = reach.client.ask(ada.user_id, "Why?", expect=str)
    assert (outcome.value, outcome.approved) == ("yes", False)

    ada.answers(trip)
    outcome = reach.client.ask(ada.user_id, "Where?", expect=Trip)
    assert outcome.value == trip
    assert reach.client.wait_for_answer(outcome.message_id, expect=Trip).value == trip


def test_a_refusal_is_false(reach):
    outcome = reach.client.ask(reach.person(unique()).refuses().user_id, "Ship?")
    assert (outcome.state, outcome.value, bool(outcome)) == ("refused", False, False)


@pytest.mark.parametrize("state", ["expired", "failed", "open", "canceled"])
def test_no_answer_can_pass_for_an_approval(reach, state):
    ada = reach.person(unique())
    if state == "failed":
        ada.bounces()
    timeout = 0 if state in ("open", "canceled") else None
    outcome = reach.client.ask(
        ada.user_id, "Ship?", ttl="1s" if state == "expired" else "1h", timeout=timeout
    )
    if state == "canceled":
        reach.client.cancel(outcome.message_id)
        outcome = reach.client.wait_for_answer(outcome.message_id)

    assert (outcome.state, outcome.approved, bool(outcome)) == (state, False, False)
    with pytest.raises(Unanswered, match=state):
        _ = outcome.value


def test_a_click_is_not_an_answer(reach):
    message_id = reach.client.ask(
        reach.person(unique()).user_id, "Ship?", ttl="3s", timeout=0
    ).message_id
    reach.admin.receipt(message_id, "clicked")
    outcome = reach.client.wait_for_answer(message_id)
    assert (outcome.state, bool(outcome)) == ("expired", False)


def test_a_quorum_waits_for_the_slower_approver(reach):
    people = [reach.person(unique()).approves(after=seconds) for seconds in (0, 0.3, 3600)]
    outcome = reach.client.ask([each.user_id for each in people], "Ship?", quorum=2)
    assert outcome.approved
    assert {each.user_id for each in outcome.message.answers} == {p.user_id for p in people[:2]}


def test_a_bounce_falls_back_to_the_next_channel(reach):
    ada = reach.person(unique(), ["email", "sms"]).approves().bounces(on="email")
    assert reach.client.ask(ada.user_id, "Ship?", channel=["email", "sms"]).answer.channel == "sms"
    assert [each.channel for each in ada.received] == ["sms"]
    with pytest.raises(ValueError, match="not on slack"):
        ada.ignores(on="slack")


@pytest.mark.parametrize("channel", ["slack", "telegram", "webhook", "inbox", "pager"])
def test_every_channel_is_captured_and_can_answer(reach, channel):
    ada = reach.person(unique(), [] if channel == "inbox" else [channel]).approves()
    assert reach.client.ask(ada.user_id, "Ship?", channel=channel).answer.channel == channel


def test_a_captured_channel_has_the_real_limit(reach):
    ada = reach.person(unique(), ["sms"])
    reach.client.wait(reach.client.notify(ada.user_id, "word " * 1000, channel="sms").message_id)
    [sms] = ada.received
    assert len(sms.text) < 2000 and "/v/" in sms.text


def test_a_test_can_answer_by_hand(reach):
    ada = reach.person(unique())
    message_id = reach.client.ask(ada.user_id, "Ship?", timeout=0).message_id
    reach.client.wait(message_id, "sent")
    [question] = ada.received
    with pytest.raises(Invalid):
        question.answer("perhaps")
    question.answer(True)
    with pytest.raises(Conflict):
        question.answer(False)
    assert reach.client.wait_for_answer(message_id).approved


def test_a_script_that_cannot_answer_fails_the_test_instead_of_hanging_it(temporal_address):
    with (
        pytest.raises(AssertionError, match="give one of: red, blue"),
        ReachServer(temporal_address=temporal_address) as reach,
    ):
        reach.person("ada").answers("green")
        outcome = reach.client.ask("ada", "Which?", expect=["red", "blue"])
    assert outcome.state == "canceled"


def test_waiting_for_what_is_never_sent_fails(reach):
    with pytest.raises(AssertionError, match="expected 1000 sent"):
        reach.wait_for_sent(1000, timeout=0.01)


def test_a_wrong_setting_is_named(temporal_address):
    with (
        pytest.raises(ConfigError, match=r"limits\.per_person"),
        ReachServer({"limits": {"per_person": []}}, temporal_address),
    ):
        pass
