"""Exact counts from OpenAI's vocabularies."""

import asyncio
import re
from collections.abc import Iterator
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING

from sessions.errors import TokenizerUnavailable
from sessions.limits import check_name, check_seconds
from sessions.threads import in_daemon_thread

if TYPE_CHECKING:
    from tiktoken import Encoding

FALLBACK = "o200k_base"
SLICE = 2**14
# No token of any vocabulary spans one of these places, so a cut there changes no count.
_BOUNDARY = re.compile(r'(?<=\S) |(?<=[^\W_])[\n,"，。]')


class Tiktoken:
    """Counts text as `model` does. A model that tiktoken doesn't know gets `o200k_base`.

    Unless the vocabulary is in `TIKTOKEN_CACHE_DIR`, the first use downloads it, and waits for at
    most `timeout` seconds.
    """

    def __init__(self, model: str = "gpt-5", *, timeout: float = 30) -> None:
        self.model = check_name("model", model)
        self.timeout = check_seconds("timeout", timeout)
        self._encoding: Encoding | None = None
        self._loading: Future[Encoding] | None = None

    def __repr__(self) -> str:
        return f"Tiktoken({self.model!r})"

    async def load(self) -> None:
        """Loads the vocabulary without blocking the event loop. After a failure it tries again."""
        if self._encoding is None:
            try:
                loading = asyncio.wrap_future(self._start_loading())
                self._encoding = await asyncio.wait_for(loading, self.timeout)
            except Exception as error:
                raise self._unavailable(error) from error

    def count(self, text: str) -> int:
        """The number of tokens. Without an earlier `load()`, the first call blocks to load."""
        if self._encoding is None:
            try:
                self._encoding = self._start_loading().result(self.timeout)
            except Exception as error:
                raise self._unavailable(error) from error
        encode = self._encoding.encode_ordinary  # takes "<|endoftext|>" as plain text
        if len(text) <= SLICE:
            return len(encode(text))
        return sum(len(encode(piece)) for piece in _slices(text))

    def _start_loading(self) -> "Future[Encoding]":
        loading = self._loading
        if loading is None or (loading.done() and loading.exception()):
            # tiktoken's download has no timeout, and an executor's thread would hold up the exit.
            self._loading = loading = in_daemon_thread(partial(_load, self.model))
        return loading

    def _unavailable(self, error: Exception) -> TokenizerUnavailable:
        timed_out = isinstance(error, TimeoutError)
        cause = f"still waiting after {self.timeout:g} s" if timed_out else type(error).__name__
        return TokenizerUnavailable(
            f"The vocabulary for {self.model!r} could not be loaded ({cause}). tiktoken downloads "
            "it on first use: allow that, or set TIKTOKEN_CACHE_DIR to a folder that a machine "
            "with network access has filled. Or use Estimate(), which needs no vocabulary."
        )


def _load(model: str) -> "Encoding":
    import tiktoken

    try:
        name = tiktoken.encoding_name_for_model(model)
    except KeyError:
        name = model if model in tiktoken.list_encoding_names() else FALLBACK
    return tiktoken.get_encoding(name)


def _slices(text: str) -> Iterator[str]:
    """Pieces of a bounded size, since tiktoken panics on a very long run of white space."""
    start = 0
    while start < len(text):
        boundary = _BOUNDARY.search(text, start + SLICE, start + 2 * SLICE)
        end = boundary.start() if boundary else start + 2 * SLICE
        yield text[start:end]
        start = end
