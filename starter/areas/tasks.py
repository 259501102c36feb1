"""Tasks that are checked against the data, and the decorator by which a tool reports itself."""

import inspect
import secrets
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial, wraps
from typing import Any, Required, TypedDict, Unpack, overload

from pydantic_core import PydanticSerializationError

from ...domain.tasks.checks import CheckOffer
from ...domain.tasks.evidence import CheckResult, SourceStatus
from ...domain.tasks.request import AnomalyKind, Assertion, CountsFrom, Item, Outcome, State
from ...domain.tasks.views import Anomaly, Board, Task
from ...domain.types import Page, as_text
from ..errors import Invalid, ReachError, Unavailable
from ..fields import HOLD_SECONDS, Duration, deadline_in
from ..operations import Area, Args, Mode, finish, iteration, operation
from ..wire import Awaiting, Blocking, at, key_or_new

_REPORT_RETRIES = 20
"""Over a minute: the work is done, and without its report the task would fail."""


class TaskFields(TypedDict, total=False):
    key: Required[str]
    assertions: Required[Sequence[Assertion | Mapping[str, Any]]]
    trace_id: str
    expected_count: int | None
    items: Sequence[Item | Mapping[str, Any]]
    owner: str | None
    deadline: Duration | None
    counts_from: CountsFrom
    draft: bool
    metadata: Mapping[str, Any]


class Counts(TypedDict, total=False):
    affected_rows: int | None
    inserted: int | None
    skipped: int | None
    failed: int | None


class _Period(TypedDict, total=False):
    agent: str | None
    since: datetime | str | None
    until: datetime | str | None


class TaskFilters(_Period, total=False):
    state: State | None
    outcome: Outcome | None
    overdue: bool | None
    owner: str | None
    key: str | None
    trace_id: str | None


class AnomalyFilters(_Period, total=False):
    handled: bool | None
    kind: AnomalyKind | None
    task_id: str | None


class ToolOptions(TypedDict, total=False):
    counts: Callable[[Any], Counts]
    """Reads the counts from a return that has other names for them."""
    wait: Duration | None
    """How long a call waits for the verdict. Default: not at all. None: until there is one."""
    rerun: bool
    """Run even if an earlier run started and never reported. For tools that are safe to repeat."""


