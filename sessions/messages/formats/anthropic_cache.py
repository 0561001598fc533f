"""Anthropic's cache markers."""

from collections.abc import Iterator

from sessions.messages.codec import copy
from sessions.messages.parts import (
    Json,
)

_MARKER = "cache_control"
_MOST_MARKERS = 4
_UNMARKABLE = ("thinking", "redacted_thinking", "fallback")


def place_markers(request: Json) -> None:
    """Mark the system prompt, the end of the previous request, and the end of this one."""
    messages, tools = request["messages"], request.get("tools", [])
    if "system" in request:
        request["system"] = blocks_of(request["system"])
    marker = {"type": "ephemeral"}
    for block in _marked(request):
        marker = block.pop(_MARKER)  # the newest one's lifetime carries over
    # A temporary system message can't be marked, and one with only settings has no block.
    messages = [m for m in messages if m.get("content") and m.get("clear_at") in (None, "never")]
    replies = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
    ends = [*(messages[at - 1] for at in replies[-1:] if at), *messages[-1:]]
    for message in ends:
        message["content"] = blocks_of(message["content"])
    for blocks in (request.get("system") or tools, *(message["content"] for message in ends)):
        for block in [b for b in blocks if _can_be_marked(b)][-1:]:
            block[_MARKER] = dict(marker)


def within_marker_limit(request: Json) -> Json:
    if len(_marked(request)) > _MOST_MARKERS:  # as when each turn was appended with its own
        request = copy(request)
        marked = _marked(request)
        fixed = min(len(marked) - len(_marked({"messages": request["messages"]})), 2)
        for block in marked[fixed : fixed - _MOST_MARKERS]:
            del block[_MARKER]
    return request


def _marked(request: Json) -> list[Json]:
    """The tools and blocks that have a cache marker, in the order of the prompt."""
    system = blocks_of(request.get("system", []))
    blocks = (*request.get("tools", ()), *system, *_all_blocks(request["messages"]))
    return [block for block in blocks if isinstance(block.get(_MARKER), dict)]


def _can_be_marked(block: Json) -> bool:
    return block.get("type") not in _UNMARKABLE and not block.get("defer_loading")


def blocks_of(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _all_blocks(holders: list[Json]) -> Iterator[Json]:
    for holder in holders:
        if type(content := holder.get("content")) is list:
            for block in content:
                if isinstance(block, dict):
                    yield block
                    yield from _all_blocks([block])
