"""Run by alembic, on the connection that `migrate` hands it."""

from typing import Any, Literal

from alembic import context

from agent_reach.store.tables import metadata
from agent_reach.store.tables.base import UtcTime


def render_plain_types(kind: str, item: Any, _: Any) -> str | Literal[False]:
    """A migration must not depend on code that may change."""
    return "sa.DateTime(timezone=True)" if kind == "type" and isinstance(item, UtcTime) else False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_item=render_plain_types,
)
context.run_migrations()
