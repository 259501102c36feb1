"""What a provider can do, as data: the core fits each message to it."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

LengthUnit = Literal["characters", "utf16_units", "utf8_bytes", "sms_segments"]


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    channel: str
    """The provider's channel, unless its settings name another."""
    max_length: int | None = None
    """The longest text, with its subject. Longer goes out as a summary and a link."""
    length_unit: LengthUnit = "characters"
    subject: bool = False
    """Has a place for a subject. Otherwise the subject arrives as the text's first line."""
    html: bool = False
    attachment_bytes: int = 0
    """How much can be attached to one message. The rest is linked."""
    buttons: int = 0
    """How many native answer buttons fit. A question with more options gets a link."""
    structured: bool = False
    """Carries the question and its link as fields, so they are not written into the text."""
    links: bool = True
    """False where a link is of no use, as in a voice call."""
    groups_only: bool = False
    """Every address is a group, and a group is given no answer link."""
    free_text: bool = True
    """False where only templates approved by the provider can be sent."""
    receipts: Literal["none", "immediate", "pushed", "polled"] = "none"
    dedupe_window: timedelta | None = None
    """How long the provider drops a repeat of the same delivery."""
    lookup: bool = False
    """`query_status` can find a message whose send got no reply."""
    replies: bool = False
    """What the person writes back reaches us."""
    tested_with: str = ""
