import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from sessions.compression.plan import tokens_of
from sessions.compression.topics import asking, lexical
from sessions.compression.window import Plan, Step, Target, Window
from sessions.errors import CompressionError, InvalidArgument
from sessions.limits import check_count
from sessions.messages.message import Message

Detector = (
    Callable[[list[Message]], Sequence[object] | Awaitable[Sequence[object]]] | asking.Askable
)

_MARK = "## Topic: "
_HEADING = re.compile(rf"^{_MARK}(.*)\n", re.MULTILINE)
_EARLIER = "earlier topics"
_LONGEST_NAME = 48  # characters
_LEAST_SECTION = 60  # tokens; with less, more topics share a section
_MOST_CHARACTERS = 2_000  # characters of each message, for telling topics apart
_MOST_TURNS = 200  # of a backlog, the older turns share one section
_FULLEST = 0.85  # of the limit: the window may stay this full to keep the current topic whole


@dataclass
class _Section:
    text: str = ""
    steps: list[Step] = field(default_factory=list)


@dataclass(frozen=True)
class Topics:
    """Keeps the current topic, and one summary for each older one.

    `detector` is a function, sync or async, that gives each of a list of messages a topic's name,
    or an `OpenAICompressor` or `AnthropicCompressor`. The default is offline. The summary has at
    most `max_topics` sections: the oldest topics share one.

    Each section is headed `## Topic: name`, and each that changes costs one call of the compressor.
    A current topic that outgrows the limit has its start summarised too.

    With a function, a turn takes the topic of its first message. A model reads the start of each
    turn, 40 turns to a request. The default compares the words of neighbouring turns, knows no
    synonyms, and would rather split a long topic than miss a change. Those two look only at the
    newest 200 turns.
    """

    detector: Detector | None = None
    max_topics: int = 5
    keep_current: bool = True
    summarize_old: bool = True

    def __post_init__(self) -> None:
        detector = self.detector
        if not (detector is None or callable(detector) or isinstance(detector, asking.Askable)):
            raise InvalidArgument(
                "detector must be a function that gives each of a list of messages a topic's name, "
                "an OpenAICompressor or an AnthropicCompressor."
            )
        check_count("max_topics", self.max_topics, least=1)

    async def plan(self, window: Window, target: Target) -> Plan:
        previous = _sections_of(window.summary or "")
        topic = await self._detect(window, previous)
        going = self._steps_to_drop(window, target, topic)
        if not self.summarize_old:
            return Plan(drop=going)
        if not going:
            return Plan(summary=await window.summarize((), max_tokens=target.summary_tokens))
        room = window.room_for_summary(going, target.summary_tokens)
        sections = {name: _Section(text) for name, text in previous.items()}
        for step in going:  # a topic that returns moves to the end
            section = sections[topic[step]] = sections.pop(topic[step], _Section())
            section.steps.append(step)
        if room < _LEAST_SECTION:
            summary = await window.summarize(going, max_tokens=target.summary_tokens)
        else:
            most = min(self.max_topics, room // _LEAST_SECTION)
            summary = await _write(window, _at_most(most, sections), going, room)
        return Plan(drop=going, summary=summary)

    async def _detect(self, window: Window, previous: dict[str, str]) -> dict[Step, str]:
        """Each step's topic, which is that of its turn."""
        turns = [list(steps) for _, steps in groupby(window.steps, key=lambda step: step.age)]
        known = {name: text for name, text in previous.items() if name != _EARLIER}
        newest = turns[-_MOST_TURNS:]
        names: list[Any] = [_EARLIER] * (len(turns) - len(newest))
        texts = map(_text_of_turn, newest)
        if self.detector is None:
            names += await window.call(lambda: lexical.detect(list(texts), known))
        elif isinstance(self.detector, asking.Askable):
            names += await window.call(asking.ask, self.detector, list(texts), known)
        else:
            messages = [message for step in window.steps for message in step.messages]
            given = await window.call(self.detector, list(messages))
            given = list(given) if isinstance(given, Iterable) and type(given) is not str else []
            if len(given) != len(messages):
                raise CompressionError("The detector must return one topic's name per message.")
            by_seq = {message.seq: name for message, name in zip(messages, given, strict=True)}
            names = [by_seq[turn[0].seq] for turn in turns]
        names = [" ".join(str(name).split())[:_LONGEST_NAME].strip() or "other" for name in names]
        return {step: name for name, turn in zip(names, turns, strict=True) for step in turn}

    def _steps_to_drop(self, window: Window, target: Target, topic: dict[Step, str]) -> list[Step]:
        """The older topics, and the start of the current one if that is too long."""
        current = topic[window.steps[-1]] if self.keep_current and window.steps else None
        free = [step for step in window.steps if not step.protected]
        older = [step for step in free if topic[step] != current]
        order = older + [step for step in free if topic[step] == current]
        room = target.summary_tokens if self.summarize_old else None
        loose = target.limit.scaled(_FULLEST, window) if target.limit else target
        if older and len(window.excess(loose, order, summary_tokens=room)) <= len(older):
            return older
        going = max(older, window.excess(target, order, summary_tokens=room), key=len)
        return sorted(going, key=lambda step: step.seq)


def _text_of_turn(turn: list[Step]) -> str:
    """Tool results are left out: their words tell of the tool, not of the topic."""
    messages = (message for step in turn for message in step.messages if message.role != "tool")
    return "\n".join([message.transcript[:_MOST_CHARACTERS] for message in messages])


def _sections_of(summary: str) -> dict[str, str]:
    """Each section's text by its name. A summary of any other kind is that of earlier topics."""
    untitled, *rest = _HEADING.split(summary)
    previous: dict[str, str] = {}
    for name, text in zip([_EARLIER, *rest[::2]], [untitled, *rest[1::2]], strict=True):
        if text.strip():
            previous[name] = f"{previous.get(name, '')}\n{text}".strip()
    return previous


def _at_most(most: int, sections: dict[str, _Section]) -> dict[str, _Section]:
    if len(sections) <= most:
        return sections
    named = [name for name in sections if name != _EARLIER]
    kept = {name: sections[name] for name in named[len(named) - most + 1 :]}
    others = [section for name, section in sections.items() if name not in kept]
    text = "\n".join([section.text for section in others if section.text])
    return {_EARLIER: _Section(text, [step for each in others for step in each.steps]), **kept}


async def _write(
    window: Window, sections: dict[str, _Section], going: list[Step], room: int
) -> str:
    """Each section gets an equal share, and what the short ones leave goes to the long ones."""
    needs = {
        name: window.count(each.text) + tokens_of(each.steps) for name, each in sections.items()
    }
    room -= sum([window.count(f"\n\n{_MARK}{name}\n") for name in sections])
    written: dict[str, str] = {}
    for name in sorted(sections, key=needs.__getitem__):
        share = max(1, min(needs[name], room // (len(sections) - len(written))))
        text, steps = sections[name].text, sections[name].steps
        if steps or needs[name] > share:
            text = await window.condense(text, steps, max_tokens=share, dropped=going)
        # Nothing in a section may pass for another's heading.
        written[name] = text.strip().replace(_MARK, _MARK.lstrip("# "))
        room -= window.count(written[name])
    return "\n\n".join([f"{_MARK}{name}\n{written[name]}" for name in sections])
