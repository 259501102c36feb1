"""Decides from a message's row what happens to it next. It is safe to repeat."""

from datetime import datetime, timedelta

from ...domain.actions import BUILT_IN, ECHO, Reply
from ...domain.agents import SYSTEM
from ...domain.errors import Refusal
from ...domain.inbound import Arrival, Turn
from ...domain.lengths import fit
from ...domain.questions import Ask
from ...domain.request import ReachRequest
from ...domain.routing import Explanation
from ...domain.types import format_duration, now
from ...store import inbound, reaches
from ...store.database import OUTAGES
from ...store.session import Transaction
from .. import approvals
from ..accepting import accept_within
from ..background import log_failure
from ..drafting import Origin
from ..hub import Hub
from . import answering, linking, queueing, replying, routes
from .journal import note

# Whatever ends these waits also wakes the workflow; this is only the fallback.
_LOOK_AGAIN = timedelta(minutes=5)


async def advance(hub: Hub, message_id: str) -> Turn:
    try:
        while (turn := await _advance_once(hub, message_id)) is None:
            pass
    except OUTAGES:
        raise
    except Exception as error:  # Trying for ever would hold up the rest of its session.
        log_failure("a message could not be handled", error, message_id=message_id)
        return await _give_up(hub, message_id)
    return turn


async def _advance_once(hub: Hub, message_id: str) -> Turn | None:
    """None when there is more to do straight away."""
    async with hub.db.read() as session:
        seen = await inbound.get(session, message_id)
    if seen is None:
        return Turn(message_id=message_id, state="done", outcome="erased")
    route = await routes.route(hub, seen) if seen.state == "sorting" else None
    if seen.state == "replying" and seen.reply_id:
        await replying.until_sent(hub, seen.reply_id)

    async with hub.db.write() as tx:
        await inbound.lock(tx)
        arrival = await inbound.get(tx, message_id)
        if arrival is None or arrival.state != seen.state:
            return None
        turn = await _move(hub, tx, arrival, route)
        arrival.due_at = now() + hub.settings.delivery.lease if turn.push else turn.wait_until
        if arrival.state == seen.state:
            await inbound.save(tx, arrival)
        else:
            await queueing.save_and_wake(hub, tx, arrival, itself=False)
    return None if arrival.state == "replying" else turn


async def _move(hub: Hub, tx: Transaction, arrival: Arrival, route: Explanation | None) -> Turn:
    push, until = False, None
    if arrival.state == "replying":
        queueing.end(tx, arrival, arrival.outcome or "handled")
    if arrival.state == "sorting":
        if await inbound.first_in_session(tx, arrival.session_id, "sorting") == arrival.message_id:
            await _sort(hub, tx, arrival, route)
    elif arrival.state == "approval":
        await _check_approval(hub, tx, arrival)
    elif arrival.state == "running":
        await _check_lease(hub, tx, arrival)
    if arrival.state == "queued":
        push, until = await _check_queue(hub, tx, arrival)
    if arrival.state == "running":
        until = arrival.lease_until
    if arrival.state == "replying":
        until = now()
    if arrival.state == "approval":
        until = now() + hub.settings.inbound.approval_timeout
    return Turn(
        **arrival.model_dump(include={"message_id", "state", "action", "outcome"}),
        push=push,
        wait_until=None if arrival.ended or push else until or now() + _LOOK_AGAIN,
    )


async def _sort(hub: Hub, tx: Transaction, arrival: Arrival, route: Explanation | None) -> None:
    outcome = None
    if arrival.automatic:
        outcome = "automatic"
    elif arrival.action is None:  # Otherwise it is a replay, or about a dead letter.
        is_link = await linking.obey(hub, tx, arrival)
        outcome = linking.OUTCOME if is_link else await answering.settle(hub, tx, arrival)
    if route and outcome == "passed_on" and route.action not in BUILT_IN:
        outcome = None
    if outcome and arrival.reply_id:
        arrival.state, arrival.outcome = "replying", outcome
    elif outcome or route is None:
        queueing.end(tx, arrival, outcome or "ignored")
    else:
        arrival.rule, arrival.action = route.rule, route.action
        note(tx, arrival, "routed")
        if route.approval:
            await _ask_approval(hub, tx, arrival, route.approval)
        else:
            await queueing.enqueue(hub, tx, arrival)


