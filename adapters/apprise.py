"""Apprise's long tail of services. Nothing comes back from them."""

import asyncio
import logging
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar

import apprise
import httpx
from pydantic import AfterValidator, Field, SecretStr

from ..domain.capabilities import Capabilities
from ..domain.sending import Outcome, Outgoing
from ..domain.types import Name
from .http import outcome_of
from .protocol import Adapter, AdapterConfig, Claim, Finding, Surroundings

# Only Apprise's debug records say why a send failed. They also hold URLs and bodies, as
# urllib3's do, so they go into the call's result and no further.
logging.getLogger("apprise").setLevel(logging.DEBUG)
logging.getLogger("apprise").propagate = False
logging.getLogger("urllib3").setLevel(logging.ERROR)

_STATUS = re.compile(r"\berror=(\d{3})\.?$")
_NO_CONNECTION = re.compile(r"Caused by (NewConnection|NameResolution|ConnectTimeout)Error")
_MENTION = re.compile(r"(?<![A-Za-z0-9])@(?=everyone|here|all|channel|room)|<(?=[@!]|at\b)", re.I)
_TYPES = {"high": apprise.NotifyType.WARNING, "urgent": apprise.NotifyType.FAILURE}
_CAPABILITIES = Capabilities(
    channel="apprise", subject=True, tested_with="Apprise itself, posting to a local server"
)


def _load(url: SecretStr) -> apprise.NotifyBase:
    service = apprise.Apprise.instantiate(url.get_secret_value())
    if service is None or not service.enabled:
        raise ValueError("Apprise cannot use this URL; check its form and the packages it needs")
    if service.retry or service.optional:
        raise ValueError("remove retry= and optional=: they would repeat a send or hide a failure")
    return service


def _check_url(url: SecretStr) -> SecretStr:
    _load(url)
    return url


class AppriseConfig(AdapterConfig):
    urls: dict[Name, Annotated[SecretStr, AfterValidator(_check_url)]] = Field(min_length=1)
    """By name. They hold secrets and can name any host, so callers give only the name."""


class AppriseAdapter(Adapter):
    Config = AppriseConfig
    modes: ClassVar[Mapping[str, Capabilities]] = {"named URLs; hears nothing": _CAPABILITIES}

    def __init__(self, config: AppriseConfig, surroundings: Surroundings) -> None:
        self.capabilities = _CAPABILITIES
        self._urls = {name.lower(): url for name, url in config.urls.items()}
        self._timeout = surroundings.timeout.total_seconds()

    def check_address(self, address: str) -> str:
        name = address.strip().lower()
        if name not in self._urls:
            raise ValueError("not a name in this provider's `urls` setting; a URL is no address")
        return name

    async def send(self, message: Outgoing, claim: Claim) -> Outcome:
        if message.address not in self._urls:
            return Outcome.rejected("this name is no longer in the `urls` setting", "account")
        # One for each send: a service object is not safe to share between threads.
        service = _load(self._urls[message.address])
        title, body = _unmention(message.subject or ""), _unmention(message.text)
        room = service.body_maxlen - (0 if service.title_maxlen else len(title))
        if service.overflow_mode != apprise.OverflowMode.SPLIT and len(body) > room:
            return Outcome.rejected(f"{service.service_name} takes {room} characters", "content")
        await claim()
        result = await asyncio.to_thread(
            apprise.Apprise(service).notify,
            body,
            title,
            notify_type=_TYPES.get(message.priority, apprise.NotifyType.INFO),
            body_format=apprise.NotifyFormat.TEXT,
            timeout=self._timeout,
            log_level=logging.DEBUG,
        )
        with result:
            if result:
                return Outcome.accepted()
            if len(service) > 1 or service.overflow_mode == apprise.OverflowMode.SPLIT:
                return Outcome.unknown(f"{service.service_name} failed, perhaps only in part")
            warnings = [each.message for each in result.logs() if each.level == "WARNING"]
            errors = [each.message for each in result.logs() if each.message.startswith("Socket")]
        return _explain(str(service.service_name), warnings, errors)

    async def diagnose(self) -> Sequence[Finding]:
        caveat = "Apprise cannot try credentials without sending, and hears nothing back"
        return [
            Finding(f"URL {name}", True, f"well formed for {_load(url).service_name}. {caveat}")
            for name, url in self._urls.items()
        ]


def _unmention(text: str) -> str:
    """Apprise lets mentions through to the chat services; a zero-width space breaks them."""
    return _MENTION.sub("\\g<0>\u200b", text)


def _explain(service: str, warnings: Sequence[str], socket_errors: Sequence[str]) -> Outcome:
    """Apprise gives no cause but in its log, so what is not recognised there stays in doubt."""
    if len(socket_errors) == 1 and _NO_CONNECTION.search(socket_errors[0]):
        return Outcome.retry(f"could not connect to {service}")
    found = _STATUS.search(warnings[0]) if len(warnings) == 1 else None
    if found and int(found[1]) >= 400:
        return outcome_of(httpx.Response(int(found[1])), f"from {service}")
    return Outcome.unknown(f"{service} failed, and Apprise does not say whether it sent")
