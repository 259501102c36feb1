"""Does what the outbox holds, at least once each, in whichever worker takes it first."""

from collections.abc import Awaitable, Callable
from datetime import datetime

from ..domain.types import now
from ..store import chores
from ..store.chores import Chore
from . import follow_ups
from .background import log_failure
from .hub import Hub
from .inbound import dead_letters, intake

_AT_ONCE = 200
_POLL_SECONDS = 0.5

# Each gives the time to try again, or None when it is over.
_HANDLERS: dict[str, Callable[[Hub, Chore], Awaitable[datetime | None]]] = {
    "callback": follow_ups.call_back,
    "early_report": intake.match_early_report,
    "look_up": follow_ups.look_up,
    "route_dead_letter": dead_letters.route,
    "show_result": follow_ups.show_result,
}


async def do_chores(hub: Hub) -> None:
    """Runs until cancelled."""
    running: set[object] = set()
    with hub.db.changes.watch(chores.TOPIC, other_processes=False) as watch:
        while True:
            async with hub.db.read() as session:
                due = await chores.due(session, _AT_ONCE - len(running))
            if due:
                async with hub.db.write() as tx:
                    taken = await chores.take(tx, due, now() + hub.settings.delivery.lease)
                for chore in taken:
                    running.add(task := hub.background.spawn(_do(hub, chore)))
                    task.add_done_callback(running.discard)
            await watch.wait(_POLL_SECONDS)


async def _do(hub: Hub, chore: Chore) -> None:
    try:
        again_at = await _HANDLERS[chore.kind](hub, chore)
    except Exception as error:
        log_failure(f"a {chore.kind} failed", error, message_id=chore.message_id)
        gap = hub.settings.delivery.retry_gap(chore.tries)
        again_at = now() + gap if gap else None
    async with hub.db.write() as tx:
        await chores.finish(tx, chore, again_at)
