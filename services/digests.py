"""Gathers reaches into a digest: a reach of its own, whose deliveries serve them all."""

import hashlib
import json
from dataclasses import replace

from ..domain.digests import MAX_MEMBERS
from ..domain.reach import Progress, Reach
from ..domain.request import Digest
from ..domain.sending import RANKS
from ..domain.types import new_id
from ..store import finding, reaches
from ..store.session import Transaction
from . import wording
from .facts import Facts
from .recording import record


def wants_to_join(reach: Reach) -> bool:
    return "digest" in reach.request and not reach.carrier_id


async def join(tx: Transaction, facts: Facts, reach: Reach) -> None:
    wanted = Digest.model_validate(reach.request["digest"])
    key = _key(reach, wanted)
    await tx.lock(f"key:{reach.agent}:{key}")
    found = await finding.by_key(tx, reach.agent, key)
    digest = await reaches.load(tx, found, lock=True) if found else None
    if digest is None or not _is_gathering(digest, facts):
        digest = opened = _open(reach, key, wanted, facts)
        tx.after_commit(lambda: facts.hub.runs.start_soon(opened))

    digest.progress.members.append(reach.id)
    digest.expires_at = max(digest.expires_at, reach.expires_at)
    digest.priority = min(digest.priority, reach.priority, key=RANKS.__getitem__)
    if reach.plan.until == "interacted" or digest.plan.until == "sent":
        digest.plan.until = reach.plan.until
    await record(facts.hub, tx, digest, facts.now)
    reach.carrier_id, reach.not_before = digest.id, digest.not_before
    reach.note("digest.joined", digest_id=digest.id)


async def drop_ended_members(tx: Transaction, facts: Facts, digest: Reach) -> None:
    """Unless someone may have it, one that was canceled or has expired is taken out of it."""
    if any(each.sent or each.in_doubt or each.claim for each in digest.deliveries):
        return
    members = await reaches.load_many(tx, digest.progress.members, lock=True)
    ended = [each for each in members if _is_called_off(each, facts)]
    for member in ended:
        digest.progress.members.remove(member.id)
        member.carrier_id, member.deliveries = None, []
        await record(facts.hub, tx, member, facts.now)
    if not digest.progress.members:
        digest.close("canceled", "canceled", "every reach in it had ended", facts.now)
    for delivery in digest.deliveries if ended else ():
        if delivery.pending:
            target = await facts.target(delivery.user_id, delivery.channel, delivery.address)
            content = await wording.content_for(facts, digest, target, delivery.id)
            delivery.content = content.model_dump(exclude_defaults=True)


def _key(reach: Reach, wanted: Digest) -> str:
    """Reaches share a digest only if one message can do what each of them asked for."""
    route = reach.plan.model_dump(mode="json", include={"waves", "channels", "mode", "on_unknown"})
    parts = [wanted.key, wanted.window.total_seconds(), reach.category, route]
    return "digest:" + hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _is_called_off(member: Reach, facts: Facts) -> bool:
    """Not one that ended because it was sent: after a bounce, the next channel carries it."""
    if member.done:
        return member.result in ("canceled", "expired")
    return member.expires_at <= facts.now


def _is_gathering(digest: Reach, facts: Facts) -> bool:
    in_time = facts.now < digest.not_before and not (digest.done or digest.deliveries)
    return digest.kind == "digest" and in_time and len(digest.progress.members) < MAX_MEMBERS


def _open(first: Reach, key: str, wanted: Digest, facts: Facts) -> Reach:
    return replace(
        first,
        id=new_id("msg"),
        kind="digest",
        key=key,
        request={name: value for name, value in first.request.items() if name == "locale"},
        plan=first.plan.model_copy(deep=True),
        progress=Progress(),
        template_id=None,
        template_revision=None,
        replay_of=None,
        created_at=facts.now,
        not_before=facts.now + wanted.window,
        due_at=facts.now,
        deliveries=[],
        notes=[],
        stored={},
    )
