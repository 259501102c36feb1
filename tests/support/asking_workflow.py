"""A user's workflow file, which Temporal's sandbox loads again for each run."""

from pydantic import BaseModel
from temporalio import workflow

from agent_reach.starter.durable import ask


class Budget(BaseModel):
    euros: int


@workflow.defn
class Plan:
    @workflow.run
    async def run(self, user_id: str) -> int:
        outcome = await ask(user_id, "What budget?", expect=Budget)
        return outcome.value.euros