class Tasks(Area[Mode]):
    @operation
    async def create(self, **fields: Unpack[TaskFields]) -> Task:
        """A repeat of `key` gives the same task."""
        return await self._create(fields)

    @operation
    async def queue(self, task_id: str) -> Task:
        return await self._post(task_id, "queue")

    @operation
    async def start(self, task_id: str) -> Task:
        return await self._post(task_id, "start")

    @operation
    async def report(
        self,
        task_id: str,
        tool_return: Any = None,
        *,
        error: str | None = None,
        **counts: Unpack[Counts],
    ) -> Task:
        return await self._report(task_id, tool_return=tool_return, error=error, **counts)

    @operation
    async def get(self, task_id: str) -> Task:
        return await self._wire.call(Task, "GET", at("tasks", task_id))

    @operation
    async def wait(self, task_id: str, *, timeout: Duration | None = None) -> Task:
        """The task once it is verified or has ended, or as it stands at `timeout`."""
        deadline = deadline_in(timeout)
        return await self._wait(await self._wire.call(Task, "GET", at("tasks", task_id)), deadline)

    @operation
    async def close(self, task_id: str, *, by: str | None = None, note: str | None = None) -> Task:
        """Needs an operator's key, and a verified task."""
        return await self._post(task_id, "close", {"by": by, "note": note})

    @operation
    async def roll_back(
        self, task_id: str, *, by: str | None = None, note: str | None = None
    ) -> Task:
        """Records that the work was undone or given up. The owner is told."""
        return await self._post(task_id, "rollback", {"by": by, "note": note})

    @iteration
    def list(self, **filters: Unpack[TaskFilters]) -> AsyncGenerator[Task]:
        return self._each(Page[Task], "/v1/tasks", filters)

    @iteration
    def evidence(self, task_id: str) -> AsyncGenerator[CheckResult]:
        return self._each(Page[CheckResult], at("tasks", task_id, "evidence"))

    @iteration
    def checks(self) -> AsyncGenerator[CheckOffer]:
        return self._each(Page[CheckOffer], "/v1/tasks/checks")

    @iteration
    def datasources(self) -> AsyncGenerator[SourceStatus]:
        return self._each(Page[SourceStatus], "/v1/tasks/datasources")

    @operation
    async def board(
        self, *, since: datetime | str | None = None, until: datetime | str | None = None
    ) -> Board:
        period = {"since": since, "until": until}
        return await self._wire.call(Board, "GET", "/v1/tasks/board", params=period)

    @iteration
    def anomalies(self, **filters: Unpack[AnomalyFilters]) -> AsyncGenerator[Anomaly]:
        return self._each(Page[Anomaly], "/v1/tasks/anomalies", filters)

    @operation
    async def handle(
        self, anomaly_id: str, *, by: str | None = None, note: str | None = None
    ) -> Anomaly:
        """Needs an operator's key."""
        path = at("tasks", "anomalies", anomaly_id, "handle")
        return await self._wire.call(Anomaly, "POST", path, {"by": by, "note": note})

    @overload
    def tool(
        self: "Tasks[Blocking]", describe: Callable[..., TaskFields], **options: Unpack[ToolOptions]
    ) -> Callable[[Callable[Args, Any]], Callable[Args, Task]]: ...
    @overload
    def tool(
        self: "Tasks[Awaiting]", describe: Callable[..., TaskFields], **options: Unpack[ToolOptions]
    ) -> Callable[[Callable[Args, Awaitable[Any]]], Callable[Args, Coroutine[Any, Any, Task]]]: ...
    def tool(self, describe: Callable[..., TaskFields], **options: Unpack[ToolOptions]) -> Any:
        """Makes each call of a tool a task, which `describe` defines from the same arguments.

        The tool's return goes to the server, and its caller gets the `Task` instead, so that no
        model relays the counts. A call whose task has already been reported does not run again.
        """
        is_async = isinstance(self._wire, Awaiting)
        deadline_in(options.get("wait", 0))  # A bad duration must not show only after the work.

        def decorate(tool: Callable[..., Any]) -> Any:
            if inspect.iscoroutinefunction(tool) != is_async:
                raise TypeError("an async tool needs AsyncClient, and a plain one Client")
            signature = inspect.signature(tool)

            async def run(*args: Any, **kwargs: Any) -> Task:
                given = signature.bind(*args, **kwargs)
                given.apply_defaults()
                fields = describe(*given.args, **given.kwargs)
                return await self._run(fields, partial(tool, *args, **kwargs), options)

            def block(*args: Any, **kwargs: Any) -> Task:
                return finish(run(*args, **kwargs))

            # Agent frameworks read these to describe the tool to a model.
            wrapper: Any = wraps(tool)(run if is_async else block)
            wrapper.__signature__ = signature.replace(return_annotation=Task)
            wrapper.__annotations__ = {**tool.__annotations__, "return": Task}
            return wrapper

        return decorate

    async def _run(self, fields: TaskFields, work: Callable[[], Any], options: ToolOptions) -> Task:
        task = await self._create({"trace_id": secrets.token_hex(16), **fields})
        if task.state in ("draft", "queued", "running"):
            only_run = None if options.get("rerun") else key_or_new(None)
            await self._post(task.task_id, "start", idempotency_key=only_run)
            task = await self._work_and_report(task.task_id, work, options)
        return await self._wait(task, deadline_in(options.get("wait", 0)))

    async def _work_and_report(
        self, task_id: str, work: Callable[[], Any], options: ToolOptions
    ) -> Task:
        try:
            raw = await work() if isinstance(self._wire, Awaiting) else work()
            counts = options["counts"](raw) if "counts" in options else {}
        except Exception as error:
            await self._report_error(task_id, f"{type(error).__name__}: {error}")
            raise
        try:
            return await self._report(task_id, tool_return=raw, **counts)
        except (Invalid, PydanticSerializationError) as error:
            await self._report_error(task_id, f"its return was refused: {error}")
            raise

    async def _report_error(self, task_id: str, error: str) -> None:
        """Some of the work may be done, so it is checked all the same."""
        with suppress(ReachError):  # The caller needs the first error; the deadline covers this.
            await self._report(task_id, error=as_text(error[:2000]))

    async def _create(self, fields: Mapping[str, Any]) -> Task:
        return await self._wire.call(Task, "POST", "/v1/tasks", fields, repeatable=True)

    async def _report(self, task_id: str, **report: Any) -> Task:
        patient = _REPORT_RETRIES if self._wire.has_been_served and self._wire.retries else 0
        return await self._post(task_id, "report", report, retries=max(self._wire.retries, patient))

    async def _post(self, task_id: str, action: str, body: Any = None, **options: Any) -> Task:
        path = at("tasks", task_id, action)
        return await self._wire.call(Task, "POST", path, body, repeatable=True, **options)

    async def _wait(self, task: Task, deadline: float) -> Task:
        wire, path, failures = self._wire, at("tasks", task.task_id), 0
        while not task.settled and (hold := min(HOLD_SECONDS, deadline - time.monotonic())) > 0:
            try:
                params = {"wait": hold}
                task = await wire.call(Task, "GET", path, None, params, held_for=hold, retries=0)
                failures = 0
            except Unavailable as error:
                await wire.back_off(failures, error.retry_after)
                failures += 1
        return task
