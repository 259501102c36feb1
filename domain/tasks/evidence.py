"""What a tool reported, what a check observed, and how the two sides of a check compare."""

import json
import math
import operator
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from ..types import Json, Model, ShortText, View, as_text
from .checks import Comparison

Verdict = Literal["PASS", "FAIL", "NOT_RUN"]
Count = Annotated[int, Field(ge=0, lt=2**53, strict=True)]

_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}


class NotRun(Exception):
    """A check could not run. The text says why, and is safe to store."""


class Replica(NotRun):
    def __init__(self, sign: str) -> None:
        super().__init__(f"it is a replica ({sign}), which may lag; name the primary")


class Report(Model):
    """What the tool gave. Counts that `tool_return` holds under these names are read from it."""

    tool_return: Json = Field(default=None, description="The tool's raw return, unchanged.")
    affected_rows: Count | None = None
    inserted: Count | None = None
    skipped: Count | None = None
    failed: Count | None = None
    error: ShortText | None = Field(default=None, description="What the tool raised, if it did.")

    @model_validator(mode="after")
    def _take_counts(self) -> Self:
        raw = self.tool_return
        own = raw if isinstance(raw, dict) else {"affected_rows": _count(raw, of_lists=False)}
        for name in ("affected_rows", "inserted", "skipped", "failed"):
            if (count := _count(own.get(name))) is not None:
                if getattr(self, name) not in (None, count):
                    raise ValueError(f"{name} is not the {count} that tool_return holds")
                setattr(self, name, count)
        for count in (_count(own.get("rowcount")), self.inserted):
            self.affected_rows = count if self.affected_rows is None else self.affected_rows
        if not self.error and (self.affected_rows is None or not _has_figures(raw)):
            raise ValueError(
                'a bare "success" is not evidence: give tool_return as the tool gave it, with'
                " affected_rows in it or beside it; or error, if the tool raised"
            )
        return self


class Place(View):
    """Where a check read. For a database, as far as possible in its own words."""

    verify_datasource: str
    kind: str | None = None
    host: str | None = None
    database: str | None = None

    def __str__(self) -> str:
        where = ", ".join(filter(None, [self.host, self.database]))
        return f"{self.verify_datasource} ({where})" if where else self.verify_datasource


class SourceStatus(Place):
    usable: bool | None = Field(description="Null for an HTTP source, which only a check asks.")
    error: str | None = None


class CheckResult(Place):
    check: str
    result: Verdict
    compare: Comparison
    expected: Any = None
    observed: Any = None
    missing: list[Any] = Field(default=[], description="For `includes`: what was not found.")
    error: str | None = Field(default=None, description="Why it could not run.")
    round: int
    checked_at: datetime

    @property
    def finding(self) -> str:
        if self.result == "NOT_RUN":
            return f"{self.check} could not run on {self}: {self.error}"
        sign = "" if self.compare in ("==", "includes") else f"{self.compare} "
        expected, observed = (
            json.dumps(each, ensure_ascii=False) for each in (self.expected, self.observed)
        )
        return f"{self.check} expected {sign}{expected} and observed {observed} on {self}"


def holds(observed: Any, compare: Comparison, expected: Any) -> bool:
    """Nothing compares with null. Raises NotRun if the two are not of a kind."""
    if observed is None:
        return False
    try:
        return _OPERATORS[compare](*_alike(observed, expected))
    except (ValueError, TypeError, ArithmeticError, OSError):
        seen, wanted = plain(observed), plain(expected)
        raise NotRun(f"it gave {seen!r}, which cannot be compared with {wanted!r}") from None


def absent(wanted: Sequence[Any], found: Sequence[Any]) -> list[Any]:
    """By their text, so that the id 17 is the id "17"."""
    there = {str(plain(each)) for each in found}
    return [each for each in map(plain, wanted) if str(each) not in there]


def plain(value: Any) -> Any:
    """A driver's value as a short piece of JSON."""
    if isinstance(value, Decimal | float) and math.isfinite(value):
        return int(value) if value == int(value) else float(value)
    if isinstance(value, date):
        return (_moment(value) if isinstance(value, datetime) else value).isoformat()
    return value if isinstance(value, int | None) else as_text(str(value)[:2000])


def _alike(observed: Any, expected: Any) -> tuple[Any, Any]:
    if isinstance(expected, datetime):
        moment = _moment(observed)
        # A column of whole seconds cannot be told from a start within the same second.
        return moment, expected if moment.microsecond else expected.replace(microsecond=0)
    if isinstance(expected, int | float):
        seen, wanted = (
            Decimal(each if isinstance(each, int) else str(each)) for each in (observed, expected)
        )
        if not seen.is_finite():
            raise ValueError(seen)
        return seen, wanted
    return str(plain(observed)), str(plain(expected))


def _moment(value: Any) -> datetime:
    """From a time, ISO text, or epoch seconds or milliseconds. With no zone it is in UTC."""
    if isinstance(value, int | float | Decimal):
        return datetime.fromtimestamp(float(value) / (1000 if value > 1e11 else 1), UTC)
    moment = value if isinstance(value, datetime) else datetime.fromisoformat(value)
    return moment.replace(tzinfo=moment.tzinfo or UTC)


def _count(value: Any, *, of_lists: bool = True) -> int | None:
    if isinstance(value, list) and of_lists:
        return len(value)
    return value if type(value) is int and 0 <= value < 2**53 else None


def _has_figures(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_has_figures, value.values()))
    return isinstance(value, list) or any(each.isdigit() for each in str(value))
