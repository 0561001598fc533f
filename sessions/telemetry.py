"""The library's logger and its OpenTelemetry spans. Neither is ever given message text."""

import logging
import sys
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from typing import Any

logger = logging.getLogger("sessions")

_NO_SPAN = nullcontext()


def span(name: str, session_id: str) -> AbstractContextManager[Any]:
    # An application that traces has imported the API, so one that doesn't pays nothing.
    trace = sys.modules.get("opentelemetry.trace")
    provider = getattr(trace, "_TRACER_PROVIDER", None)
    if provider is None:
        return _NO_SPAN
    started: AbstractContextManager[Any] = _tracer(provider).start_as_current_span(
        f"sessions.{name}",
        attributes={"gen_ai.conversation.id": ascii(session_id)[1:-1]},
        record_exception=False,  # a compressor's own error, chained to ours, may quote text
    )
    return started


@lru_cache(1)
def _tracer(provider: Any) -> Any:
    return provider.get_tracer("sessions")
