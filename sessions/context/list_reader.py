"""A window over a plain list, which is read from its end and only as far as is asked."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from math import inf
from typing import Any

from sessions.context import glance
from sessions.context.lazy_window import LazyWindow
from sessions.errors import InvalidMessage
from sessions.messages.formats import Format, accept
from sessions.messages.message import Message, now
from sessions.messages.parts import Role, is_empty
from sessions.messages.steps import (
    INSTRUCTIONS,
    StoredStep,
    can_be_prompt,
    follows_reasoning,
    may_continue_hosted,
    settings_of,
    size_of,
    steps_of,
)


class ListReader:
    """Makes windows of a list. Each has what is always kept, and all of the last `turns` turns."""

    def __init__(self, given: list[Any], format: Format, turns: int) -> None:
        self.given, self._format, self._now = given, format, now()
        self._read: dict[int, Message] = {}
        self._first = 0  # the first message after the system prompt
        while self._first < len(given) and (
            can_be_prompt(self._message(self._first)) or self._is_empty(self._first)
        ):
            self._first += 1
        self._prompt = LazyWindow().then(map(self._message, range(self._first))).prompt
        self._start = len(given)  # from here on, every message is in `_tail`
        self._tail: tuple[StoredStep, ...] = ()
        users = list(islice(self._newest("user"), min(turns, len(given)) or 1))
        if turns:
            self._read_from(users[-1] if len(users) == turns else 0)
        self._read_from(len(given) - 1)
        kept = {*users[:1], *self._places_of_settings()}
        kept.update(islice(glance.compactions(given, format.name), 1))
        steps = [self._step_at(at) for at in kept if self._first <= at < self._start]
        self._kept = sorted({step.seq: step for step in steps}.values(), key=lambda step: step.seq)

    def window(self, reach: int) -> LazyWindow:
        """With at least the last `reach` messages read."""
        self._read_from(len(self.given) - reach)
        older = [step for step in self._kept if step.seq <= self._start]
        unread = self._start - self._first - size_of(older)
        steps = (*older, *self._tail)
        size = unread + size_of(steps)
        return LazyWindow(self._prompt, steps, len(older) if unread else 0, unread, size)

    def left_out(self, shown: Iterable[StoredStep]) -> list[Any]:
        """The given messages that are not among these. Empty ones were never in the window."""
        seqs = {message.seq for step in shown for message in step.messages}
        return [
            each
            for at, each in enumerate(self.given)
            if at + 1 not in seqs and (glance.has_content(each) or self._is_in_window(at))
        ]

    def _message(self, at: int) -> Message:
        if at not in self._read:
            try:
                _, payload, role, parts = accept(self.given[at], self._format)
            except InvalidMessage as error:
                raise type(error)(f"messages[{at}]: {error}") from None
            self._read[at] = Message(at + 1, role, self._format.name, parts, payload, self._now, {})
        return self._read[at]

    def _newest(self, role: Role) -> Iterator[int]:
        """The places of that role's messages after the prompt, newest first."""
        names = {name for name, meaning in self._format.roles.items() if meaning == role}
        places = glance.with_role(self.given, names, self._first)
        return (at for at in places if self._is(role, at))

    def _places_of_settings(self) -> Iterator[int]:
        """The places of the newest later system message, and of whatever changes a setting."""
        has_instructions = False
        for at in glance.system_messages(self.given, self._format, self._first):
            sets_more = self._format.settings(glance.fields_of(self.given[at]))
            if (sets_more or not has_instructions) and self._is("system", at):
                has_instructions |= INSTRUCTIONS in settings_of(self._message(at))
                yield at

    def _is(self, role: Role, at: int) -> bool:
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

    def _steps(self, start: int, end: int) -> tuple[StoredStep, ...]:
        return tuple(steps_of(map(self._message, range(start, end))))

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
        before = self._message(at - 1)
        if before.role == "assistant" or self._is_empty(at - 1):
            return False
        return before.role != "tool" or not self._may_be_hosted(at)

    def _may_be_hosted(self, at: int) -> bool:
        """Whether a reply that follows results may go on with a hosted call from before them."""
        if self._format.name == "responses":  # a program may have begun anywhere in the turn
            return self._first_program < at
        return self._format.name == "anthropic" and may_continue_hosted(self._message(at))

    @cached_property
    def _first_program(self) -> float:
        return min(glance.with_type(self.given, {"program"}), default=inf)

    def _step_at(self, at: int) -> StoredStep:
        end = next((n for n in range(at + 1, self._start) if self._begins_step(n)), self._start)
        return [s for s in self._steps(self._step_start(at), end) if s.seq <= at + 1][-1]
