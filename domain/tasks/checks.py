"""A check as an operator defines it. Agents choose one and give its parameters, never its SQL."""

import re
from collections.abc import Mapping
from datetime import date
from functools import cache
from typing import Annotated, Any, Literal, Self
from uuid import UUID

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, model_validator

from ..types import Model, Moment, Name, ShortText, View

MAX_ITEMS = 10_000
ITEMS = "items"
FROM_THE_TASK = (ITEMS, "expected_count", "started_at", "key", "task_id", "trace_id")
"""Values that every check may use, and that no assertion can set."""

Comparison = Literal["==", "!=", ">", ">=", "<", "<=", "includes"]
Integer = Annotated[int, Field(ge=-(2**63), lt=2**63)]

_TYPES: dict[str, Any] = {
    "string": ShortText,
    "integer": Integer,
    "number": float,
    "boolean": bool,
    "uuid": Annotated[UUID, AfterValidator(str)],
    "date": date,
    "time": Moment,
}
_IN_SQL = re.compile(r"(?<![:\w\\]):(\w+)(?!:)")  # As SQLAlchemy finds them.
IN_PATH = re.compile(r"\{(\w+)\}")
_REFERENCE = re.compile(r":(?P<value>\w+)|count\(:(?P<count>\w+)\)")


def _check_type(name: str) -> str:
    if name.removesuffix("[]") not in _TYPES:
        raise ValueError(f"must be one of {', '.join(_TYPES)}, with [] after it for a list")
    return name


@cache
def reader_of(type_name: str) -> TypeAdapter[Any]:
    kind = _TYPES[type_name.removesuffix("[]")]
    if type_name.endswith("[]"):
        kind = Annotated[
            list[kind],  # type: ignore[valid-type]
            Field(min_length=1, max_length=MAX_ITEMS),
            AfterValidator(lambda values: list(dict.fromkeys(values))),
        ]
    return TypeAdapter(kind, config=ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False))


class Check(Model):
    description: str = ""
    verify_datasource: Name
    sql: str | None = None
    path: Annotated[str, Field(pattern=r"^/")] | None = None
    field: str | None = None
    """Where in a probe's JSON the value is, as `data.count`. Without it: the status."""
    params: dict[str, Annotated[str, AfterValidator(_check_type)]] = {}
    compare: Comparison = "=="
    expect: bool | int | float | str = ":expected_count"
    """A constant, `:name`, or `count(:name)`."""
    allow_tool_return: bool = False

    @model_validator(mode="after")
    def _check_complete(self) -> Self:
        if (self.sql is None) == (self.path is None):
            raise ValueError("give either sql, or the path of an HTTP probe")
        if self.sql is not None and self.field:
            raise ValueError("field goes with path")
        if "expect" not in self.model_fields_set:
            if self.compare == "includes":
                self.expect = f":{ITEMS}"
            elif self.path and not self.field:
                self.expect = 200
        if own := [name for name in self.params if name in FROM_THE_TASK and name != ITEMS]:
            raise ValueError(f"params: {own[0]} comes from the task; leave it out")
        if not self._is_list(ITEMS):
            raise ValueError(f"params: {ITEMS} is a list; put [] after its type")
        if unknown := sorted(self.uses - {*self.params, *FROM_THE_TASK}):
            raise ValueError(f"uses {unknown[0]}, which is not in params; add it with its type")
        value, count = self._reference
        if count and not self._is_list(count):
            raise ValueError(f"expect counts {count}, which is not a list")
        if (self.compare == "includes") != bool(value and self._is_list(value)):
            raise ValueError('compare = "includes" and a list in expect go together')
        return self

    @property
    def uses(self) -> set[str]:
        return {*self.placeholders, *filter(None, self._reference)}

    @property
    def placeholders(self) -> set[str]:
        return {*_IN_SQL.findall(self.sql or ""), *IN_PATH.findall(self.path or "")}

    @property
    def counts(self) -> bool:
        """Whether what it observes is how much of the work is done."""
        value, count = self._reference
        of_a_count = count is not None or value == "expected_count"
        return self.compare == "includes" or (self.compare in ("==", ">=") and of_a_count)

    @property
    def names_items(self) -> bool:
        return self.compare == "includes" and self.expect == f":{ITEMS}"

    def expected(self, values: Mapping[str, Any]) -> Any:
        value, count = self._reference
        return values[value] if value else len(values[count]) if count else self.expect

    @property
    def _reference(self) -> tuple[str | None, str | None]:
        found = _REFERENCE.fullmatch(self.expect) if isinstance(self.expect, str) else None
        return (found["value"], found["count"]) if found else (None, None)

    def _is_list(self, name: str) -> bool:
        return self.params.get(name, "[]" if name == ITEMS else "").endswith("[]")


class CheckOffer(View):
    """What an agent needs to choose a check."""

    check: str
    description: str
    verify_datasource: str
    params: dict[str, str]
    compare: Comparison
    expect: Any
    needs_items: bool
    allow_tool_return: bool

    @classmethod
    def of(cls, name: str, check: Check) -> Self:
        params = {each: kind for each, kind in check.params.items() if each != ITEMS}
        own = {"check": name, "params": params, "needs_items": ITEMS in check.uses}
        return cls.model_validate(check.model_dump() | own)
