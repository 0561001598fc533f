import pytest

from devkit.build import assistant, system, user
from sessions import (
    Compression,
    Store,
    Summary,
)
from tests.erasure.secret import SECRET, repeating
from tests.production.conftest import engine  # noqa: F401
from tests.support.chat import small_talk


@pytest.fixture
async def store(target):
    settings = Compression(compressor=repeating, strategy=Summary(), enabled=False)
    async with Store(target, compression=settings) as opened:
        yield opened


@pytest.fixture
async def session(store):
    """Its secret is at seq 2."""
    session = await store.new_session("chat", user_id="ann")
    await session.append(system("Be brief."), user(f"My card is {SECRET}."), assistant("Noted."))
    await session.append(*small_talk(20))
    return session
