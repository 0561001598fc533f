"""A window over a plain list, which is read from its end and only as far as is asked.

Of the older messages, only those are read that a glance at a key or two can't rule out.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from sessions.context.window import Steps
from sessions.errors import InvalidMessage
from sessions.messages.formats import Format, accept
from sessions.messages.message import Message, now
from sessions.messages.parts import COMPACTION, Opaque, is_empty
from sessions.messages.steps import Step, follows_reasoning

# Keys that only a call or a result has a value for.
_OF_TOOLS = ("tool_calls", "call_id", "tool_use_id", "input", "functionCall", "functionResponse")


class Listed:
    """Every window holds what is always kept, and the whole of the last `turns` turns."""

    def __init__(self, given: list[Any], format: Format, turns: int) -> None:
        self.given, self._format, self._now = given, format, now()
        self._read: dict[int, Message] = {}
        self._first = 0  # the first message after the system prompt
        while self._first < len(given) and (
            self._is("system", self._first) or self._is_empty(self._first)
        ):
            self._first += 1
        self._prompt = Steps().then(map(self._message, range(self._first))).prompt
        self._start = len(given)  # from here on, every message is in `_tail`
        self._tail: tuple[Step, ...] = ()
        user_roles = ("user", "tool", None) if format.name == "gemini" else ("user",)
        users = (at for at in self._with_role(*user_roles) if self._is("user", at))
        newest = [next(users, self._first) for _ in range(min(turns, len(given)) or 1)]
        self._read_from(newest[-1] if turns else len(given) - 1)
        systems = (at for at in self._with_role("system", "developer") if self._is("system", at))
        kept = {next(systems, -1), next(self._compactions(), -1)}
        if given[self._first :] and self._is("user", newest[0]):
            kept.add(newest[0])
        steps = [self._step_at(at) for at in kept if self._first <= at < self._start]
        self._kept = sorted({step.seq: step for step in steps}.values(), key=lambda step: step.seq)

    def window(self, reach: int) -> Steps:
        """With at least the last `reach` messages read."""
        self._read_from(len(self.given) - reach)
        older = [step for step in self._kept if step.seq <= self._start]
        unread = self._start - self._first - sum([len(step.messages) for step in older])
        steps = (*older, *self._tail)
        size = unread + sum([len(step.messages) for step in steps])
        return Steps(self._prompt, steps, len(older) if unread else 0, unread, size)

    def left_out(self, shown: Iterable[Step]) -> list[Any]:
        """The given messages that are not among these. Empty ones were never in the window."""
        seqs = {message.seq for step in shown for message in step.messages}
        return [
            each
            for at, each in enumerate(self.given)
            if at + 1 not in seqs and (_has_content(each) or self._is_in_window(at))
        ]

    def _message(self, at: int) -> Message:
        if at not in self._read:
            try:
                _, payload, role, parts = accept(self.given[at], self._format)
            except InvalidMessage as error:
                raise type(error)(f"messages[{at}]: {error}") from None
            self._read[at] = Message(at + 1, role, self._format.name, parts, payload, self._now, {})
        return self._read[at]

    def _is(self, role: str, at: int) -> bool:
        return self._message(at).role == role and not self._is_empty(at)

    def _is_empty(self, at: int) -> bool:
        return is_empty(self._message(at).parts)

    def _is_in_window(self, at: int) -> bool:
        try:
            return not self._is_empty(at) or (
                at > 0 and follows_reasoning(self._message(at), self._message(at - 1))
            )
        except InvalidMessage:  # it was not needed, so it is only reported as left out
            return True

    def _read_from(self, at: int) -> None:
        if (start := self._step_start(at)) < self._start:
            self._tail = (*self._steps(start, self._start), *self._tail)
            self._start = start

    def _steps(self, start: int, end: int) -> tuple[Step, ...]:
        # What stands first would be taken for a system prompt, were the window empty.
        opening = Step([Message.of_text(0, "-", 0, "message")])
        return Steps(steps=(opening,)).then(map(self._message, range(start, end))).steps[1:]

    def _step_start(self, at: int) -> int:
        """The nearest place, at or before this one, where a step begins whatever came before."""
        while self._first < at < len(self.given) and not self._begins_step(at):
            at -= 1
        return max(at, self._first)

    def _begins_step(self, at: int) -> bool:
        role = self._message(at).role
        if role == "tool" or self._is_empty(at):
            return False
        if role != "assistant" or self._format.name == "openai":
            return True
        return self._message(at - 1).role != "assistant" and not self._is_empty(at - 1)

    def _step_at(self, at: int) -> Step:
        end = next((n for n in range(at + 1, self._start) if self._begins_step(n)), self._start)
        return [s for s in self._steps(self._step_start(at), end) if s.seq <= at + 1][-1]

    def _with_role(self, *roles: str | None) -> Iterator[int]:
        """Newest first, the places of the messages that may have one of these roles."""
        return self._glance(lambda some: [each.get("role") in roles for each in some])

    def _compactions(self) -> Iterator[int]:
        if self._format.name in ("responses", "anthropic"):
            is_item = self._format.name == "responses"
            for at in self._glance(_are_compactions if is_item else _have_compactions):
                parts = self._message(at).parts
                if any(type(part) is Opaque and part.type == COMPACTION for part in parts):
                    yield at

    def _glance(self, test: Callable[[list[Any]], list[bool]]) -> Iterator[int]:
        end = len(self.given)
        while end > self._first:
            start = max(self._first, 4 * end - 3 * len(self.given) - 8)
            some = self.given[start:end]
            try:
                passed = test(some)
            except (AttributeError, TypeError):  # not all are dicts
                passed = test([_fields(each) for each in some])
            if any(passed):
                yield from (start + n for n in range(len(some) - 1, -1, -1) if passed[n])
            end = start


def _are_compactions(items: list[Any]) -> list[bool]:
    return [item.get("type") == COMPACTION for item in items]


def _have_compactions(messages: list[Any]) -> list[bool]:
    """Anthropic puts it first in a reply."""
    return [
        type(blocks := message.get("content")) is list
        and blocks != []
        and (blocks[0] if type(blocks[0]) is dict else _fields(blocks[0])).get("type") == COMPACTION
        for message in messages
    ]


def _has_content(message: Any) -> bool:
    """Whether it plainly does."""
    fields = _fields(message)
    content = fields.get("content") or fields.get("parts")
    if content and type(content) is list:
        fields = _fields(content[-1])
        content = fields.get("text")
    return bool(content.strip()) if type(content) is str else any(map(fields.get, _OF_TOOLS))


def _fields(message: Any) -> dict[str, Any]:
    return message if isinstance(message, dict) else getattr(message, "__dict__", {})
