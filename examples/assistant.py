"""One agent for web chat, mail and `reach chat`: python examples/assistant.py"""

import asyncio
import re

from agent_reach import ActionHost, Job

host = ActionHost()


@host.action(rule={"priority": -1}, idempotent=True)  # Takes what no other rule does.
async def assistant(message: Job):
    earlier = [line for line in message.history if line.role == "person"]
    reply = f"You wrote {message.text!r} by {message.channel}."
    if earlier:
        reply += f" Before that, by {earlier[-1].channel}: {earlier[-1].text!r}."
    for word in re.findall(r"\S+\s*", reply):
        yield word  # A language model's stream goes here. An open chat shows it as it comes.
        await asyncio.sleep(0.03)


host.run()
