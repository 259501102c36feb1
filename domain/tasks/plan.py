"""What is fixed before the work starts: the items, and each assertion with its check."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from pydantic import ValidationError

from ..errors import Forbidden, Invalid
from ..types import View
from .checks import ITEMS, Check, reader_of
from .evidence import plain
from .request import Assertion, Item, TaskRequest
from .settings import TaskSettings


class Fixed(View):
    """Holds a copy of its check, so that a change of settings cannot move the goal."""

    name: str
    check: Check
    params: dict[str, Any]

    def values(self, of_task: Mapping[str, Any]) -> dict[str, Any]:
        given = {**self.params, **of_task}
        for name, kind in self.check.params.items():
            if name in self.check.uses:
                given[name] = _typed(name, kind, given[name])
        return given


class Plan(View):
    fingerprint: str
    assertions: list[Fixed]
    items: list[Item]
    deadline: timedelta
    counting: list[int]
    """The assertions, by position, that count up to `expected_count`."""


def plan_of(request: TaskRequest, settings: TaskSettings) -> Plan:
    """Refuses assertions that could not run, or that would not measure the work described."""
    of_task = {ITEMS: [each.id for each in request.items], "expected_count": request.size}
    assertions: list[Fixed] = []
    sizes: dict[int, int] = {}
    for position, assertion in enumerate(request.assertions):
        field = f"assertions.{position}"
        fixed = _fix(assertion, request, settings, field)
        try:
            values = fixed.values(of_task)
        except Invalid as invalid:
            raise Invalid("invalid_params", invalid.detail, field=field) from None
        if fixed.check.counts:
            expected = fixed.check.expected(values)
            sizes[position] = len(expected) if isinstance(expected, list) else expected
        assertions.append(fixed)

    counting = [position for position, size in sizes.items() if size == request.size]
    if sizes and not counting:
        detail = f"is {request.size}, but the assertions count up to {max(sizes.values())}"
        raise Invalid("count_not_checked", detail, field="expected_count")
    if request.items and not any(each.check.names_items for each in assertions):
        fit = _names([name for name, each in settings.checks.items() if each.names_items])
        detail = f"a batch needs a check that names its missing items; there are: {fit}"
        raise Invalid("items_not_checked", detail, field="assertions")
    return Plan(
        fingerprint=request.fingerprint(),
        assertions=assertions,
        items=request.items,
        deadline=request.deadline or settings.deadline,
        counting=counting,
    )


def missing_items(plan: Plan, position: int, missing: list[Any]) -> list[Item]:
    """The items behind what a check missed, which is in the type that the check gave them."""
    kind = plan.assertions[position].check.params.get(ITEMS)
    ids = [each.id for each in plan.items]
    typed = _typed(ITEMS, kind, ids) if kind else ids
    gone = set(missing)
    return [item for item, id in zip(plan.items, typed, strict=True) if plain(id) in gone]


def _fix(assertion: Assertion, request: TaskRequest, settings: TaskSettings, field: str) -> Fixed:
    name = assertion.check
    if (check := settings.checks.get(name)) is None:
        detail = f"the operator has defined no such check; there are: {_names([*settings.checks])}"
        raise Invalid("unknown_check", detail, field=f"{field}.check")
    takes = [each for each in check.params if each != ITEMS]
    if assertion.params.keys() != set(takes):
        listed = _names([f"{each} ({check.params[each]})" for each in takes])
        raise Invalid("invalid_params", f"{name} takes exactly: {listed}", field=f"{field}.params")
    if ITEMS in check.uses and not request.items:
        raise Invalid("invalid_params", f"{name} checks a batch; give its items", field="items")
    if request.counts_from == "tool_return" and not check.allow_tool_return:
        detail = f"the operator has not set allow_tool_return on the check {name}"
        raise Forbidden("tool_return_not_permitted", detail, field="counts_from")
    return Fixed(name=name, check=check, params=assertion.params)


def _typed(name: str, kind: str, value: Any) -> Any:
    try:
        typed = reader_of(kind).validate_python(value)
    except ValidationError as error:
        faults = [{**fault, "loc": (name, *fault["loc"])} for fault in error.errors()]
        raise Invalid.of_faults(faults) from None
    if name == ITEMS and len(typed) < len(value):
        raise Invalid("invalid_params", f"two ids are the same as {kind}; keep one", field=name)
    return typed


def _names(names: list[str]) -> str:
    return ", ".join(names) or "none"
