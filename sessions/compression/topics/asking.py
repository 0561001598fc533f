"""Has a model name the topics."""

import re
from collections.abc import Iterable, Sequence
from typing import Protocol, runtime_checkable

from sessions.errors import CompressionError

_INSTRUCTIONS = (
    "The material lists the turns of a conversation by number. Say where its topics begin. Answer "
    "with one line for turn 1 and one for each turn where the topic changes, each like "
    "`7: hotel booking`, and nothing else. A topic's name has at most four words, in the "
    "conversation's language. When a topic returns, or is one of the earlier topics listed, use "
    "exactly the same name."
)
_BATCH = 40  # turns to a request
_SHOWN = 300  # characters of each
_LISTED = 12  # earlier topics
_TOKENS_A_LINE = 12
_LINE = re.compile(r"^[^\w\n]*+(?:turn )?(\d{1,4})[ *]*+[:：.)][ *]*+(\S.*)", re.I | re.M)


@runtime_checkable
class Askable(Protocol):
    """A model compressor, as far as naming topics needs one."""

    async def ask(self, instructions: str, material: str, *, max_tokens: int) -> str: ...


async def ask(model: Askable, turns: Sequence[str], known: Iterable[str]) -> list[str]:
    """A topic's name for each turn."""
    names: list[str] = []
    for start in range(0, len(turns), _BATCH):
        batch = turns[start : start + _BATCH]
        earlier = list(dict.fromkeys([*known, *names]))[-_LISTED:]
        lines = [f"Earlier topics: {'; '.join(earlier)}"] if earlier else []
        lines += [f"{at}: {' '.join(turn[:_SHOWN].split())}" for at, turn in enumerate(batch, 1)]
        size = _TOKENS_A_LINE * (len(batch) + 1)
        answer = await model.ask(_INSTRUCTIONS, "\n".join(lines), max_tokens=size)
        begins = {int(at): name.strip(" `*.\r") for at, name in _LINE.findall(answer)}
        if not (turns_named := begins.keys() & range(1, len(batch) + 1)):
            raise CompressionError("The detector's model named no topic. Try a stronger model.")
        name = names[-1] if names else begins[min(turns_named)]
        for at in range(1, len(batch) + 1):
            name = begins.get(at, name)
            names.append(name)
    return names
