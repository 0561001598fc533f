"""Anthropic's cache markers."""

from collections.abc import Iterator
from itertools import accumulate

from sessions.messages.codec import copy
from sessions.messages.parts import (
    Json,
)

_MARKER = "cache_control"
_MOST_MARKERS = 4
_LOOK_BACK = 20  # blocks, up to a marker, at which Anthropic looks for a stored prefix
_UNMARKABLE = ("thinking", "redacted_thinking", "fallback")


def place_markers(request: Json, summary: int | None, quotation: int | None) -> None:
    """Mark the system prompt, and the messages at which the cache is best stored or looked for.

    `summary` and `quotation` are where those are among the messages.
    """
    if "system" in request:
        request["system"] = blocks_of(request["system"])
    marker = {"type": "ephemeral"}
    for block in _marked(request):
        marker = block.pop(_MARKER)  # the newest one's lifetime carries over
    prompt = request.get("system") or request.get("tools", [])
    # A temporary system message can't be marked, and one with only settings has no block.
    messages = [
        m for m in request["messages"] if m.get("content") and m.get("clear_at") in (None, "never")
    ]
    numbered = dict[int | None, Json](enumerate(request["messages"]))
    ends = [
        messages[at] for at in _places(messages, numbered.get(summary), numbered.get(quotation))
    ]
    ends = ends[: _MOST_MARKERS - bool(prompt)]
    for message in ends:
        message["content"] = blocks_of(message["content"])
    for blocks in (prompt, *(message["content"] for message in ends)):
        for block in [b for b in blocks if _can_be_marked(b)][-1:]:
            block[_MARKER] = dict(marker)


def _places(messages: list[Json], summary: Json | None, quotation: Json | None) -> list[int]:
    """The messages to mark, the most valuable first.

    A prefix is stored only at a marker, and is found only from a marker at it or soon after it.
    What precedes a quotation outlasts it, and the summary outlasts steps that give way to one.
    """
    ends = list(accumulate(len(blocks_of(message["content"])) for message in messages))
    stored = [at - 1 for at, each in enumerate(messages) if each is quotation]
    stored = [len(messages) - 1, *stored]
    reply = max((at for at, each in enumerate(messages) if each["role"] == "assistant"), default=0)
    sought = [reply - 1]  # the end of the request before
    turns = [at for at, each in enumerate(messages) if _begins_turn(each)]
    if turns and turns[-1] > reply:  # the last turn's quotation, if it had one, has just left
        sought += [at - 1 for at in turns if at < reply][-1:]
    out_of_reach = [
        at
        for at in sought
        if at >= 0 and not any(0 <= ends[to] - ends[at] < _LOOK_BACK for to in stored)
    ]
    lasting = [at for at, each in enumerate(messages) if each is summary]
    return [at for at in dict.fromkeys([*stored, *out_of_reach, *lasting, reply - 1]) if at >= 0]


def _begins_turn(message: Json) -> bool:
    is_result = blocks_of(message["content"])[0].get("type") == "tool_result"
    return message["role"] == "user" and not is_result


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
