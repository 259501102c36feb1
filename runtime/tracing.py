"""Optional OpenTelemetry traces. While they are off, nothing of OpenTelemetry is loaded here."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from temporalio.client import Interceptor

from .settings import ConfigError, TracingSettings


@dataclass
class Span:
    """What is known of it by its end. Ids and names only: never an address, a body or a URL."""

    name: str
    attributes: dict[str, str | int] = field(default_factory=dict)
    failed: bool = False


class Tracing:
    """Records nothing."""

    enabled = False
    interceptors: Sequence[Interceptor] = ()

    @contextmanager
    def span(
        self, name: str, *, request_headers: Mapping[str, str] | None = None
    ) -> Iterator[Span]:
        """A call out or, with `request_headers`, a request served, which joins its trace."""
        yield Span(name)

    def close(self) -> None:
        """Blocks until the spans that are left have been exported."""


def open_tracing(settings: TracingSettings) -> Tracing:
    if settings.endpoint is None:
        return Tracing()
    try:
        from .otlp import OtlpTracing
    except ModuleNotFoundError:
        raise ConfigError("tracing.endpoint: install Agent-Reach with its [otel] extra") from None
    return OtlpTracing(settings)
