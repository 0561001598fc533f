import asyncio
import json
import random
import threading

import pytest
import tiktoken

from devkit.data import use_bundled_vocabularies
from sessions.errors import InvalidArgument, TokenizerUnavailable
from sessions.tokens.exact import Tiktoken


@pytest.fixture(autouse=True)
def vocabularies():
    use_bundled_vocabularies()


def exactly(text, name="o200k_base"):
    return len(tiktoken.get_encoding(name).encode_ordinary(text))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("gpt-4o", "o200k_base"),
        ("gpt-4", "cl100k_base"),
        ("cl100k_base", "cl100k_base"),
        ("a-model-of-next-year", "o200k_base"),
    ],
)
async def test_a_model_is_counted_with_its_own_vocabulary(model, name):
    counter, text = Tiktoken(model), "नमस्ते, आप कैसे हैं? <|endoftext|>"
    await counter.load()

    assert counter.count(text) == exactly(text, name)


@pytest.mark.parametrize(("model", "name"), [("gpt-4o", "o200k_base"), ("gpt-4", "cl100k_base")])
def test_long_texts_are_still_counted_exactly(model, name):
    rng = random.Random(0)
    pieces = [
        "word",
        "It's",
        " ",
        "  ",
        "\n",
        "\r\n",
        ",",
        '"',
        "12345",
        "中文",
        "。",
        "é",
        "/",
        "_",
    ]
    texts = [
        "".join(rng.choices(pieces, k=200_000)),
        json.dumps([{"id": n, "ok": True} for n in range(20_000)], separators=(",", ":")),
        "今天天气很好，我们去公园散步。" * 20_000,
    ]

    assert [Tiktoken(model).count(t) for t in texts] == [exactly(t, name) for t in texts]


@pytest.mark.parametrize("unit", ["^", " ", "\t", "\xa0", "\ud800"])
def test_a_million_of_one_character_are_ordinary_text(unit):
    expected = exactly(unit * 2**13) * 2**7

    assert Tiktoken("gpt-4o").count(unit * 2**20) == pytest.approx(expected, rel=0.01)


async def test_a_failed_download_says_what_to_do_and_can_be_retried(monkeypatch):
    def refuse(name):
        raise ConnectionError("http://user:secret@proxy")

    counter = Tiktoken("gpt-4o")
    with monkeypatch.context() as patch:
        patch.setattr(tiktoken, "get_encoding", refuse)
        with pytest.raises(TokenizerUnavailable, match=r"TIKTOKEN_CACHE_DIR.*Estimate") as raised:
            await counter.load()
        with pytest.raises(TokenizerUnavailable):
            counter.count("hello")

    await counter.load()

    assert counter.count("hello") == 1
    assert "secret" not in str(raised.value)


async def test_a_stalled_download_times_out_off_the_loop_and_is_started_once(monkeypatch):
    encoding, arrived, threads = tiktoken.get_encoding("o200k_base"), threading.Event(), []

    def stall(name):
        threads.append(threading.current_thread())
        arrived.wait(30)
        return encoding

    monkeypatch.setattr(tiktoken, "get_encoding", stall)
    counter = Tiktoken("gpt-4o", timeout=0.05)

    errors = await asyncio.gather(counter.load(), counter.load(), return_exceptions=True)
    arrived.set()
    counter.timeout = 30
    await counter.load()

    assert [type(error) for error in errors] == [TokenizerUnavailable] * 2
    assert [thread.daemon for thread in threads] == [True]
    assert counter.count("hello") == 1


def test_bad_options_are_refused_at_once():
    with pytest.raises(InvalidArgument, match="model"):
        Tiktoken(None)
    with pytest.raises(InvalidArgument, match="timeout"):
        Tiktoken("gpt-4o", timeout=0)
