"""Workflows that do no work, to measure Temporal's own cost. Each waits for one receipt."""

import asyncio
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

QUEUE = "baselines"
LIMIT = {"start_to_close_timeout": timedelta(seconds=30)}

sends: dict[str, asyncio.Future] = {}


@activity.defn
async def nothing() -> None:
    pass


@activity.defn
async def send() -> None:
    sends.pop(activity.info().workflow_id).set_result(None)


class AwaitsReceipt:
    received = False

    @workflow.signal
    def receipt(self) -> None:
        self.received = True

    async def wait(self):
        await workflow.wait_condition(lambda: self.received, timeout=timedelta(minutes=10))


@workflow.defn
class Textbook(AwaitsReceipt):
    """Five regular activities: validate, select, render, send, record."""

    @workflow.run
    async def run(self) -> None:
        for step in (nothing, nothing, nothing, send):
            await workflow.execute_activity(step, **LIMIT)
        await self.wait()
        await workflow.execute_activity(nothing, **LIMIT)


@workflow.defn
class SameShape(AwaitsReceipt):
    """As `ReachWorkflow` is: started eagerly, with local bookkeeping and a regular send."""

    @workflow.run
    async def run(self) -> None:
        await workflow.execute_local_activity(nothing, **LIMIT)
        await workflow.execute_activity(send, **LIMIT)
        await self.wait()
        await workflow.execute_local_activity(nothing, **LIMIT)


def worker(client):
    """Without the sandbox, as the product runs."""
    return Worker(
        client,
        task_queue=QUEUE,
        workflows=[Textbook, SameShape],
        activities=[nothing, send],
        workflow_runner=UnsandboxedWorkflowRunner(),
    )
