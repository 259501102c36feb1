"""What operators ask of the reaches. Each query is bounded by an index, not by what is stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, func, or_, select, tuple_

from ..domain.message import Event
from ..domain.people import person_key
from ..domain.refusals import RefusalRecord
from . import events as event_log
from .session import Session
from .tables.directory import addresses
from .tables.reaches import attempts, deliveries, events, messages, refusals

EVENTS_SEARCHED = 20_000
"""How far back a filter on the live log looks."""

_MOST_OWNERS = 5
_OPEN = and_(messages.c.due_at.is_not(None), messages.c.done_at.is_(None))
_DEAD = messages.c.dead_letter == "open"


@dataclass(frozen=True)
class DeadLetterGroup:
    cause: str
    count: int
    oldest: datetime
    newest: datetime


async def owners_of(session: Session, address: str) -> Sequence[str]:
    known = addresses.c.address_key.in_([address, address.lower()])
    query = select(addresses.c.user_id).where(known).distinct().limit(_MOST_OWNERS)
    return await session.column(query)


async def reaches_named(
    session: Session, term: str, people: Sequence[str], before: str | None, limit: int
) -> list[str]:
    """Newest first: those that `term` is an id, a key or an address of, and those to `people`."""
    query = select(messages.c.id, messages.c.created_at)
    if before:
        last = select(messages.c.created_at).filter_by(id=before).scalar_subquery()
        position = tuple_(messages.c.created_at, messages.c.id)
        query = query.where(position < tuple_(last.correlate(None), before))  # type: ignore[arg-type]

    def through(condition: ColumnElement[bool]) -> ColumnElement[bool]:
        return messages.c.id.in_(select(deliveries.c.message_id).where(condition))

    def latest(condition: ColumnElement[bool]) -> Select[Any, Any]:
        """Walks the deliveries' own index, as one address can have very many."""
        joined = query.join(deliveries, deliveries.c.message_id == messages.c.id)
        return joined.where(condition).order_by(deliveries.c.created_at.desc())

    providers = await _provider_ids(session, term)
    own = [messages.c[name] == term for name in ("id", "trace_id", "key", "session_id")]
    own += [messages.c.user_id == each for each in people]
    own += [through(deliveries.c.id.in_([term, *providers]))]
    keys = [*map(person_key, people), person_key(None, "email", term)]
    searches = [
        *(query.where(each).order_by(messages.c.created_at.desc()) for each in own),
        *(latest(deliveries.c.person == each) for each in keys),
        latest(deliveries.c.address == term),
    ]
    found = {
        (row["created_at"], row["id"])
        for search in searches
        for row in await session.rows(search.limit(limit))
    }
    return [message_id for _, message_id in sorted(found, reverse=True)[:limit]]


async def _provider_ids(session: Session, term: str) -> Sequence[str]:
    query = select(attempts.c.delivery_id).where(attempts.c.provider_id == term)
    return await session.column(query.limit(_MOST_OWNERS))


async def refusals_named(
    session: Session, term: str, people: Sequence[str], limit: int
) -> list[RefusalRecord]:
    named = or_(
        refusals.c.trace_id == term,
        refusals.c.address.in_([term, term.lower()]),
        *(refusals.c.user_id == each for each in people),
    )
    ids = select(refusals.c.id).where(named)
    rows = await session.rows(
        select(refusals).where(refusals.c.id.in_(ids)).order_by(refusals.c.id.desc()).limit(limit)
    )
    return [RefusalRecord.model_validate(dict(row)) for row in rows]


async def backlog(session: Session) -> dict[str | None, int]:
    """The open reaches, by what holds them."""
    still_open = select(messages.c.waiting_reason).where(_OPEN).cte().prefix_with("MATERIALIZED")
    reason = still_open.c.waiting_reason
    rows = await session.rows(select(reason, func.count().label("count")).group_by(reason))
    return {row["waiting_reason"]: row["count"] for row in rows}


async def overdue(session: Session, before: datetime) -> int:
    return int(await session.scalar(select(func.count()).where(messages.c.due_at < before)))


async def open_questions(session: Session, offset: int, limit: int) -> Sequence[str]:
    """Those whose next step is soonest come first."""
    asks = messages.c.plan["ask"].as_string().is_not(None)
    query = select(messages.c.id).where(_OPEN, asks).order_by(messages.c.due_at, messages.c.id)
    return await session.column(query.offset(offset).limit(limit))


async def dead_letters(session: Session) -> list[DeadLetterGroup]:
    """The open ones, with the commonest cause first."""
    count, at = func.count().label("count"), messages.c.created_at
    rows = await session.rows(
        select(messages.c.cause, count, func.min(at).label("oldest"), func.max(at).label("newest"))
        .where(_DEAD)
        .group_by(messages.c.cause)
        .order_by(count.desc(), messages.c.cause)
    )
    return [DeadLetterGroup(**row) for row in rows]


async def latest_events(
    session: Session, types: Sequence[str], before: int | None, limit: int
) -> list[Event]:
    """Newest first. `types` are beginnings of the types wanted; none wants all."""
    newest = before - 1 if before else await event_log.last_id(session)
    query = select(events).where(events.c.id <= newest, events.c.id > newest - EVENTS_SEARCHED)
    if types:
        query = query.where(or_(*(events.c.type.startswith(each) for each in types)))
    rows = await session.rows(query.order_by(events.c.id.desc()).limit(limit))
    return [Event.model_validate(dict(row)) for row in rows]
