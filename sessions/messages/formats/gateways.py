"""The reasoning that gateways and other servers add to a Chat Completions reply.

LiteLLM has `thinking_blocks`, OpenRouter `reasoning_details`, and most others `reasoning_content`
or `reasoning`. Through Bedrock or Databricks, it is a block of the content. Google's own endpoint
puts a signature in a call's `extra_content`.
"""

from collections.abc import Iterator
from typing import Any

from sessions.messages.formats.base import optional, without
from sessions.messages.parts import Json, Reasoning

_FIELDS = ("reasoning_content", "reasoning", "thinking_blocks", "reasoning_details")
_COPIES = "provider_specific_fields"  # where LiteLLM repeats them
_COPIED = (*_FIELDS, "reasoningContentBlocks")
_SIGNER_KEYS = ("format", "provider_name")  # OpenRouter's and Pydantic AI's
_TEXT_KEYS = ("thinking", "text", "summary", "reasoning")
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def reasoning_of(payload: Json, raw: Json) -> Reasoning | None:
    """The reasoning in a reply's own fields. They repeat each other, so it is counted once."""
    values = [payload.get(key) for key in _FIELDS]
    if isinstance(copies := payload.get(_COPIES), dict):
        values += map(copies.get, _COPIED)
    found = [_read(value, raw) for value in values if value]
    if not found:
        return None
    text = max((each.text for each in found), key=len)
    encrypted = max(each.encrypted for each in found)
    return Reasoning(text, encrypted, raw, any(each.signed for each in found))


def reasoning_block(raw: Json) -> Reasoning:
    return _read(raw, raw)


def without_reasoning(payload: Json) -> Json:
    if isinstance(payload.get(_COPIES), dict):
        payload = {**payload, _COPIES: without(payload[_COPIES], *_COPIED)}
    return without(payload, *_FIELDS)


def signature_of(call: Json) -> str:
    """Gemini's, which holds the thinking that led to the call."""
    found = (optional(each, "thought_signature") for each in _blocks(call.get("extra_content")))
    return next(filter(None, found), "")


def with_signed_call(payload: Json) -> Json:
    """With Google's placeholder on the first call, unless Google or a gateway has signed it."""
    calls = payload.get("tool_calls")
    if not calls or signature_of(calls[0]):
        return payload
    details = _blocks(payload.get("reasoning_details"))
    if calls[0].get(_COPIES) or any(str(d.get("format")).startswith("google") for d in details):
        return payload
    return {**payload, "tool_calls": [{**calls[0], "extra_content": _UNSIGNED}, *calls[1:]]}


def is_signed_thinking(block: object) -> bool:
    """Whether a block, as any SDK, gateway or framework writes it, is thinking that Claude signed.

    That is valid only after the same history. Gemini's and OpenAI's outlive a change.
    """
    blocks = list(_blocks(block))
    kinds = (optional(each, "type") or optional(each, "part_kind") or "" for each in blocks)
    return any("thinking" in kind or "reasoning" in kind for kind in kinds) and _is_signed(blocks)


def _is_signed(blocks: list[Json]) -> bool:
    signers = [name for each in blocks for key in _SIGNER_KEYS if (name := optional(each, key))]
    is_claudes = not signers or any(n.startswith("anthropic") or n == "bedrock" for n in signers)
    return is_claudes and any(map(_secret, blocks))


def _secret(block: Json) -> str | bytes:
    found = block.get("data") or block.get("signature") or block.get("redactedContent")
    return found if isinstance(found, str | bytes) else ""


def _read(value: Any, raw: Json) -> Reasoning:
    if isinstance(value, str):
        return Reasoning(value, raw=raw)
    blocks, texts, encrypted = list(_blocks(value)), [], 0
    for block in blocks:
        texts.append("\n".join(filter(None, (optional(block, key) for key in _TEXT_KEYS))))
        encrypted += 0 if texts[-1] else len(_secret(block))
    return Reasoning("\n".join(filter(None, texts)), encrypted, raw, _is_signed(blocks))


def _blocks(value: Any) -> Iterator[Json]:
    """Every dict in the value, at any depth."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            yield from _blocks(inner)
