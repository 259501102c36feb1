"""Many people in one transaction. What can be worked out is, before the writer is taken."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from sqlalchemy import bindparam, cast, delete, func, select
from sqlalchemy.dialects.postgresql import JSONB

from ..domain.people import address_key
from ..domain.rosters import Entry
from ..domain.types import now
from .session import Session, Transaction
from .tables.directory import addresses, users
from .tables.reaches import deliveries

EVERY_PROFILE = "profiles"
"""An import holds this lock alone. Changes to single profiles share it."""

_BATCH = 2000  # Between batches the event loop serves others.
_COUNT = select(func.count()).where(users.c.id.in_(bindparam("ids", expanding=True)))
_FORGET_PRIMARY = delete(addresses).where(
    addresses.c.user_id == bindparam("user_id"),
    addresses.c.channel == bindparam("channel"),
    addresses.c.is_primary,
)

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Rows:
    users: list[dict[str, Any]]
    addresses: list[dict[str, Any]]

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> Self:
        entries, moment = sorted(entries, key=lambda each: each.user_id), now()
        return cls(
            [
                {"id": e.user_id, "name": e.name, "profile": e.profile(), "created_at": moment}
                for e in entries
            ],
            [
                {
                    "user_id": each.user_id,
                    "channel": channel,
                    "address_key": address_key(channel, address),
                    "address": address,
                    "is_primary": True,
                    "verified": True,
                }
                for each in entries
                for channel, address in each.addresses.items()
            ],
        )


async def count_known(session: Session, user_ids: Sequence[str]) -> int:
    return sum([await session.scalar(_COUNT, ids=batch) for batch in _batches(user_ids)])


async def put(tx: Transaction, rows: Rows) -> None:
    """What a row leaves out stays as it is."""
    await tx.lock(EVERY_PROFILE)
    person, address = tx.insert(users), tx.insert(addresses)
    old, new = users.c.profile, person.excluded.profile
    merged = cast(old, JSONB).concat(cast(new, JSONB)) if tx.postgres else func.json_patch(old, new)
    put_person = person.on_conflict_do_update(
        index_elements=list(users.primary_key),
        set_={"profile": merged, "name": func.coalesce(person.excluded.name, users.c.name)},
    )
    put_address = address.on_conflict_do_update(
        index_elements=list(addresses.primary_key),
        set_={name: address.excluded[name] for name in ("address", "is_primary", "verified")},
    )
    for batch in _batches(rows.users):
        await tx.execute(put_person, batch)
    for batch in _batches(rows.addresses):
        await tx.execute(_FORGET_PRIMARY, batch)
        await tx.execute(put_address, batch)


async def held_messages(session: Session, people: set[str]) -> list[str]:
    held = select(deliveries.c.person, deliveries.c.message_id).where(
        deliveries.c.hold_reason.is_not(None)
    )
    return [row["message_id"] for row in await session.rows(held) if row["person"] in people]


def _batches(items: Sequence[_Item]) -> Iterator[Sequence[_Item]]:
    return (items[start : start + _BATCH] for start in range(0, len(items), _BATCH))
