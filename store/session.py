"""What queries run on: a session that reads, or a transaction that also writes."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import CursorResult, Executable, RowMapping, Table, bindparam, func, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection

Values = Mapping[str, Any]

_LOCK = select(func.pg_advisory_xact_lock(func.hashtextextended(bindparam("name"), 0)))
_SHARE = select(func.pg_advisory_xact_lock_shared(func.hashtextextended(bindparam("name"), 0)))


class Session:
    def __init__(self, connection: AsyncConnection) -> None:
        self.connection = connection
        self.postgres = connection.dialect.name == "postgresql"

    async def rows(self, query: Executable, **values: Any) -> Sequence[RowMapping]:
        return (await self.connection.execute(query, values)).mappings().all()

    async def row(self, query: Executable, **values: Any) -> RowMapping | None:
        return (await self.connection.execute(query, values)).mappings().first()

    async def column(self, query: Executable, **values: Any) -> Sequence[Any]:
        return (await self.connection.execute(query, values)).scalars().all()

    async def scalar(self, query: Executable, **values: Any) -> Any:
        return (await self.connection.execute(query, values)).scalar()


class Transaction(Session):
    """Keep it short, with no network call and no other transaction inside: SQLite has one writer.

    On PostgreSQL, lock in this order: request keys, a reach, the reaches that depend on it, a
    person, meters.
    """

    def __init__(self, connection: AsyncConnection) -> None:
        super().__init__(connection)
        self.events: list[dict[str, Any]] = []
        self.topics: set[str] = set()
        self.follow_ups: list[Callable[[], object]] = []

    async def execute(
        self, statement: Executable, values: Values | Sequence[Values] | None = None
    ) -> CursorResult[Any]:
        return await self.connection.execute(statement, values)

    async def lock(self, name: str, *, shared: bool = False) -> None:
        """Until the end of the transaction. On SQLite the writer already has everything."""
        if self.postgres:
            await self.connection.execute(_SHARE if shared else _LOCK, {"name": name})

    async def insert_if_new(self, table: Table, values: Values) -> bool:
        return (await self.execute(_on_conflict(self.postgres, table, ()), values)).rowcount > 0

    async def upsert(self, table: Table, values: Values) -> None:
        changed = tuple(name for name in values if name not in table.primary_key.c)
        await self.execute(_on_conflict(self.postgres, table, changed), values)

    def insert(self, table: Table) -> postgresql.Insert | sqlite.Insert:
        return postgresql.insert(table) if self.postgres else sqlite.insert(table)

    def after_commit(self, follow_up: Callable[[], object]) -> None:
        self.follow_ups.append(follow_up)


@cache
def _on_conflict(postgres: bool, table: Table, changed: tuple[str, ...]) -> Executable:
    """Kept, since building one costs more than running it."""
    insert = postgresql.insert(table) if postgres else sqlite.insert(table)
    if not changed:
        return insert.on_conflict_do_nothing()
    updates = {name: insert.excluded[name] for name in changed}
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=updates)
