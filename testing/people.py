"""People who do as the test says."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

from ..domain.types import parse_duration
from ..starter.fields import Duration
from .channels import Captured


@dataclass(frozen=True)
class Reaction:
    kind: Literal["answer", "ignore", "bounce"]
    value: Any = None
    comment: str | None = None
    seconds: float = 0


@dataclass
class Person:
    """Ignores everything until told otherwise. `on` limits a reaction to one channel."""

    user_id: str
    addresses: dict[str, str]
    received: list[Captured] = field(default_factory=list)
    _script: dict[str | None, Reaction] = field(default_factory=dict, repr=False)

    def answers(
        self, value: Any, *, comment: str | None = None, on: str | None = None, after: Duration = 0
    ) -> Self:
        """`value` may be a function, which is given each `Captured` question."""
        seconds = parse_duration(after).total_seconds()
        return self._will(Reaction("answer", value, comment, seconds), on)

    def approves(
        self, *, comment: str | None = None, on: str | None = None, after: Duration = 0
    ) -> Self:
        return self.answers(True, comment=comment, on=on, after=after)

    def refuses(
        self, *, comment: str | None = None, on: str | None = None, after: Duration = 0
    ) -> Self:
        return self.answers(False, comment=comment, on=on, after=after)

    def ignores(self, *, on: str | None = None) -> Self:
        """It is delivered, and nothing more happens."""
        return self._will(Reaction("ignore"), on)

    def bounces(self, *, on: str | None = None) -> Self:
        """The provider rejects the address."""
        return self._will(Reaction("bounce"), on)

    def reaction_on(self, channel: str) -> Reaction:
        return self._script.get(channel) or self._script.get(None) or Reaction("ignore")

    def _will(self, reaction: Reaction, channel: str | None) -> Self:
        if channel not in (None, "inbox", *self.addresses):
            raise ValueError(f"{self.user_id} is not on {channel}; add it to their channels")
        self._script[channel] = reaction
        return self
