"""Starts and wakes tasks' workflows. A failure loses nothing: the sweep tries again from the row."""

import asyncio
from datetime import datetime, timedelta

import structlog
from temporalio.common import SearchAttributeKey, SearchAttributePair, TypedSearchAttributes
from temporalio.exceptions import WorkflowAlreadyStartedError

from ...domain.tasks.life import Life
from ...domain.tasks.views import TASK_WORKFLOW, Task
from ...domain.types import now
from ...runtime import temporal
from ...store import tasks
from ...store.session import Transaction
from ..hub import Hub
from ..runs import RPC_TIMEOUT, TASK_TIMEOUT, TEMPORAL_OUTAGES

log = structlog.get_logger(__name__)

_BATCH = 200
_PATIENCE = timedelta(seconds=15)
"""How long a workflow that was woken has before it is woken again."""


def nudge(hub: Hub, tx: Transaction, life: Life) -> None:
    """Has the workflow look again. Call it before saving: `due_at` backs the signal up."""
    task = life.task
    if life.due_at:
        tx.after_commit(lambda: hub.runs.wake_soon(task.task_id))
    elif task.state_until or life.progress.next_try_at:
        tx.after_commit(lambda: hub.background.spawn(_revive(hub, task, is_new=True)))
    else:
        return
    life.due_at = now()


def attributes(hub: Hub, task: Task) -> dict[str, str]:
    values = {temporal.AGENT.name: task.agent, temporal.STATUS.name: task.state}
    return values if hub.runs.indexed else {}


async def wake_overdue(hub: Hub) -> None:
    cutoff = now() - hub.settings.delivery.sweep_every
    while True:
        async with hub.db.read() as session:
            due = await tasks.due_before(session, cutoff, _BATCH)
        revived = await asyncio.gather(*(_sweep(hub, each, cutoff) for each in due))
        if len(due) < _BATCH or not all(revived):
            return


async def _sweep(hub: Hub, task: Task, cutoff: datetime) -> bool:
    if revived := await _revive(hub, task):
        async with hub.db.write() as tx:
            await tasks.postpone(tx, task.task_id, cutoff, now() + _PATIENCE)
    return revived


async def _revive(hub: Hub, task: Task, *, is_new: bool = False) -> bool:
    """Whether it now has a workflow that will read the row."""
    try:
        if is_new or not await hub.runs.wake(task.task_id):
            await _start(hub, task)
    except WorkflowAlreadyStartedError:
        pass
    except TEMPORAL_OUTAGES as error:
        log.debug("the sweep will wake it", task_id=task.task_id, error=str(error))
        return False
    return True


async def _start(hub: Hub, task: Task) -> None:
    client = await hub.runs.client()
    pairs = [
        SearchAttributePair(SearchAttributeKey.for_keyword(name), value)
        for name, value in attributes(hub, task).items()
    ]
    checks = ", ".join(dict.fromkeys(f"`{each.check}`" for each in task.assertions))[:200]
    await client.start_workflow(
        TASK_WORKFLOW,
        id=task.task_id,
        task_queue=hub.settings.temporal.task_queue,
        task_timeout=TASK_TIMEOUT,
        static_summary=f"Task of {task.agent}: {task.expected_count} expected, checked by {checks}",
        search_attributes=TypedSearchAttributes(pairs),
        request_eager_start=True,
        rpc_timeout=RPC_TIMEOUT,
    )
