"""The ways in which a model's reply is no answer. None quotes the reply or the request."""

import re

from sessions.errors import CompressionError

# Servers share no code for this, and word it in many ways.
_TOO_LONG = re.compile(
    r"context[ _](?:length|window|size|limit)|(?:prompt|input|request)[ _](?:is )?too[ _]l"
    r"|too many (?:\w+ )?tokens|token (?:count|limit)|(?:prompt|input) length|reduce the length",
    re.I,
)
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
    status = getattr(error, "status_code", None)
    if status == 429:  # this one request passes the account's tokens per minute
        return "request too large" in str(error).lower()
    return status == 413 or (status in (400, 422, 500) and bool(_TOO_LONG.search(str(error))))


def answer_in(text: str) -> str:
    """A finished reply's answer. Some servers leave reasoning and calls in the text."""
    answer = _INLINE_REASONING.sub("", text, count=1).strip()
    if not answer:
        raise empty()
    if answer.startswith(_INLINE_CALLS):
        raise called_a_tool()
    return answer
