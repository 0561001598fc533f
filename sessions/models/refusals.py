"""Recognising a provider's refusal of too long a request, in any SDK's exception."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_N = r"(\d[\d,]*)"
_MOST_TEXT = 4_000  # characters of an error that are read; some servers quote the whole request

_TOO_MANY_TOKENS = re.compile(
    "|".join(
        (
            r"context_length_exceeded|exceeds? (the )?context window",  # OpenAI, llama-cpp-python
            r"input tokens exceed the configured limit|string too long.*maximum length \d{7}",
            r"maximum (context|prompt|model|input) (length|limit)",  # also vLLM, Mistral and xAI
            r"(prompt|input) is too long|exceed context limit",  # Anthropic, Bedrock
            r"input token count.* exceeds|exceeds the maximum number of tokens",  # Gemini
            r"exceed_context_size|exceeds the available context size",  # llama.cpp
            r"longer than the model's context length|max_model_len",  # SGLang, vLLM
            r"contextwindowexceeded|contextoverflowerror",  # LiteLLM's and LangChain's classes
            r"reduce the length of the messages|exceeded model token limit",  # Groq, Moonshot
        )
    )
)
_TOO_MANY_BYTES = re.compile(
    r"request_too_large|request (entity|body) too large|payload (too large|size exceeds)"
    r"|request exceeds the maximum (allowed number of bytes|size)"
)
# A smaller request may pass a limit on tokens a minute, but waiting is what that asks for.
_RATE_LIMIT = re.compile(r"rate.?limit|per min")

# Where each server's message gives its figures. The first that matches is taken.
_LIMIT = (
    rf"maximum (?:context|prompt|model|input) (?:length|limit) (?:is |of )?\(?{_N}",
    rf"{_N} maximum\b",
    rf"exceed context limit: [\d,]+ \+ [\d,]+ > {_N}",
    rf"(?:configured limit of|context window of|supports up to|model token limit:) {_N}",
    rf"(?:tokens allowed|context size|context length) \(?{_N}",
    rf"context length is only {_N}",
    rf"n_ctx\W+{_N}",
)
_PROMPT = (
    rf"{_N} (?:in the messages|in your prompt|input tokens|of text input)",
    rf"(?:resulted in|too long:|exceed context limit:|contains|n_prompt_tokens\W+) ?{_N}",
    rf"(?:input token count(?: is)?|requested tokens|request|input|prompt \(length) \(?{_N}",
)
_REPLY = (
    rf"{_N} (?:in the completion|for the completion|in the output|output tokens|\W+max_tokens)",
    rf"exceed context limit: [\d,]+ \+ {_N}",
    rf"tokens' is too large: {_N}",
)


class TooLong(NamedTuple):
    """The figures are in the provider's tokens, and None where the error doesn't give them."""

    in_bytes: bool
    limit: int | None = None  # for the prompt: less the reply, where that counts against it
    prompt: int | None = None


def is_too_long(error: BaseException) -> bool:
    """Whether it is a provider's refusal of too long a request, or was raised from one."""
    return too_long(error) is not None


def too_long(error: BaseException) -> TooLong | None:
    """What the error, or one that it was raised from, says of a request that was too long."""
    for each in _causes(error):
        status = getattr(each, "status_code", None) or getattr(each, "code", None)
        text = _text_of(each)
        if status == 429 or _RATE_LIMIT.search(text):
            return None
        if _TOO_MANY_TOKENS.search(text):
            limit, reply = _figure(_LIMIT, text), _figure(_REPLY, text) or 0
            if limit and reply >= limit:  # the reply alone is too long, so no prompt would do
                return None
            return TooLong(False, limit and limit - reply, _figure(_PROMPT, text))
        if status == 413 or _TOO_MANY_BYTES.search(text):
            return TooLong(True)
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(8):  # a chain may be a loop
        if error is None:
            return
        yield error
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__


def _text_of(error: BaseException) -> str:
    """Several SDKs keep the server's answer as `body`."""
    pieces = (type(error).__name__, str(error), str(getattr(error, "body", "")))
    return " ".join(piece[:_MOST_TEXT] for piece in pieces).lower().replace("\\'", "'")


def _figure(patterns: tuple[str, ...], text: str) -> int | None:
    found = next(filter(None, (re.search(pattern, text) for pattern in patterns)), None)
    return (int(found[1].replace(",", "")) or None) if found else None
