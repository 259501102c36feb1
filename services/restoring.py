"""Makes a database that was set back in time safe to run: nothing is sent twice unasked."""

from datetime import datetime

from ..domain import restoring
from ..domain.types import now
from ..store import copying, events, finding, reaches, unfinished
from ..store.session import Transaction
from .hub import Hub
from .recording import locked, record


async def settle(hub: Hub, tx: Transaction, *, resume: bool) -> dict[str, int]:
    """With `resume` everything goes on, at the risk of repeats. Says how much was stopped."""
    moment = now()
    await copying.skip_lost_numbers(tx)
    stopped = {} if resume else {"reaches": await _stop_reaches(hub, tx, moment)}
    await unfinished.make_due(tx, moment)
    events.append(tx, "database.restored", {"stopped": stopped})
    tx.follow_ups.clear()  # Temporal need not be up: the sweeps wake what is due.
    return stopped


async def _stop_reaches(hub: Hub, tx: Transaction, moment: datetime) -> int:
    count = 0
    for message_id in await unfinished.reaches(tx):
        reach = await locked(tx, message_id)
        if reach.carrier_id or not restoring.may_have_sent_more(reach, moment):
            continue
        members = await reaches.load_many(tx, await finding.carried_by(tx, reach.id), lock=True)
        for each in (*members, reach):
            if not each.done:
                restoring.stop(each, moment)
                await record(hub, tx, each, moment)
                count += each.kind != "digest"
    return count
