"""A secret to erase, and the check that it is gone."""

from types import SimpleNamespace

from devkit import data
from tests.production.tools import every_row
from tests.support.rules import assert_valid

SECRET = "ZX-4711-QUOKKA"


def repeating(messages):
    """A compressor that keeps the secret whenever it is given it."""
    return f"Earlier talk. {SECRET * any(SECRET in message.transcript for message in messages)}"


def reading(seq):
    return SimpleNamespace(id="c", name="read_message", arguments={"seq": seq})


async def check_gone(engine, *sessions):
    assert SECRET not in await every_row(engine)
    for session in sessions:
        assert await session.search(SECRET) == []
        for format in data.FORMATS:
            request = (await session.context(format=format)).request()
            assert SECRET not in repr(request)
            assert_valid(format, request, strict=True)
        for event in await session.events():
            if event.kind != "message" or event.seq % 32 == 0:
                assert SECRET not in repr((await session.context(at=event.seq)).request())
