"""Start on Temporal, then signal a receipt: python examples/direct_start.py ada@example.com"""

import asyncio
import os
import sys

from temporalio.client import Client

from agent_reach.starter.direct import signal_receipt, start_reach


async def main(address: str) -> None:
    temporal = await Client.connect(os.environ.get("REACH_TEMPORAL__ADDRESS", "127.0.0.1:7233"))
    started = await start_reach(
        temporal,
        to={"email": address},
        text="Your report is ready.",
        until="interacted",
        summary="Weekly report",
        task_queue=os.environ.get("REACH_TEMPORAL__TASK_QUEUE", "reach"),
    )
    await asyncio.to_thread(input, "Press Enter once you have read the mail.\n")
    await signal_receipt(temporal, started.message_id, "interacted")
    ending = await started.result()
    print(ending.status, ending.result)


asyncio.run(main(sys.argv[1]))
