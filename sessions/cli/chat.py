"""`chat`: a conversation with a model, kept in a session."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from importlib import import_module
from typing import NamedTuple
from uuid import uuid4

import typer

from sessions import (
    AnthropicCompressor,
    Checkpoint,
    Compression,
    Context,
    KeyFacts,
    OpenAICompressor,
    Session,
    SessionsError,
)
from sessions.cli import output, showing
from sessions.cli.changing import print_checkpoint
from sessions.cli.options import Provider, point
from sessions.cli.output import say
from sessions.cli.place import Place
from sessions.cli.streaming import StreamedModel
from sessions.cli.text import explained, one_line
from sessions.cli.tree import saving
from sessions.wording import counted, inert

_HELP = {
    "/context": "the size of what the model sees",
    "/compact [instructions]": "compress now",
    "/rewind [point]": "take back the last turn, or go to a seq or label",
    "/retry": "ask for the last reply again",
    "/fork [id]": "go on in a copy of this session",
    "/search words": "find old messages",
    "/exit": "leave; so does Ctrl-D",
}
_RECAP = 4  # messages shown on resuming


class Settings(NamedTuple):
    model: str
    provider: Provider | None
    base_url: str | None
    key_variable: str | None
    system: str | None
    budget: int
    reserve: int
    model_summaries: bool


def chat(place: Place, id: str | None, settings: Settings) -> None:
    """Input is read outside the event loop, so Ctrl-C stops a reply or clears the line."""
    provider = settings.provider or (
        "anthropic" if settings.model.startswith("claude") else "openai"
    )
    model = StreamedModel(provider, settings.model, settings.base_url, settings.key_variable)
    if is_typed := sys.stdin.isatty():
        with suppress(ImportError):  # Windows has its own line editing
            # So that a paste of several lines is one message.
            import_module("readline").parse_and_bind("set enable-bracketed-paste on")
    with asyncio.Runner() as runner:
        held = AsyncExitStack()
        try:
            talk = runner.run(_opened(held, place, id or uuid4().hex[:8], model, settings))
            while True:
                try:
                    line = input("> " if is_typed else "")
                    if line.strip() in ("/exit", "/quit"):
                        break
                    runner.run(talk.take(line))
                except EOFError:
                    break
                except KeyboardInterrupt:
                    say()
                except SessionsError as error:
                    if not is_typed:
                        raise
                    typer.secho(explained(error), fg="red", err=True)
            say(("\nTo resume, give the id ", "dim"), one_line(talk.session.id))
        finally:
            runner.run(held.aclose())


async def _opened(
    held: AsyncExitStack, place: Place, id: str, model: StreamedModel, settings: Settings
) -> "_Talk":
    await held.enter_async_context(model.client)
    store = await held.enter_async_context(place.store(create=True))
    compressor = OpenAICompressor if model.provider == "openai" else AnthropicCompressor
    compression = Compression(
        max_tokens=settings.budget,  # in place of the limit on messages; prepare() acts before it
        compressor=compressor(model.client, model.name) if settings.model_summaries else KeyFacts(),
    )
    session = await store.session(id, create=True, format=model.provider, compression=compression)
    talk = _Talk(session, model, settings)
    await talk.context()  # refuses a budget that can't work, before anything is said
    say((one_line(id), "bold"), (f" with {one_line(model.name)}. /help lists the commands.", "dim"))
    if recent := await session.history(limit=_RECAP):
        showing.print_messages(recent)
    elif settings.system:
        await session.append({"role": "system", "content": settings.system})
    return talk


class _Talk:
    def __init__(self, session: Session, model: StreamedModel, settings: Settings) -> None:
        self.session, self._model, self._settings = session, model, settings
        self._commands: dict[str, Callable[[str], Awaitable[None]]] = {
            "/context": self._size,
            "/compact": self._compact,
            "/rewind": self._rewind,
            "/retry": self._retry,
            "/fork": self._fork,
            "/search": self._search,
            "/help": self._help,
        }

    async def take(self, line: str) -> None:
        word, _, rest = line.strip().partition(" ")
        if word in self._commands:
            await self._commands[word](rest.strip())
        elif word.startswith("/") and word[1:].isalpha():  # a path is a message
            raise SessionsError(f"There is no command {word}. /help lists them.")
        elif word:
            await self.session.append({"role": "user", "content": line})
            await self._answer()

    async def context(self, *, prepared: bool = False, at: int | None = None) -> Context:
        make, settings = self.session.prepare if prepared else self.session.context, self._settings
        return await make(
            at=at,
            model=self._model.name,
            budget=settings.budget,
            reserve_for_output=settings.reserve,
            system_prompt=settings.system,
        )

    async def _answer(self, again: int | None = None) -> None:
        """`again` is the seq of a message that has been answered before."""
        context = await self.context(prepared=True, at=again)
        try:
            await self._stream(context, again)
        except SessionsError as error:
            if again is not None and context.budget_after(error):
                await self.session.rewind(again)
            if not await self.session.recover(error, context=context):
                raise
            say(("The request was too long for the server. Trying a shorter one.", "dim"))
            await self._stream(await self.context(prepared=True), None)

    async def _stream(self, context: Context, again: int | None) -> None:
        pieces, is_whole = [], False
        for event in await self.session.events(after=context.seq - 1, limit=1):
            if isinstance(event, Checkpoint) and again is None:
                done = "Restored" if event.strategy == "Lift" else "Compressed"
                say((f"{done}: {saving(event)}.", "dim"))
        try:
            async for text in self._model.reply(context, self._settings.reserve):
                pieces.append(text)
                typer.echo(inert(text.replace("\r", "")), nl=False)
            is_whole = True
        finally:  # what was seen is kept, however the stream ended
            if said := "".join(pieces):
                say("\n" * is_whole)
                await self.session.append(
                    {"role": "assistant", "content": said},
                    after=again,
                    usage=self._model.usage,
                    context=context,
                    metadata=None if is_whole else {"interrupted": True},
                )
        if self._model.is_cut or not said:
            say(("The reply was cut off: raise --reserve." if said else "No text came.", "yellow"))

    async def _size(self, _: str) -> None:
        showing.print_size(await self.context())

    async def _compact(self, instructions: str) -> None:
        with output.working("Compressing"):
            made = await self.session.compress(instructions=instructions or None)
        print_checkpoint(made, "/rewind")

    async def _rewind(self, to: str) -> None:
        made = await (self.session.rewind(point(to)) if to else self.session.rewind(undo=1))
        left = counted(len(await made.abandoned()), "message")
        say(
            f"Rewound to #{made.to}, leaving {left}. ",
            (f"/rewind {made.previous} undoes it.", "dim"),
        )

    async def _retry(self, _: str) -> None:
        last = await self.session.history(limit=2)
        asked = [message for message in last if message.role in ("user", "tool")]
        if not asked:
            raise SessionsError("There is nothing to answer yet.")
        await self._answer(None if asked[-1] is last[-1] else asked[-1].seq)

    async def _fork(self, id: str) -> None:
        before, self.session = self.session, await self.session.fork(id=id or uuid4().hex[:8])
        say(
            "Now in ",
            (one_line(self.session.id), "bold"),
            f". {one_line(before.id)} stays as it is.",
        )

    async def _search(self, query: str) -> None:
        showing.print_hits(await self.session.search(query, limit=5))

    async def _help(self, _: str) -> None:
        output.show(output.facts({**_HELP}))
