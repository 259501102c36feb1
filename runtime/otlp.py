"""Traces exported by OTLP over HTTP. The global tracer provider is left alone."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ParentBasedTraceIdRatio
from opentelemetry.trace import SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from temporalio.contrib.opentelemetry import TracingInterceptor

from .settings import TracingSettings
from .tracing import Span, Tracing


class OtlpTracing(Tracing):
    enabled = True

    def __init__(self, settings: TracingSettings) -> None:
        self._provider = TracerProvider(
            sampler=ParentBasedTraceIdRatio(settings.sample),
            resource=Resource.create({SERVICE_NAME: settings.service_name}),
        )
        headers = {name: value.get_secret_value() for name, value in settings.headers.items()}
        url = f"{settings.endpoint}".removesuffix("/v1/traces") + "/v1/traces"
        self._provider.add_span_processor(
            BatchSpanProcessor(OTLPSpanExporter(url, headers=headers))
        )
        self._tracer = self._provider.get_tracer("agent_reach")
        self.interceptors = [TracingInterceptor(self._tracer)]

    @contextmanager
    def span(
        self, name: str, *, request_headers: Mapping[str, str] | None = None
    ) -> Iterator[Span]:
        parent, kind, told = None, SpanKind.CLIENT, Span(name)
        if request_headers is not None:
            parent, kind = TraceContextTextMapPropagator().extract(request_headers), SpanKind.SERVER
        # An exception's text can hold an address, so only the fact of it is kept.
        with self._tracer.start_as_current_span(
            name, parent, kind, record_exception=False, set_status_on_exception=False
        ) as span:
            try:
                yield told
            except Exception:
                told.failed = True
                raise
            finally:
                span.update_name(told.name)
                span.set_attributes(told.attributes)
                if told.failed:
                    span.set_status(StatusCode.ERROR)

    def close(self) -> None:
        self._provider.shutdown()
