"""The library's logger and its OpenTelemetry spans. Neither is ever given message text."""

import logging
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from typing import Any

from sessions.errors import SessionsError

logger = logging.getLogger("sessions")

_NO_SPAN = nullcontext()


def span(name: str, session_id: str) -> AbstractContextManager[None]:
    # An application that traces has imported the API, so one that doesn't pays nothing.
    trace: Any = sys.modules.get("opentelemetry.trace")
    if not hasattr(trace, "get_tracer_provider"):  # or another thread is still importing it
        return _NO_SPAN
    provider = trace.get_tracer_provider()
    if type(provider) is trace.ProxyTracerProvider:  # none has been set
        return _NO_SPAN
    return _traced(trace, _tracer(provider), name, session_id)


@lru_cache(1)
def _tracer(provider: Any) -> Any:
    return provider.get_tracer("sessions")


@contextmanager
def _traced(trace: Any, tracer: Any, name: str, session_id: str) -> Iterator[None]:
    """Of an error only the type is recorded, since one from the user's code may quote text."""
    with tracer.start_as_current_span(
        f"sessions.{name}",
        attributes={"gen_ai.conversation.id": session_id.encode(errors="replace").decode()},
        record_exception=False,
        set_status_on_exception=False,
    ) as started:
        try:
            yield
        except Exception as error:
            started.set_attribute("error.type", type(error).__name__)
            started.set_status(trace.StatusCode.ERROR)
            raise


def warn(what: str, error: BaseException | None) -> None:
    """Another library's error may quote the conversation, so only its type is logged."""
    cause = error if isinstance(error, SessionsError) else f"{type(error).__name__}."
    logger.warning("%s: %s", what, cause)
