import pytest

from sessions.blocking import Store


@pytest.fixture
def store(target):
    with Store(target) as opened:
        yield opened


@pytest.fixture
def session(store):
    return store.new_session("chat")
