"""A window over a plain list, which is read from its end and only as far as is asked."""

from typing import Any

from sessions.context.window import Steps
from sessions.errors import InvalidMessage
from sessions.messages.formats import Format, accept
from sessions.messages.message import Message, now
from sessions.messages.parts import COMPACTION, is_blank
from sessions.messages.steps import Step

_SYSTEM = ("system", "developer")


class Listed:
    """Every window reaches back to the start of the last `turns` turns, and at least one."""

    def __init__(self, given: list[Any], format: Format, turns: int) -> None:
        self.given, self._format, self._now = given, format, now()
        self._read: dict[int, Message] = {}
        self._first = 0  # the first message after the system prompt
        while self._first < len(given) and self._is_prompt(self._message(self._first)):
            self._first += 1
        self._reach, turns = len(given), max(turns, 1)
        while turns and self._reach > self._first:
            self._reach -= 1
            message = self._message(self._reach)
            turns -= message.role == "user" and not _is_empty(message)

    def window(self, reach: int) -> Steps:
        """With at least the last `reach` messages read."""
        start = max(self._first, min(self._reach, len(self.given) - reach))
        while not self._begins_step(start):
            start -= 1
        prompt = Steps().then(map(self._message, range(self._first))).prompt
        older = [self._step_at(at) for at in self._kept_before(start)]
        tail = Steps(steps=tuple(older)).then(map(self._message, range(start, len(self.given))))
        kept = sum([len(step.messages) for step in older])
        unread = start - self._first - kept
        size = tail.size + kept + unread
        return Steps(prompt, tail.steps, len(older) if unread else 0, unread, size)

    def _message(self, at: int) -> Message:
        if at not in self._read:
            try:
                _, payload, role, parts = accept(self.given[at], self._format)
            except InvalidMessage as error:
                raise type(error)(f"messages[{at}]: {error}") from None
            self._read[at] = Message(at + 1, role, self._format.name, parts, payload, self._now, {})
        return self._read[at]

    def _is_prompt(self, message: Message) -> bool:
        return message.role == "system" or _is_empty(message)

    def _begins_step(self, at: int) -> bool:
        """Whether it surely does, whatever came before."""
        if at <= self._first or at == len(self.given):
            return True
        message = self._message(at)
        if _is_empty(message) or message.role not in ("user", "assistant"):
            return False
        before = self._message(at - 1)
        return message.role == "user" or (before.role != "assistant" and not _is_empty(before))

    def _kept_before(self, end: int) -> list[int]:
        """Where the newest later system message and the newest compaction are, by a glance."""
        unread = [m if type(m) is dict else _fields(m) for m in self.given[:end]]
        systems = [at for at, each in enumerate(unread) if each.get("role") in _SYSTEM]
        found = [
            at for at in systems[::-1] if at >= self._first and not _is_empty(self._message(at))
        ]
        compactions = []
        if self._format.name in ("responses", "anthropic"):
            compactions = [at for at, each in enumerate(unread) if _compacts(each)]
        return sorted({*found[:1], *compactions[-1:]})

    def _step_at(self, at: int) -> Step:
        window = Steps(steps=(Step([self._message(at)]),))
        while len(window.steps) == 1 and (at := at + 1) < len(self.given):
            window = window.then([self._message(at)])
        return window.steps[0]


def _is_empty(message: Message) -> bool:
    return all(map(is_blank, message.parts))


def _compacts(item: dict[str, Any]) -> bool:
    blocks = item.get("content")
    first = blocks[0] if type(blocks) is list and blocks else item
    return (first.get("type") if type(first) is dict else getattr(first, "type", "")) == COMPACTION


def _fields(message: Any) -> dict[str, Any]:
    return message if isinstance(message, dict) else getattr(message, "__dict__", {})
