"""What is refused before any work starts, and how the two sides of a check compare."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest
from pydantic import ValidationError
from support.shop import batch, counting, task_settings

from agent_reach.domain.errors import Refusal
from agent_reach.domain.tasks.evidence import CheckResult, NotRun, Report, holds
from agent_reach.domain.tasks.plan import plan_of
from agent_reach.domain.tasks.request import TaskRequest
from agent_reach.domain.tasks.settings import TaskSettings
from agent_reach.domain.tasks.summary import alert_for
from agent_reach.domain.tasks.views import Summary, Task
from agent_reach.domain.types import MAX_TEXT_CHARACTERS

START = datetime(2030, 1, 31, 9, 0, 0, 500_000, tzinfo=UTC)


@pytest.mark.parametrize(
    "report",
    [
        {},
        {"tool_return": "success"},
        {"tool_return": True},
        {"tool_return": {"status": "success"}},
        {"affected_rows": 86},
        {"affected_rows": 86, "tool_return": "success"},
        {"affected_rows": 86, "tool_return": {"ok": True}},
        {"affected_rows": 86, "tool_return": {"affected_rows": 61}},
        {"affected_rows": True, "tool_return": "UPDATE 1"},
        {"skipped": 0, "tool_return": {"affected_rows": 61, "skipped": 25}},
        {"tool_return": 86, "summary": "SUCCESS"},
    ],
)
def test_a_report_without_the_tools_own_counts_is_refused(report):
    with pytest.raises(ValidationError):
        Report(**report)


@pytest.mark.parametrize(
    "report",
    [
        {"tool_return": 61},
        {"tool_return": {"rowcount": 61}},
        {"tool_return": {"inserted": 61, "failed": 25}},
        {"tool_return": "UPDATE 61", "affected_rows": 61},
    ],
)
def test_affected_rows_is_read_from_the_return(report):
    read = Report(**report)
    assert (read.affected_rows, read.tool_return) == (61, report["tool_return"])


@pytest.mark.parametrize(
    ("request_", "code"),
    [
        (counting([1, 2]) | {"expected_count": 3}, "count_not_checked"),
        (counting([1, 1]), "count_not_checked"),
        (counting([1]) | {"items": batch([1])["items"]}, "items_not_checked"),
        (counting([1]) | {"counts_from": "tool_return"}, "tool_return_not_permitted"),
        (counting([]), "invalid_params"),
        (counting([2**63]), "invalid_params"),
        (counting([1]) | {"assertions": [{"check": "count"}]}, "invalid_params"),
        (counting([1]) | {"assertions": [{"check": "archived"}]}, "invalid_params"),
        (counting([1]) | {"assertions": [{"check": "mine"}]}, "unknown_check"),
        (
            batch([1]) | {"assertions": [{"check": "archived", "params": {"items": [2]}}]},
            "invalid_params",
        ),
    ],
)
def test_assertions_that_would_not_measure_the_work_are_refused(request_, code):
    settings = TaskSettings(**task_settings("sqlite:///shop.db"))
    with pytest.raises(Refusal) as refused:
        plan_of(TaskRequest(key="k", trace_id="t", **request_), settings)
    assert refused.value.code == code


@pytest.mark.parametrize(
    "changes",
    [
        {"trace_id": None},
        {"assertions": []},
        {"assertions": [{"check": "count", "sql": "SELECT 1"}]},
        {"expected_count": None},
        {"items": batch([1, 2])["items"]},
        {"items": [{"id": 1, "key": "a"}, {"id": "1", "key": "b"}], "expected_count": 2},
    ],
)
def test_a_task_needs_its_evidence_and_takes_no_sql(changes):
    with pytest.raises(ValidationError):
        TaskRequest(**{"key": "k", "trace_id": "t"} | counting([1]) | changes)


@pytest.mark.parametrize(
    ("check", "words"),
    [
        ({"sql": "SELECT :day"}, "uses day"),
        ({"sql": "SELECT 1", "params": {"day": "week"}}, "must be one of"),
        ({"sql": "SELECT 1", "expect": "count(:key)"}, "not a list"),
        ({"sql": "SELECT 1", "expect": ":items"}, "go together"),
        ({"sql": "SELECT 1", "params": {"started_at": "time"}}, "comes from the task"),
        ({"sql": "SELECT 1", "verify_datasource": "other"}, "add tasks.datasources.other"),
        ({"path": "/orders"}, "an HTTP source"),
    ],
)
def test_a_check_that_cannot_work_stops_start_up(check, words):
    checks = {"it": {"verify_datasource": "shop", **check}}
    with pytest.raises(ValidationError, match=words):
        TaskSettings(**task_settings("sqlite:///shop.db", checks=checks))


@pytest.mark.parametrize(
    ("observed", "compare", "expected", "verdict"),
    [
        (Decimal("86.0"), "==", 86, True),
        ("9", "<", 10, True),
        (Decimal("0.1"), "==", 0.1, True),
        (2**53 + 1, "==", 2**53, False),
        (1, "==", True, True),
        (None, "!=", 1, False),
        ("2030-01-31 09:00:00", ">=", START, True),
        ("2030-01-31 09:00:00", ">", START, False),
        ("2030-01-31T09:00:00.4Z", ">=", START, False),
        ("2030-01-31T16:59:00+08:00", ">=", START, False),
        (int(START.timestamp()) + 1, ">", START, True),
        (int(START.timestamp() * 1000) - 1, ">=", START, False),
    ],
)
def test_comparisons(observed, compare, expected, verdict):
    assert holds(observed, compare, expected) is verdict


@pytest.mark.parametrize(("observed", "expected"), [("many", 1), (float("nan"), 1), ("x", START)])
def test_values_of_different_kinds_prove_nothing(observed, expected):
    with pytest.raises(NotRun):
        holds(observed, "!=", expected)


def test_by_default_it_is_checked_for_thirty_minutes_with_back_off():
    settings = TaskSettings()
    assert settings.verify_within.total_seconds() == 1800
    assert [settings.gap_after(n).total_seconds() for n in (1, 2, 3, 99)] == [1, 2, 5, 120]


def test_no_parameter_makes_the_alert_too_long_to_send():
    long = "\x01" * 2000
    result = CheckResult.model_construct(
        check="c", result="FAIL", compare="==", expected=long, observed=long, verify_datasource="s"
    )
    names = dict.fromkeys(("key", "agent", "task_id", "trace_id"), "x")
    task = Task.model_construct(state="failed", results=[result] * 20, **names)
    summary = Summary.model_construct(outcome="FAILED", text="", missing_items=[long] * 50)
    assert len(alert_for(task, summary, 0)[1]) < MAX_TEXT_CHARACTERS
