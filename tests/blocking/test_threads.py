import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from sessions import Compression
from sessions.blocking import run
from tests.blocking.test_api import talk, user


def test_many_threads_share_a_session_and_lose_nothing(session):
    def write(thread):
        return [session.append(user(f"{thread} {n}")) for n in range(20)]

    with ThreadPoolExecutor(16) as pool:
        seqs = list(pool.map(write, range(16)))

    texts = {message.seq: message.text for message in session.history()}
    assert texts == {seq: f"{t} {n}" for t, own in enumerate(seqs) for n, seq in enumerate(own)}
    assert len(texts) == 320


@pytest.mark.parametrize("is_async", [False, True])
def test_a_compressor_and_a_callback_may_make_blocking_calls(store, is_async):
    def compressor(messages):
        return f"There were {len(session.history())} messages."

    def on_compress(checkpoint):
        session.update_metadata({"title": checkpoint.summary})

    def declared(function):
        async def wrapper(argument):
            return function(argument)

        return wrapper if is_async else function

    session = store.new_session(
        compression=Compression(
            threshold=10, compressor=declared(compressor), on_compress=declared(on_compress)
        )
    )
    session.append(*talk(20))

    assert session.info().metadata == {"title": "There were 40 messages."}


def test_a_slow_callback_holds_up_no_other_thread(store, session):
    entered, released, waits = Event(), Event(), []

    def on_compress(_):
        entered.set()
        waits.append(released.wait(30))

    slow = store.new_session(compression=Compression(threshold=10, on_compress=on_compress))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(slow.append, *talk(20))
        assert entered.wait(30)
        session.append(user("Meanwhile"))
        released.set()

    assert waits == [True]


def test_an_exit_in_a_callback_reaches_its_caller_and_spares_the_loop(session):
    async def leave():
        sys.exit(3)

    with pytest.raises(SystemExit):
        run(leave())
    assert session.append(user("Still here")) == 1
