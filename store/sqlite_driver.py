"""aiosqlite, with fewer trips to its thread.

As it comes, a statement takes four trips, which together cost ten times the indexed look-up
that they carry. Here short statements run on the event loop, and the rest take one trip.
"""

import asyncio
import re
import sqlite3
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any, Self

import aiosqlite

_PRAGMAS = ("busy_timeout=30000", "journal_mode=WAL", "synchronous=FULL", "cache_size=-16000")
_STEPS_ON_THE_LOOP = 20_000  # Of SQLite's virtual machine: about a millisecond.
_STATEMENTS_PER_TURN = 32
# A write cannot be broken off without losing its transaction, so it must be known to be short.
_WRITES_ONE_ROW = re.compile(r"INSERT INTO \S+ \([^)]*\) VALUES |UPDATE .* WHERE \w+\.id = \?$")


async def connect(path: str) -> aiosqlite.Connection:
    def open_database() -> sqlite3.Connection:
        database = sqlite3.connect(
            path, isolation_level=None, check_same_thread=False, cached_statements=512
        )
        for pragma in _PRAGMAS:
            database.execute(f"PRAGMA {pragma}")
        return database

    connection = _Connection(open_database, iter_chunk_size=64)
    connection._thread.daemon = True
    return await connection


class _Connection(aiosqlite.Connection):
    def __init__(self, connector: Callable[[], sqlite3.Connection], iter_chunk_size: int) -> None:
        super().__init__(connector, iter_chunk_size)
        self.statements = count(1)

    def cursor(self) -> Any:
        return _Cursor(self)


class _Cursor:
    """The part of aiosqlite's cursor that SQLAlchemy uses."""

    arraysize = 1

    def __init__(self, connection: _Connection) -> None:
        self._connection = connection
        self._rows: list[Any] = []
        self.description: Any = None
        self.rowcount = -1
        self.lastrowid: int | None = None

    async def __aenter__(self) -> Self:
        return self

    async def execute(self, sql: str, parameters: Any = ()) -> None:
        if next(self._connection.statements) % _STATEMENTS_PER_TURN == 0:
            await asyncio.sleep(0)  # A long run of short statements must not hold the loop either.
        database = self._connection._conn
        run = partial(self._run, database.execute, sql, parameters)
        if database.in_transaction and _WRITES_ONE_ROW.match(sql):
            run()
        elif not (sql.startswith("SELECT") and _finishes_quickly(database, run)):
            await self._in_thread(run)

    async def executemany(self, sql: str, parameters: Any) -> None:
        await self._in_thread(
            partial(self._run, self._connection._conn.executemany, sql, parameters)
        )

    async def fetchall(self) -> list[Any]:
        return self._rows

    async def close(self) -> None:
        pass

    def _run(
        self, execute: Callable[[str, Any], sqlite3.Cursor], sql: str, parameters: Any
    ) -> None:
        cursor = execute(sql, parameters)
        self._rows = cursor.fetchall()
        self.description, self.rowcount = cursor.description, cursor.rowcount
        self.lastrowid = cursor.lastrowid

    async def _in_thread(self, run: Callable[[], None]) -> None:
        await self._connection._execute(run)  # type: ignore[no-untyped-call]


def _finishes_quickly(database: sqlite3.Connection, run: Callable[[], None]) -> bool:
    """Otherwise it is broken off, to be run again in the thread."""
    # SQLite counts a prepared statement's steps across its runs, so the first call can be early.
    calls = count()
    database.set_progress_handler(lambda: next(calls) > 0, _STEPS_ON_THE_LOOP)
    try:
        run()
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_INTERRUPT:
            raise
        return False
    finally:
        database.set_progress_handler(None, 0)
    return True
