"""A shop's database for tasks to be checked against, on SQLite, PostgreSQL or MySQL."""

import asyncio

from sqlalchemy import NullPool, text
from sqlalchemy.ext.asyncio import create_async_engine
from support.stack import unique

_SCHEMA = [
    "CREATE TABLE orders (id INTEGER PRIMARY KEY, archived BOOLEAN NOT NULL, note VARCHAR(200))",
    "CREATE TABLE job_log (job VARCHAR(50), at TIMESTAMP DEFAULT CURRENT_TIMESTAMP)",
]


class Shop:
    def __init__(self, url):
        self.url = url
        self._next_id = 1
        self.sql(*_SCHEMA)

    def sql(self, *statements):
        """Commits them, and gives what the last one selected, or how many rows it changed."""

        async def run():
            engine = create_async_engine(self.url, poolclass=NullPool)
            async with engine.begin() as connection:
                for each in statements:
                    result = await connection.execute(text(each))
                return result.scalars().all() if result.returns_rows else result.rowcount

        return asyncio.run(run())

    def orders(self, count):
        """The ids of new orders, none archived."""
        ids = list(range(self._next_id, self._next_id + count))
        self._next_id += count
        self.sql("INSERT INTO orders VALUES " + ", ".join(f"({id}, false, 'plain')" for id in ids))
        return ids

    def archive(self, ids):
        return self.sql(f"UPDATE orders SET archived = true WHERE id IN ({str(ids)[1:-1]})")


def checks_on(source):
    archived = "FROM orders WHERE archived AND id IN"
    checks = {
        "archived": {"sql": f"SELECT id {archived} :items", "compare": "includes"},
        "count": {
            "sql": f"SELECT count(*) {archived} (:ids)",
            "params": {"ids": "integer[]"},
            "expect": "count(:ids)",
        },
        "noted": {
            "sql": "SELECT count(*) FROM orders WHERE note = :note OR note IN :notes",
            "params": {"note": "string", "notes": "string[]"},
        },
        "logged": {
            "sql": "SELECT max(at) FROM job_log WHERE job = :job",
            "params": {"job": "string"},
            "compare": ">=",
            "expect": ":started_at",
            "allow_tool_return": True,
        },
    }
    return {name: {"verify_datasource": source, **check} for name, check in checks.items()}


def task_settings(url, **changes):
    return {
        "verify_within": "1s",
        "recheck_after": ["300ms"],
        "datasources": {"shop": {"url": url}},
        "checks": checks_on("shop"),
        **changes,
    }


def counting(ids):
    return {"expected_count": len(ids), "assertions": [{"check": "count", "params": {"ids": ids}}]}


def batch(ids):
    items = [{"id": id, "key": f"archive:{id}:2030-01-31"} for id in ids]
    return {"items": items, "assertions": [{"check": "archived"}]}


class Tasks:
    """The task routes under one key, with an owner of their own."""

    def __init__(self, stack, api=None):
        self.stack, self.api = stack, api or stack.agent()
        self.owner = stack.user()["user_id"]

    def body(self, **request):
        return {"key": unique("job:"), "trace_id": unique("t"), "owner": self.owner, **request}

    def create(self, **request):
        return self.api.ok("POST", "/v1/tasks", self.body(**request))["task_id"]

    def start(self, **request):
        task_id = self.create(**request)
        self.api.ok("POST", f"/v1/tasks/{task_id}/start")
        return task_id

    def report(self, task_id, affected_rows, **counts):
        raw = {"affected_rows": affected_rows, **counts}
        return self.api.ok("POST", f"/v1/tasks/{task_id}/report", {"tool_return": raw})

    def get(self, task_id):
        return self.api.ok("GET", f"/v1/tasks/{task_id}")

    def settled(self, task_id):
        task = self.api.ok("GET", f"/v1/tasks/{task_id}?wait=45")
        assert task["summary"], task
        return task

    def anomalies(self, task_id):
        found = self.api.ok("GET", f"/v1/tasks/anomalies?task_id={task_id}")["data"]
        return {each["kind"]: each for each in found}

    def alerts(self):
        return self.stack.ok("GET", f"/v1/messages?agent=reach&user_id={self.owner}")["data"]
