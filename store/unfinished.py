"""Whatever a workflow still has to see to, of any kind."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import select, update

from .session import Session, Transaction
from .tables.inbound import inbound
from .tables.reaches import messages


async def reaches(session: Session) -> Sequence[str]:
    return await session.column(select(messages.c.id).where(messages.c.done_at.is_(None)))


async def make_due(tx: Transaction, moment: datetime) -> None:
    """The sweeps then wake each one's workflow, or start one."""
    for table in (messages, inbound):
        await tx.execute(update(table).where(table.c.due_at > moment).values(due_at=moment))
