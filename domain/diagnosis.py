"""Why didn't they get it? One sentence on where a reach stands, and one on what to try."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from .conclusion import next_wait
from .reach import Reach
from .timing import Timing

Tone = Literal["good", "waiting", "warn", "bad", "neutral"]

STALLED_AFTER = timedelta(seconds=30)


@dataclass(frozen=True)
class Diagnosis:
    tone: Tone
    standing: str
    advice: str | None = None
    until: datetime | None = None
    """When time alone next changes something."""


# By what is waited for: where it stands, and what to try.
_WAITS: dict[str, tuple[Tone, str, str | None]] = {
    "scheduled": ("waiting", "The agent asked for it to be sent later", None),
    "digest": ("waiting", "It is being gathered into a digest with others", None),
    "quiet_hours": (
        "waiting",
        "It is held because these are the person's quiet hours",
        "It goes when they end. Only an urgent reach passes them.",
    ),
    "frequency_cap": (
        "waiting",
        "It is held because the person has had as many messages as their limit allows",
        "It goes when its turn comes. To send sooner, raise `limits` in their profile.",
    ),
    "approval": (
        "waiting",
        "It is held until a person approves it",
        "The request for approval is under Questions.",
    ),
    "task": (
        "waiting",
        "It is held until its task is verified",
        "The task's evidence says which check has not passed.",
    ),
    "kill_switch": (
        "warn",
        "It is held by a kill switch",
        "Lift the switch under Providers or Agents, and it goes at once.",
    ),
    "provider_cut": (
        "warn",
        "It is held because its provider was cut off after too many failures",
        "The provider is probed by itself. Once it is mended, you can reset it under Providers.",
    ),
    "provider_busy": (
        "waiting",
        "It is queued behind other sends to the same provider",
        "If this is common, raise the provider's `max_in_flight`.",
    ),
    "rate_limit": (
        "waiting",
        "It is queued because its provider is at its rate",
        "Raise the provider's `rate`, or add a provider to the channel.",
    ),
    "daily_quota": (
        "warn",
        "It is held because its provider has used today's quota",
        "Raise the provider's `daily_quota`, or add a provider to the channel.",
    ),
    "monthly_budget": (
        "warn",
        "It is held because its provider has spent this month's budget",
        "Raise the provider's `monthly_budget`, or add a provider to the channel.",
    ),
    "ramp_up": (
        "waiting",
        "It is held because its provider is still warming up",
        "Add a provider to the channel to take the overflow.",
    ),
    "retry": (
        "warn",
        "The provider did not take it, and it will be tried again",
        "If the provider keeps saying so, check its settings and its status page.",
    ),
    "send_in_flight": ("waiting", "It is being handed to the provider now", None),
    "unknown_outcome": (
        "warn",
        "The call to the provider broke off, so it may or may not have been sent",
        "A receipt can still settle it. Sending it again could reach them twice.",
    ),
    "receipt": (
        "waiting",
        "The provider took it, and no receipt has come yet",
        "If they do not have it, ask them to look among their spam.",
    ),
    "answer": ("waiting", "It went out, and nobody has answered yet", None),
    "interaction": ("waiting", "It went out, and nobody has acted on it yet", None),
    "escalation": (
        "waiting",
        "Nobody has acted on it yet, so it will go on to the next channel or person",
        None,
    ),
}

# By the cause of a dead letter: what happened, and what to try.
CAUSES: dict[str, tuple[str, str]] = {
    "address_rejected": (
        "Their address does not work",
        "Correct the address in their profile, then replay it.",
    ),
    "bounced": (
        "It bounced",
        "Check the address with them. A replay lifts the suppression that the bounce left.",
    ),
    "content_rejected": (
        "The provider refused the content",
        "Mend the template, then replay it: a replay uses the newest revision.",
    ),
    "account_rejected": (
        "The provider refused the account",
        "Check the provider's credentials and sender, then replay it.",
    ),
    "retries_exhausted": (
        "Every try at the provider failed",
        "Replay it once the provider or the receiver is back.",
    ),
    "unknown": (
        "The call to the provider broke off, so it may have been sent",
        "Ask them, or look in the provider's log, before a replay: it could reach them twice.",
    ),
    "expired": (
        "Its time ran out before it could be sent",
        "Remove what held it, then replay it if it still matters.",
    ),
    "unanswered": (
        "The question never went out before its time ran out",
        "Remove what held it, then replay it if it still matters.",
    ),
    "no_usable_channel": (
        "No channel could carry it",
        "Give them an address on a configured channel, or lift what excluded one; then replay.",
    ),
    "suppressed": (
        "The address is on the suppression list",
        "If they want messages again, lift the suppression on their page, then replay it.",
    ),
    "opted_out": ("They have opted out", "Only they should change that. Dismiss it."),
    "rollout": ("The rollout does not include them yet", "Widen the rollout, then replay it."),
    "no_provider": ("Its channel has no provider", "Configure one, then replay it."),
}


def explain_cause(cause: str) -> tuple[str, str]:
    return CAUSES.get(cause, (f"It was stopped ({cause})", "Remove the cause, then replay it."))


def diagnose(reach: Reach, timing: Timing, now: datetime) -> Diagnosis:
    if not reach.done:
        return _under_way(reach, timing, now)
    if reach.dead_letter in ("open", "replayed", "dismissed"):
        what, advice = explain_cause(reach.cause or "")
        standing = _sentence(what, _last_error(reach) or reach.reason)
        if reach.dead_letter == "open":
            return Diagnosis("bad", standing, advice)
        return Diagnosis("neutral", standing, f"It has been {reach.dead_letter}.")
    if reach.result == "canceled":
        return Diagnosis("neutral", _sentence("It was called off", reach.reason))
    return _as_proven(reach)


def _under_way(reach: Reach, timing: Timing, now: datetime) -> Diagnosis:
    if reach.due_at and now - reach.due_at > STALLED_AFTER:
        mend = "Check that Temporal and a worker are running. It goes on when they are."
        return Diagnosis("bad", "It is stored, but no worker has taken its next step.", mend)
    wait = next_wait(reach, timing, now)
    if wait is None:
        return Diagnosis("waiting", "It is accepted, and a worker is about to take it up.")
    reason = reach.waiting_reason or wait.reason
    tone, what, advice = _WAITS.get(reason, ("waiting", f"It is waiting ({reason})", None))
    error = _last_error(reach) if reason in ("retry", "provider_cut", "unknown_outcome") else None
    until = None if reason == "kill_switch" else reach.waiting_until or wait.until
    return Diagnosis(tone, _sentence(what, error), advice, until)


def _as_proven(reach: Reach) -> Diagnosis:
    """By the evidence, which can still grow after the result is set."""
    by = " and ".join(dict.fromkeys(each.channel for each in reach.deliveries if each.sent))
    if answer := reach.answer:
        return Diagnosis("good", f"{answer.user_id or 'They'} answered by {answer.channel}.")
    if reach.plan.ask:
        standing = f"It went out by {by}, but was not decided in time."
        return Diagnosis("warn", standing, "Ask again with a longer `ttl`, or with escalation.")
    if reach.status == "INTERACTED":
        return Diagnosis("good", "They got it and acted on it.")
    if reach.status == "DELIVERED" and reach.plan.until == "interacted":
        return Diagnosis("warn", f"It was delivered by {by}, but nobody acted on it in time.")
    if reach.status == "DELIVERED":
        return Diagnosis("good", f"It was delivered by {by}.")
    if reach.status != "SENT":
        return Diagnosis("bad", _sentence("It did not go out", reach.reason))
    advice = "If they do not have it, look up the provider's id below in the provider's own log."
    if reach.result == "achieved":
        return Diagnosis("good", f"It was sent by {by}; the agent asked for no more proof.", advice)
    return Diagnosis("warn", f"It was sent by {by}, but no receipt proves that it arrived.", advice)


def _last_error(reach: Reach) -> str | None:
    if not reach.deliveries:
        return None
    last = reach.deliveries[-1]
    failed = [each.detail for each in last.attempts if each.outcome != "accepted" and each.detail]
    return last.error or (failed[-1] if failed else None)


def _sentence(what: str, detail: str | None) -> str:
    return f"{what}: {detail.rstrip('.')}." if detail else f"{what}."
