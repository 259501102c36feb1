"""What a mail server's refusal means, whether it comes as a reply or later in a bounce."""

import re
from typing import Literal

from ...domain.sending import Fault, Outcome
from ...domain.types import as_text

Stage = Literal["connection", "sender", "recipient", "message"]

_STATUS = re.compile(r"(?<![\d.])[45]\.\d{1,3}\.\d{1,3}(?!\.?\d)")
# RFC 3463 and 7505: no such mailbox, no such domain, bad syntax, moved, null MX, disabled.
_DEAD = {"5.1.1", "5.1.2", "5.1.3", "5.1.6", "5.1.10", "5.2.1"}
_VAGUE = {None, "5.0.0", "5.1.0", "5.5.0"}
_NOT_THE_ADDRESS = re.compile(
    r"\b(relay|authenticat|sender|spam|block|blacklist|policy|quota|full\b|rate\b)", re.IGNORECASE
)
# Gmail gives 5.2.1 to a mailbox that is receiving too fast, as well as to a disabled one.
_TOO_FAST = re.compile(r"\brate\b", re.IGNORECASE)


def enhanced_status(text: str) -> str | None:
    found = _STATUS.search(text)
    return found[0] if found else None


def is_dead_address(status: str | None, text: str = "") -> bool:
    return status in _DEAD and not _TOO_FAST.search(text)


def refusal(stage: Stage, code: int, text: str) -> Outcome:
    """The outcome of any reply but the expected one, when the mail is known not to be taken."""
    detail = as_text(f"the server refused the {stage}: {code} {' '.join(text.split())}")[:500]
    status = enhanced_status(text)
    # RFC 5321 has a 552 to RCPT read as a 452, and a full mailbox may be emptied.
    mailbox_full = status == "5.2.2" or (
        stage == "recipient" and code == 552 and status not in ("5.2.3", "5.3.4")
    )
    if mailbox_full or not 500 <= code <= 599:
        theirs = mailbox_full or (stage == "recipient" and code != 421)
        return Outcome.retry(detail, fault="address" if theirs else None)
    return Outcome.rejected(detail, _fault(stage, code, status, text))


def _fault(stage: Stage, code: int, status: str | None, text: str) -> Fault:
    if stage == "connection" or code in (530, 534, 535, 538):
        return "account"
    if code == 552 or status in ("5.2.3", "5.3.4", "5.6.7"):
        return "content"
    if stage == "sender":
        return "account"
    if is_dead_address(status, text):
        return "address"
    if stage == "message" or status == "5.2.1":
        return "content"
    # A relay reports its own policy at RCPT too, and that must not condemn the address.
    unexplained = status in _VAGUE and not _NOT_THE_ADDRESS.search(text)
    return "address" if unexplained and code in (501, 550, 551, 553, 556) else "account"
