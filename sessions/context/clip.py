"""Shortening long tool results to their head and tail."""

from sessions.context.render import Renderer
from sessions.messages.formats.base import as_words
from sessions.messages.parts import Result
from sessions.messages.steps import StoredStep


def clipped(step: StoredStep, max_tokens: int, renderer: Renderer) -> StoredStep:
    """The step with each result cut to about `max_tokens`; the same step if that saves nothing."""
    if renderer.render(step).tokens <= max_tokens:
        return step
    clips = {}
    for message in step.messages:
        texts = [
            _shortened(result, message.seq, max_tokens, renderer) for result in message.results
        ]
        if any(texts):
            clips[message.seq] = texts
    if not clips:
        return step
    shorter = StoredStep.of(step.messages, clips)
    shorter.clipped_to = max_tokens
    return shorter if renderer.render(shorter).tokens < renderer.render(step).tokens else step


def _shortened(result: Result, seq: int, max_tokens: int, renderer: Renderer) -> str | None:
    tokens = renderer.costs.parts(result.content)
    if tokens <= max_tokens:
        return None
    text = "\n".join(map(as_words, result.content))
    mark = f"\n[… clipped: read_message with seq {seq} has it all …]\n"
    width = min(len(text), max_tokens * 8)
    while True:
        tail = width // 3
        short = text[: width - tail] + mark + text[len(text) - tail :]
        cost = renderer.count(short)
        if cost <= max_tokens or not width:
            return short if cost < tokens else None
        width = min(width * max_tokens // cost, width * 19 // 20)
