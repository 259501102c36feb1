"""Await an approval in your own workflow: python examples/own_workflow.py ada@example.com"""

import asyncio
import os
import sys
import uuid

from temporalio import workflow
from temporalio.client import Client
from temporalio.worker import Worker

from agent_reach.starter.durable import ReachActivity, ask

with workflow.unsafe.imports_passed_through():
    from agent_reach import AsyncClient


@workflow.defn
class Deploy:
    @workflow.run
    async def run(self, address: str) -> str:
        outcome = await ask({"email": address}, "Deploy 2.4 to production?", ttl="2d")
        return "Deploying" if outcome.approved else f"Not deploying: {outcome.state}"


async def main(address: str) -> None:
    temporal = await Client.connect(os.environ.get("REACH_TEMPORAL__ADDRESS", "127.0.0.1:7233"))
    name = f"deploy-{uuid.uuid4()}"
    async with AsyncClient() as reach:
        activities = [ReachActivity(reach).run]
        async with Worker(temporal, task_queue=name, workflows=[Deploy], activities=activities):
            print(await temporal.execute_workflow(Deploy.run, address, id=name, task_queue=name))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
