import pytest

from sessions import Encryption, Store
from tests.encryption.support import KEY
from tests.production.conftest import engine  # noqa: F401


@pytest.fixture
async def store(target):
    async with Store(target, encryption=Encryption(KEY)) as opened:
        yield opened


@pytest.fixture
async def keyless(target):
    async with Store(target, encryption=None) as opened:
        yield opened
