"""A draft's text as it is stored: lines of JSON, which hold any character in any encoding."""

import json
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from sessions.encryption.data_key import DataKey


class Lines(NamedTuple):
    """With a key, each line is sealed by itself, and bound to its `start` in the stored text."""

    session: int
    draft: int
    key: "DataKey | None"

    def of(self, text: str, start: int) -> str:
        line = json.dumps(text)
        return (self.key.seal_text(line, self._place(start)) if self.key else line) + "\n"

    def text_of(self, lines: str, start: int = 0) -> str:
        pieces = []
        for line in lines.splitlines():
            opened = self.key.open_text(line, self._place(start)) if self.key else line
            pieces.append(json.loads(opened))
            start += len(line) + 1
        return "".join(pieces)

    def _place(self, start: int) -> str:
        return f"draft {self.session} {self.draft} {start}"
