"""Mail through any SMTP server."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from ...domain.capabilities import Capabilities
from ...domain.sending import Outcome, Outgoing
from ..protocol import Adapter, Claim, Finding, Surroundings
from .compose import compose, message_id
from .config import Mailbox, MailConfig, ServerConfig
from .relay import Envelope, NotSent, Relay, say_goodbye

_SENDING = Capabilities(
    channel="email",
    subject=True,
    html=True,
    attachment_bytes=7_000_000,  # In base64, just under Postfix's default limit of 10 MB.
    tested_with="real aiosmtpd and Mailpit servers",
)


class SmtpConfig(MailConfig, ServerConfig):
    username: str | None = None
    password: SecretStr | None = None
    local_hostname: str | None = Field(default=None, pattern=r"^[!-~]+$")
    return_path: str | None = None
    """Where bounces go. `{delivery_id}` in it is filled in."""

    @field_validator("return_path")
    @classmethod
    def _check_return_path(cls, value: str | None) -> str | None:
        return value and Mailbox.parse(value).address

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("username and password go together")
        return self

    @property
    def login(self) -> tuple[str, str] | None:
        if self.username is None or self.password is None:
            return None
        return self.username, self.password.get_secret_value()


class SmtpAdapter(Adapter):
    Config = SmtpConfig
    modes: ClassVar[Mapping[str, Capabilities]] = {"sending only": _SENDING}

    def __init__(self, config: SmtpConfig, surroundings: Surroundings) -> None:
        self.capabilities = _SENDING
        self._config = config
        self._relay = Relay(
            config,
            login=config.login,
            helo=config.local_hostname or config.sender.domain,
            timeout=surroundings.timeout.total_seconds(),
        )

    async def send(self, message: Outgoing, claim: Claim) -> Outcome:
        config = self._config
        return_path = config.return_path or config.sender.address
        envelope = Envelope(
            sender=return_path.replace("{delivery_id}", message.delivery_id),
            recipient=Mailbox.parse(message.address).address,
            content=compose(message, config),
        )
        outcome = await self._relay.send(envelope, claim)
        if outcome.kind == "accepted":
            return Outcome.accepted(message_id(message.delivery_id, config.sender))
        return outcome

    async def diagnose(self) -> Sequence[Finding]:
        try:
            await say_goodbye(await self._relay.connect())
        except NotSent as failure:
            return [Finding("SMTP server", False, str(failure))]
        return [Finding("SMTP server", True, "logged in" if self._config.login else "connected")]

    async def close(self) -> None:
        await self._relay.close()
