"""Exact counts from OpenAI's vocabularies."""

import asyncio
from typing import TYPE_CHECKING

from sessions.errors import TokenizerUnavailable

if TYPE_CHECKING:
    from tiktoken import Encoding

SLICE = 10_000


class Tiktoken:
    """Counts as `model` does. Unknown models are counted with `o200k_base`."""

    def __init__(self, model: str = "gpt-5") -> None:
        self.model = model
        self._encoding: Encoding | None = None

    async def load(self) -> None:
        if self._encoding is None:
            await asyncio.to_thread(self._read)

    def count(self, text: str) -> int:
        encode = (self._encoding or self._read()).encode_ordinary
        return sum(len(encode(text[at : at + SLICE])) for at in range(0, len(text), SLICE))

    def _read(self) -> "Encoding":
        import tiktoken

        try:
            name = tiktoken.encoding_name_for_model(self.model)
        except KeyError:
            name = "o200k_base"
        try:
            self._encoding = tiktoken.get_encoding(name)
        except (OSError, ValueError) as error:
            raise TokenizerUnavailable(f"Cannot load {name}. Set TIKTOKEN_CACHE_DIR.") from error
        return self._encoding
