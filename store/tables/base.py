"""What the tables share."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    DateTime,
    Dialect,
    Index,
    Integer,
    MetaData,
    Text,
    TypeDecorator,
)
from sqlalchemy import text as sql

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)

Serial = BigInteger().with_variant(Integer, "sqlite")


class UtcTime(TypeDecorator[datetime]):
    """SQLite keeps no zone, so times are stored in UTC and given theirs back on reading."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def bind_processor(self, dialect: Dialect) -> Callable[[datetime | None], Any]:
        # The rows of one transaction mostly share their times, and formatting one is slow.
        write = lru_cache(maxsize=8)(super().bind_processor(dialect) or (lambda value: value))
        return lambda value: value and write(value.astimezone(UTC))

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def text(name: str, *, optional: bool = False, key: bool = False) -> Column[str]:
    return Column(name, Text, nullable=optional, primary_key=key)


def time(name: str, *, optional: bool = False) -> Column[datetime]:
    return Column(name, UtcTime, nullable=optional)


def number(name: str, *, optional: bool = False, key: bool = False) -> Column[int]:
    return Column(name, Integer, nullable=optional, primary_key=key, autoincrement=False)


def document(name: str, *, optional: bool = False) -> Column[Any]:
    return Column(name, JSON(none_as_null=True), nullable=optional)


def sparse_index(*columns: str, where: str | None = None, unique: bool = False) -> Index:
    """Leaves out the rows where a column (by default the first) is null, which is most of them."""
    condition = sql(f'"{where or columns[0]}" IS NOT NULL')
    return Index(None, *columns, unique=unique, sqlite_where=condition, postgresql_where=condition)