async def _ask_approval(hub: Hub, tx: Transaction, arrival: Arrival, approver: str) -> None:
    claimed = "" if arrival.sender_verified else " (unverified)"
    lines = [
        f"From {arrival.sender}{claimed} by {arrival.channel}:",
        *(f"Attached: {each.filename}" for each in arrival.attachments),
        "",
        *filter(None, [arrival.subject, arrival.text]),
    ]
    question = ReachRequest(
        subject=f"May {arrival.action} act on this message?",
        text=fit("\n".join(lines), 100_000, "characters"),
        ask=Ask(type="approval", approvers=[approver]),
        ttl=hub.settings.inbound.approval_timeout,
        trace_id=arrival.trace_id,
        metadata={"approval_for": arrival.message_id},
    )
    try:
        asked = await accept_within(hub, tx, SYSTEM, question, Origin(kind="approval"))
    except Refusal as refusal:
        reason = f"{approver} cannot be asked: {refusal.detail}"
        await queueing.bury(tx, arrival, "approval_missing", reason)
    else:
        arrival.state, arrival.approval_id = "approval", asked.id
        note(tx, arrival, "approval_asked", question_id=asked.id)


async def _check_approval(hub: Hub, tx: Transaction, arrival: Arrival) -> None:
    question = await reaches.load(tx, arrival.approval_id or "")
    if question and not question.done:
        return
    if question and approvals.is_approved(question):
        await queueing.enqueue(hub, tx, arrival)
    elif question and question.answer and question.answer.value is False:
        queueing.end(tx, arrival, "approval_refused", "the approver refused it")
    else:
        await queueing.bury(tx, arrival, "approval_missing", "it was not approved in time")


async def _check_lease(hub: Hub, tx: Transaction, arrival: Arrival) -> None:
    if arrival.lease_until and arrival.lease_until <= now():
        spec = await queueing.spec_of(hub, tx, arrival.action)
        gap = spec.retry_gap(arrival.tries, may_have_run=True)
        reason = f"{arrival.action} gave no result in time, and may have run"
        await queueing.fail(tx, arrival, "timeout", reason, gap)


async def _check_queue(hub: Hub, tx: Transaction, arrival: Arrival) -> tuple[bool, datetime | None]:
    """Whether to push it now, or else until when to wait."""
    name, moment = arrival.action or "", now()
    spec = await queueing.spec_of(hub, tx, name)
    if name in BUILT_IN or spec.mode == "push":
        if arrival.available_at and arrival.available_at > moment:
            return False, arrival.available_at
        await inbound.save(tx, arrival)
        if await inbound.has_its_turn(tx, arrival.message_id):
            if name in BUILT_IN:
                queueing.start(tx, arrival, spec, spec.timeout)
                await queueing.succeed(hub, tx, arrival, _echo(arrival) if name == ECHO else None)
                return False, None
            if await queueing.free_slots(tx, name, spec):
                return True, None
    expires_at = (arrival.queued_at or moment) + spec.queue_timeout
    if expires_at <= moment:
        reason = f"{name} did not take it within {format_duration(spec.queue_timeout)}"
        await queueing.bury(tx, arrival, "queue_timeout", reason)
    return False, min(expires_at, moment + _LOOK_AGAIN)


def _echo(arrival: Arrival) -> Reply:
    return Reply(text=arrival.text if arrival.text.strip() else f"({arrival.type})")


async def _give_up(hub: Hub, message_id: str) -> Turn:
    async with hub.db.write() as tx:
        await inbound.lock(tx)
        if (arrival := await inbound.get(tx, message_id)) and not arrival.ended:
            await queueing.bury(tx, arrival, "internal_error", "the server's log says what failed")
            arrival.due_at = None
            await queueing.save_and_wake(hub, tx, arrival, itself=False)
    return Turn(message_id=message_id, state="dead", outcome="internal_error")
