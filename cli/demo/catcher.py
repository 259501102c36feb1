"""A real SMTP server on loopback that keeps what it is sent."""

import asyncio
import email
import email.policy
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiosmtpd.smtp import SMTP, Envelope, Session

KEPT = 1000
NO_SUCH_MAILBOX, SLOW_MAILBOX = "left-last-year", "greylisted"


@dataclass(frozen=True)
class Mail:
    to: str
    subject: str
    text: str


class Catcher:
    port: int

    def __init__(self) -> None:
        self.mails: deque[Mail] = deque(maxlen=KEPT)
        self._arrived = asyncio.Condition()
        self._has_deferred = False

    async def mail(self, to: str, subject: str) -> Mail:
        """Waits for it."""

        def found() -> Mail | None:
            return next((m for m in self.mails if (m.to, m.subject) == (to, subject)), None)

        async with self._arrived:
            while (mail := found()) is None:
                await self._arrived.wait()
            return mail

    async def handle_RCPT(
        self, server: SMTP, session: Session, envelope: Envelope, address: str, options: list[str]
    ) -> str:
        mailbox = address.partition("@")[0]
        if mailbox == NO_SUCH_MAILBOX:
            return "550 5.1.1 no such mailbox"
        if mailbox == SLOW_MAILBOX and not self._has_deferred:
            self._has_deferred = True
            return "451 4.7.1 greylisted, try again later"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        parsed = email.message_from_bytes(
            envelope.original_content or b"", policy=email.policy.default
        )
        body = parsed.get_body(("plain",))
        text = body.get_content() if body else ""
        async with self._arrived:
            self.mails += [Mail(to, str(parsed["Subject"]), text) for to in envelope.rcpt_tos]
            self._arrived.notify_all()
        return "250 caught"


@asynccontextmanager
async def catching() -> AsyncIterator[Catcher]:
    catcher, loop = Catcher(), asyncio.get_running_loop()
    server = await loop.create_server(
        lambda: SMTP(catcher, hostname="localhost", enable_SMTPUTF8=True, loop=loop), "127.0.0.1", 0
    )
    catcher.port = server.sockets[0].getsockname()[1]
    try:
        yield catcher
    finally:
        server.close()
