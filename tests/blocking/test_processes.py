"""Each test is a script in a process of its own, which must end cleanly and in silence."""

import subprocess
import sys
from textwrap import dedent

import pytest

OPENING = """
import os, signal, sys, threading
from sessions import Compression
from sessions.blocking import Store

store = Store(sys.argv[1])
user = lambda text: {"role": "user", "content": text}
talk = [user(f"Parcel {n} goes to depot {n * 37} by the night train.") for n in range(300)]
"""


@pytest.fixture
def script(target):
    def run(source):
        command = [sys.executable, "-W", "error", "-c", OPENING + dedent(source), target]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stderr) == (0, "")

    return run


def test_exit_without_close_finishes_background_compression(script, store):
    script("""
        settings = Compression(threshold=10, background=True)
        store.new_session("chat", compression=settings).append(*talk)
    """)
    assert len(store.session("chat").checkpoints()) == 1


def test_a_thread_may_outlive_the_main_one(script, store):
    script("""
        def work():
            threading.main_thread().join()
            store.new_session("chat").append(*talk)

        store.list_sessions()
        threading.Thread(target=work).start()
    """)
    assert len(store.session("chat").history()) == 300


def test_ctrl_c_cancels_the_call_and_the_store_goes_on(script):
    script("""
        import asyncio
        cancelled = threading.Event()

        async def compressor(messages):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

        signal.signal(signal.SIGINT, signal.default_int_handler)
        settings = Compression(enabled=False, compressor=compressor)
        session = store.new_session(compression=settings)
        session.append(*talk)
        try:
            session.compress()
        except KeyboardInterrupt:
            assert cancelled.wait(60)
            assert session.append(user("Next")) == 301
        else:
            sys.exit("It was not interrupted.")
    """)


def test_forked_workers_and_their_parent_share_a_session(script, store):
    script("""
        session = store.new_session("chat")
        workers = []
        for worker in range(3):
            session.append(user("parent"))
            if (pid := os.fork()) == 0:
                for _ in range(20):
                    session.append(user("worker"))
                sys.exit()
            workers.append(pid)
        assert [os.waitpid(pid, 0)[1] for pid in workers] == [0, 0, 0]
        session.append(user("parent"))
    """)
    texts = [message.text for message in store.session("chat").history()]
    assert (texts.count("parent"), texts.count("worker")) == (4, 60)


def test_the_loops_thread_is_wholly_gone_before_a_fork(script):
    script("""
        from pathlib import Path
        for _ in range(5):
            store.list_sessions()
            [loop] = [each for each in threading.enumerate() if each.name == "sessions"]
            if (pid := os.fork()) == 0:
                os._exit(0)
            assert not Path(f"/proc/self/task/{loop.native_id}").exists()
            os.waitpid(pid, 0)
    """)


def test_a_workers_writes_survive_its_parent_closing_the_database(script, target):
    script("""
        session = store.new_session("chat")
        (ready, is_ready), (closed, is_closed) = os.pipe(), os.pipe()
        if (pid := os.fork()) == 0:
            session.append(user("before"))
            os.write(is_ready, b".")
            os.read(closed, 1)
            session.append(user("after"))
            os._exit(0)
        os.read(ready, 1)
        session.history()
        store.close()  # SQLite deletes its log now, unless the worker holds a real lock
        os.write(is_closed, b".")
        assert os.waitpid(pid, 0)[1] == 0
        assert [message.text for message in session.history()] == ["before", "after"]
    """)


def test_forking_while_other_threads_write_loses_nothing(script):
    script("""
        import warnings
        warnings.filterwarnings("ignore", ".*multi-threaded")
        session = store.new_session("chat")
        write = lambda: [session.append(user("thread")) for _ in range(50)]
        threads = [threading.Thread(target=write) for _ in range(4)]
        for thread in threads:
            thread.start()
            if (pid := os.fork()) == 0:
                session.append(user("worker"))
                os._exit(0)
            assert os.waitpid(pid, 0)[1] == 0
        for thread in threads:
            thread.join()
        assert len(session.history()) == 204
    """)
