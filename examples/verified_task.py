"""An agent reports 86 orders archived. The database has 61. The owner hears the truth.

Run it with `python examples/verified_task.py`. It starts a server, Temporal and a SQLite shop in
a temporary folder. Mail is captured and printed, not sent.
"""

import sqlite3
import tempfile
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from agent_reach.runtime.logging import configure_logging
from agent_reach.runtime.settings import LogSettings
from agent_reach.testing.server import ReachServer

SHOP = """
CREATE TABLE orders (id INTEGER PRIMARY KEY, disputed BOOLEAN, archived BOOLEAN DEFAULT false);
CREATE TRIGGER keep_disputed BEFORE UPDATE ON orders WHEN old.disputed
BEGIN SELECT raise(ABORT, 'a disputed order cannot be archived'); END;
"""
ORDERS = range(1001, 1087)


def operators_settings(database: Path) -> dict:
    """What would stand in reach.toml. The agent never sees or supplies this SQL."""
    archived = {
        "verify_datasource": "shop",
        "sql": "SELECT id FROM orders WHERE archived AND id IN :items",
        "compare": "includes",
    }
    return {
        "tasks": {
            "verify_within": "3s",  # The default gives late writes 30 minutes.
            "datasources": {"shop": {"url": f"sqlite:///{database}"}},
            "checks": {"orders_archived": archived},
        }
    }


def describe(order_ids: list[int]) -> dict:
    """The task that a call of the tool stands for, fixed before the work starts."""
    today = datetime.now(UTC).date()
    return {
        "key": f"archive:{today}",
        "items": [{"id": each, "key": f"archive:{each}:{today}"} for each in order_ids],
        "assertions": [{"check": "orders_archived"}],
        "owner": "owner",
    }


def replay(server: ReachServer, shop: sqlite3.Connection) -> None:
    agent = server.client
    server.person("owner")
    team = server.person("team")
    body = "All {{ task.succeeded }} orders are archived."
    server.admin.templates.put("archived", versions={"default": {"body": body}})

    @agent.tasks.tool(describe)
    def archive_orders(order_ids: list[int]) -> dict:
        for each in order_ids:
            with suppress(sqlite3.Error), shop:  # The bug: a swallowed exception.
                shop.execute("UPDATE orders SET archived = true WHERE id = ?", [each])
        return {"affected_rows": len(order_ids), "skipped": 0, "failed": 0}

    task = archive_orders(list(ORDERS))
    print(f"The tool reports {task.report.affected_rows} archived. The task is {task.state}.")
    good_news = agent.send(user_id="team", template_id="archived", after_task=task.task_id)

    task = agent.tasks.wait(task.task_id)
    for result in agent.tasks.evidence(task.task_id):
        print(f"  round {result.round}, {result.result}: {result.finding}")

    (alert,) = server.wait_for_sent()
    print(f"\nMail to the {alert.user_id}: {alert.subject}\n\n{alert.text}\n")
    good_news = agent.wait(good_news.message_id)
    print(f"The good news for the team is {good_news.status}; they got {len(team.received)} mails.")
    print(f"{task.summary.outcome}: {task.summary.text}")


def main() -> None:
    configure_logging(LogSettings(level="error"))
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder, "shop.db")
        with closing(sqlite3.connect(database)) as shop:
            shop.executescript(SHOP)
            with shop:
                rows = [(each, each in ORDERS[61:]) for each in ORDERS]
                shop.executemany("INSERT INTO orders (id, disputed) VALUES (?, ?)", rows)
            with ReachServer(operators_settings(database)) as server:
                replay(server, shop)


if __name__ == "__main__":
    main()
