"""The ways in which a model's reply is no answer. None quotes the reply or the request."""

import re

from sessions.errors import CompressionError
from sessions.models import refusals

_INLINE_REASONING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)|\A.*?^</think>$", re.S | re.M)
_INLINE_CALLS = ("<tool_call>", "<function_calls>", "<|python_tag|>", "[TOOL_CALLS]")


class Overflow(CompressionError):
    def __init__(self, window: int | None = None) -> None:
        super().__init__(window)
        self.window = window  # tokens, where the server let it show

    def __str__(self) -> str:
        return "The request is too long for the model. Use one with a larger context window."


class CutOff(CompressionError):
    def __str__(self) -> str:
        return (
            "The model's reply was cut off at its length limit. Have it reason less, or raise "
            "max_output_tokens."
        )


def empty() -> CompressionError:
    return CompressionError("The model's reply is empty. Try again, or use another model.")


def no_summary() -> CompressionError:
    return CompressionError("The model's reply is no summary. Try a stronger model.")


def too_long(tokens: int, room: int) -> CompressionError:
    return CompressionError(
        f"The model wrote {tokens:,} tokens, far too many: there is room for {room:,}. "
        "Use a model that keeps to a length."
    )


def refused() -> CompressionError:
    return CompressionError("The model refused to answer. Try another model or compressor.")


def called_a_tool() -> CompressionError:
    return CompressionError("The model replied with a tool call, not text. Try another model.")


def stopped(reason: object) -> CompressionError:
    name = reason if isinstance(reason, str) and re.fullmatch(r"\w{1,40}", reason) else "none"
    return CompressionError(
        f"The model did not finish its reply (stop reason: {name}). Try again, or check the server."
    )


def is_overflow(error: Exception) -> bool:
    """Whether an SDK's error says that a shorter request would succeed."""
    if getattr(error, "status_code", None) == 429:  # it alone passes the tokens allowed a minute
        return "request too large" in str(error).lower()
    return refusals.too_long(error) is not None


def is_about_the_request(error: Exception) -> bool:
    """Whether another request might succeed, as it wouldn't after a rate limit or an outage."""
    status = getattr(error, "status_code", None)
    return isinstance(error, CompressionError) or status in (400, 404, 422)


def answer_in(text: str) -> str:
    """A finished reply's answer. Some servers leave reasoning and calls in the text."""
    answer = _INLINE_REASONING.sub("", text, count=1).strip()
    if not answer:
        raise empty()
    if answer.startswith(_INLINE_CALLS):
        raise called_a_tool()
    return answer
