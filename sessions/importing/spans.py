"""OpenTelemetry's spans and log records, each as its attributes with its trace and its times."""

from collections.abc import Iterator
from typing import Any

from sessions.messages.parts import Json

_NESTINGS = (("resourceSpans", "scopeSpans", "spans"), ("resourceLogs", "scopeLogs", "logRecords"))


def is_otlp(record: Json) -> bool:
    return any(resources in record for resources, _, _ in _NESTINGS)


def spans_in(record: Json) -> Iterator[Json]:
    if not is_otlp(record):
        trace = (record.get("context") or record).get("trace_id") or record.get("traceId")
        times = {"start": record.get("start_time"), "end": record.get("end_time")}
        yield {**record.get("attributes", record), "trace": trace, **times}
        return
    # OTLP leaves out whatever is empty.
    for resources, scopes, spans in _NESTINGS:
        for resource in record.get(resources, ()):
            for scope in resource.get(scopes, ()):
                yield from map(_flattened, scope.get(spans, ()))


def _flattened(span: Json) -> Json:
    """The messages may be on one of the span's events."""
    holders = [*span.get("events", ()), span]
    pairs = [pair for each in holders for pair in each.get("attributes", ())]
    logged = int(span.get("timeUnixNano", 0)) or int(span.get("observedTimeUnixNano", 0))
    times = {key: int(span.get(f"{key}TimeUnixNano") or logged) / 1e9 for key in ("start", "end")}
    attributes = _value({"kvlistValue": {"values": pairs}})
    return {**attributes, "trace": span.get("traceId"), **{k: t or None for k, t in times.items()}}


def _value(typed: Json | None) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not typed:
        return None
    [(kind, value)] = typed.items()
    if kind == "kvlistValue":
        return {each["key"]: _value(each.get("value")) for each in value.get("values", ())}
    if kind == "arrayValue":
        return [_value(each) for each in value.get("values", ())]
    return int(value) if kind == "intValue" else value
