"""Keeps state rather than history: removes the lines that later ones have outdated."""

import re
from collections.abc import Sequence

from sessions.compression.keyfacts import lines as speakers
from sessions.compression.keyfacts.calls import acts_on_file, only_looks, runs_command
from sessions.compression.keyfacts.lines import Line, Piece, Speech, ToolUse
from sessions.compression.keyfacts.sentences import is_question

_ERROR_TURNS = 3  # after which the replies tell better than a command's error how things stand
_COMPARED = 20  # later commands
_FIELD = re.compile(r"(?:^| )([^\s=]+)=")
_PROGRAM = re.compile(r'"(?:cd \S+ && )?([^|>]*?)(?: 2?[|>].*)?"')


def current(lines: Sequence[Line]) -> list[Line]:
    later = _Later()
    return [line for line in reversed(lines) if not later.outdates(line)][::-1]


class _Later:
    """What came after a line. It is shown the lines newest first."""

    def __init__(self) -> None:
        self._turns, self._has_reply = 0, False
        self._next_order = self._question = ""
        self._calls: set[tuple[str, ...]] = set()
        self._newest: dict[str, ToolUse] = {}  # by subject, of those that succeeded
        self._tried: set[tuple[str, str]] = set()
        self._commands: list[set[str]] = []

    def outdates(self, line: Line) -> bool:
        if isinstance(line, Speech):
            return self._outdates_speech(line)
        return isinstance(line, ToolUse) and self._outdates_use(line)

    def _outdates_speech(self, speech: Speech) -> bool:
        if speech.gives_orders:
            is_repeated, self._next_order = speech.text == self._next_order, speech.text
            self._turns, self._has_reply = self._turns + 1, False
            return is_repeated
        if is_question(last := speech.pieces[-1].text) and last != self._question:
            self._next_order, self._question = "", last  # an earlier "yes" answered something else
        # The closing report of a turn replaces the guesses that were made on the way.
        self._has_reply |= speech.speaker == speakers.ASSISTANT
        return speech.speaker == speakers.MID_TASK and self._has_reply

    def _outdates_use(self, use: ToolUse) -> bool:
        if use.failed:
            return self._outdates_error(use)
        self._tried.add((use.tool, use.subject))
        if runs_command(use):
            self._commands.append(_words_of_command(use))
        # The same change made twice is two changes, but a file or a plan has only one state.
        is_state = use.is_plan or only_looks(use) or acts_on_file(use) or runs_command(use)
        call = use.tool, use.subject, "" if use.is_plan else use.arguments
        if is_state and call in self._calls:
            return True
        self._calls.add(call)
        if not use.subject or runs_command(use):
            return False
        newer = self._newest.get(use.subject)
        if newer and (acts_on_file(use) or _has_same_fields(newer, use)):
            if only_looks(use):
                return True
            if not use.is_plan:
                use.pieces, use.is_partial = [Piece("")], False
        if newer and not only_looks(newer):
            use.pieces[0].needs.append(newer.pieces[0])
        if not (newer and only_looks(use)):
            self._newest[use.subject] = use
        return False

    def _outdates_error(self, use: ToolUse) -> bool:
        """An error stands until the same thing is tried again."""
        if runs_command(use):
            words = _words_of_command(use)
            tried = self._commands[-_COMPARED:]
            was_retried = any(words <= other or other <= words for other in tried)
            self._commands.append(words)
        else:
            was_retried = acts_on_file(use) and use.subject in self._newest
        was_retried |= (use.tool, use.subject) in self._tried
        self._tried.add((use.tool, use.subject))
        is_passing = runs_command(use) or acts_on_file(use)
        return was_retried or (is_passing and self._turns >= _ERROR_TURNS)


def _words_of_command(use: ToolUse) -> set[str]:
    program = _PROGRAM.fullmatch(use.subject)
    return {word for word in (program[1] if program else use.subject).split() if word[0] != "-"}


def _has_same_fields(newer: ToolUse, older: ToolUse) -> bool:
    old, new = (
        {name for p in use.pieces for name in ([p.group] if p.group else _FIELD.findall(p.text))}
        for use in (older, newer)
    )
    return bool(old) and old <= new
