"""Checks the DNS records by which receivers judge a sender: SPF, DKIM and DMARC."""

import asyncio
import re
from base64 import b64decode
from collections.abc import Awaitable

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa
from cryptography.hazmat.primitives.serialization import load_der_public_key
from dns.asyncresolver import Resolver
from dns.exception import DNSException
from dns.resolver import NXDOMAIN, NoAnswer

from ..protocol import Finding
from .config import MailConfig

MAX_SPF_LOOKUPS = 10
MIN_RSA_BITS = 1024

_SPF_TERM = re.compile(
    r"[+?~-]?(?P<name>all|include|a|mx|ptr|exists|ip4|ip6)(?::(?P<target>\S+)|/\S+)?"
    r"|(?P<modifier>[a-z][\w.-]*)=(?P<value>\S*)"
)
_COSTLY = ("include", "redirect", "a", "mx", "ptr", "exists")


class _Fault(Exception):
    """What is wrong with a record, and how to mend it."""


async def check_sender_domain(
    config: MailConfig, resolver: Resolver | None = None
) -> list[Finding]:
    """Judges the records as published. Whether they cover the sending server shows only in mail."""
    try:
        resolver = resolver or Resolver()
    except DNSException as error:
        return [Finding("DNS", False, f"this machine has no usable resolver: {error}")]
    domain, selector = config.sender.domain, config.dkim_selector
    checks = {
        "SPF": _spf(resolver, config.envelope_domain) if config.envelope_domain else None,
        "DKIM": _dkim(resolver, f"{selector}._domainkey.{domain}") if selector else None,
        "DMARC": _dmarc(resolver, domain),
    }
    return list(await asyncio.gather(*map(_finding, checks, checks.values())))


async def _finding(name: str, check: Awaitable[str] | None) -> Finding:
    if check is None:
        setting = "dkim_selector" if name == "DKIM" else "mail_from_domain"
        return Finding(f"{name} (not checked)", True, f"set {setting} to have it checked")
    try:
        return Finding(name, True, await check)
    except _Fault as fault:
        return Finding(name, False, str(fault))
    except DNSException as error:
        return Finding(name, False, f"the look-up failed ({type(error).__name__}); try again")


async def _spf(resolver: Resolver, domain: str) -> str:
    record = await _spf_record(resolver, domain)
    terms = record.lower().split()[1:]
    if "all" in terms or "+all" in terms:
        raise _Fault(f"{domain} lets every server send for it; end its record with ~all or -all")
    lookups = 0
    while terms:
        term = terms.pop()
        parts = _SPF_TERM.fullmatch(term)
        if parts is None:
            raise _Fault(f"{term!r} is no SPF term, which voids the record of {domain}")
        name, target = parts["name"] or parts["modifier"], parts["target"] or parts["value"]
        lookups += name in _COSTLY
        if lookups > MAX_SPF_LOOKUPS:
            raise _Fault(f"{domain} takes more than {MAX_SPF_LOOKUPS} look-ups; drop an include")
        if name in ("include", "redirect") and target and "%" not in target:
            terms += (await _spf_record(resolver, target)).lower().split()[1:]
    return f"{domain}: {record}"


async def _spf_record(resolver: Resolver, domain: str) -> str:
    records = await _records(resolver, domain, r"v=spf1( |$)")
    if not records:
        raise _Fault(f"{domain} has no SPF record; publish the one that your mail service gives")
    return records[0]


async def _dkim(resolver: Resolver, name: str) -> str:
    records = await _records(resolver, name, r"(.*;)?\s*p\s*=")
    if not records:
        raise _Fault(f"{name} has no DKIM key; publish it, or correct dkim_selector")
    tags = _tags(records[0])
    if not tags["p"]:
        raise _Fault(f"the key at {name} has been revoked")
    try:
        if tags.get("k") == "ed25519":
            ed25519.Ed25519PublicKey.from_public_bytes(b64decode(tags["p"]))
            return f"{name}: an Ed25519 key"
        key = load_der_public_key(b64decode(tags["p"]))
    except (ValueError, UnsupportedAlgorithm):
        raise _Fault(f"the key at {name} is damaged; it may have been cut short") from None
    if not isinstance(key, rsa.RSAPublicKey) or key.key_size < MIN_RSA_BITS:
        raise _Fault(f"the key at {name} must be RSA of at least {MIN_RSA_BITS} bits")
    return f"{name}: a {key.key_size}-bit RSA key"


async def _dmarc(resolver: Resolver, domain: str) -> str:
    """A subdomain without a policy of its own has that of the nearest parent."""
    labels = domain.split(".")
    for start in range(max(len(labels) - 1, 1)):
        name = ".".join(["_dmarc", *labels[start:]])
        for record in await _records(resolver, name, r"v\s*=\s*DMARC1\s*(;|$)"):
            if _tags(record).get("p", "").lower() not in ("none", "quarantine", "reject"):
                raise _Fault(f"{name} needs p=none, p=quarantine or p=reject")
            return f"{name}: {record}"
    raise _Fault(f"_dmarc.{domain} has no record; start with v=DMARC1; p=none")


async def _records(resolver: Resolver, name: str, start: str) -> list[str]:
    """The TXT record, if any, that begins with the pattern `start`."""
    try:
        answer = await resolver.resolve(f"{name.rstrip('.')}.", "TXT")
    except (NXDOMAIN, NoAnswer):
        return []
    texts = (b"".join(record.strings).decode(errors="replace") for record in answer)
    records = [text for text in texts if re.match(start, text, re.IGNORECASE)]
    if len(records) > 1:
        raise _Fault(f"{name} has {len(records)} such records, which voids them; keep one")
    return records


def _tags(record: str) -> dict[str, str]:
    pairs = (tag.partition("=") for tag in record.split(";"))
    return {name.strip().lower(): value.strip() for name, _, value in pairs}
