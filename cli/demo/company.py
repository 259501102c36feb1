"""The made-up company around the demo: its people, templates, webhook receiver and database."""

import base64
import secrets
import socket
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response

from ...gateway.serving import serving

CUSTOMERS = ["Bao", "Carmen", "Dev", "Emeka", "Freya", "Goran", "Hana", "Imani", "Jonas", "Kiri"]

TEMPLATES: dict[str, dict[str, Any]] = {
    "order-shipped": {
        "category": "transactional",
        "versions": {
            "email": {
                "subject": "Order {{ order }} is on its way",
                "body": "<h2>On its way</h2>\n<p>Order <b>{{ order }}</b> has been shipped.</p>",
            },
            "default": {"subject": "Order {{ order }}", "body": "Order {{ order }} is on its way."},
        },
    },
    "back-in-stock": {
        "category": "offers",
        "variants": {
            name: {"versions": {"default": {"subject": subject, "body": "The {{ item }} is back."}}}
            for name, subject in {
                "plain": "The {{ item }} is back in stock",
                "eager": "Quick: the {{ item }} is back",
            }.items()
        },
    },
}


@dataclass(frozen=True)
class Company:
    receiver_url: str
    webhook_secret: str
    database: Path

    def settings(self, mail: dict[str, Any]) -> dict[str, Any]:
        hook = {"secret": self.webhook_secret, "reply_url": f"{self.receiver_url}/chat"}
        archived = "SELECT id FROM orders WHERE archived AND id IN :items"
        return {
            "security": {"allow_hosts": ["127.0.0.1"]},
            "console": {"tally_every": "1s"},
            "providers": {
                "mail": mail | {"daily_quota": 5000},
                "mail-new": mail | {"daily_quota": 2000, "ramp_up_rate": "25%"},
                "hook": {"adapter": "webhook", **hook},
            },
            "tasks": {
                "verify_within": "1s",
                "datasources": {"shop": {"url": f"sqlite:///{self.database}"}},
                "checks": {
                    "archived": {
                        "verify_datasource": "shop",
                        "sql": archived,
                        "compare": "includes",
                    }
                },
            },
        }

    def archive(self, orders: range) -> None:
        with closing(sqlite3.connect(self.database)) as shop, shop:
            shop.execute("CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, archived)")
            shop.executemany("INSERT INTO orders VALUES (?, true)", zip(orders))


@asynccontextmanager
async def open_company(folder: Path) -> AsyncIterator[Company]:
    receiver = FastAPI(openapi_url=None)

    @receiver.post("/{service}")
    async def receive(service: str) -> Response:
        if service == "retired":
            return Response(status_code=410)
        return Response(status_code=429 if service == "overloaded" else 200)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with serving(receiver, listener):
            secret = "whsec_" + base64.b64encode(secrets.token_bytes(24)).decode()
            yield Company(
                f"http://127.0.0.1:{listener.getsockname()[1]}", secret, folder / "shop.db"
            )
