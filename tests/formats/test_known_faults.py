"""Faults that users of other stores have reported. Each runs on both databases."""

import json
import subprocess
import sys

import pytest

from devkit import build
from devkit.build import assistant, calls, result, system, turns, user
from devkit.data import FORMATS, use_bundled_vocabularies
from sessions import Compression, Estimate, Store, Tiktoken, Truncate
from tests.support.rules import assert_valid


async def cuts(session):
    """As text, each context that a budget or a checkpoint can make, once it is found valid."""
    found = []
    whole = await session.context()
    for budget in range(1, whole.tokens.total + 1):
        context = await session.context(budget=budget)
        if context.fits and context.messages not in found:
            assert_valid(session.format, context.request())
            found.append(context.messages)
    assert found[-1] == whole.messages
    for keep in range(1, whole.seq):
        if await session.compress(Truncate(keep=keep)):
            context = await session.context()
            assert_valid(session.format, context.request())
            found.append(context.messages)
            await session.rewind(whole.seq)
    return [json.dumps(messages) for messages in found]


def presence(texts, *marks):
    return {tuple(mark in text for mark in marks) for text in texts}


async def test_a_call_and_its_result_are_both_present_or_both_absent(store, format):
    session = await store.new_session(format=format)
    first, second, third = (turns(3, format, words=1)[at : at + 2] for at in (0, 2, 4))
    exchange = [*calls("a", format=format), result("a", "Sleet", format)]
    await session.append(*first, second[0], *exchange, second[1], *third)

    assert presence(await cuts(session), "Oslo", "Sleet") == {(True, True), (False, False)}


async def test_parallel_calls_and_their_results_go_together(store, format):
    session = await store.new_session(format=format)
    await session.append(user("Go.", format), *calls("a", "b", "c", format=format))
    for id in "cab":
        await session.append(result(id, f"sky-{id}", format))
    await session.append(*turns(1, format, words=1))

    found = presence(await cuts(session), "Oslo", "sky-a", "sky-b", "sky-c")

    assert found == {(True,) * 4, (False,) * 4}


async def test_a_call_that_a_crash_left_open_is_closed_in_the_view_only(target, format):
    messages = [user("Go.", format), *calls("a", "b", format=format), result("a", "Sleet", format)]
    async with Store(target) as store:
        await (await store.new_session("chat", format=format)).append(*messages)

    async with Store(target, compression=Compression(threshold=12)) as store:
        session = await store.session("chat")
        assert [call.id for call in (await session.context()).pending_calls] == ["b"]
        seen = []
        for message in turns(10, format, words=30):
            await session.append(message)
            context = await session.context()
            assert_valid(format, context.request(), strict=True)
            assert context.pending_calls == []
            if 2 in [item.seq for item in context.items]:
                seen.append(json.dumps(context.messages))

        assert presence(seen, "Sleet", "interrupted") == {(True, True)}
        assert await session.checkpoints()
        stored = [message.payload for message in await session.history()]
        assert stored == messages + turns(10, format, words=30)


async def test_a_result_without_a_call_is_quoted_and_stored_as_it_came(store, format):
    session = await store.new_session(format=format)
    orphan = result("nowhere", "Sleet\nand wind", format)
    await session.append(user("Go.", format), orphan, assistant("Oh.", format))

    for other in FORMATS:
        context = await session.context(format=other)
        assert_valid(other, context.request(), strict=True)
        assert context.messages[1]["role"] == "user"
        assert r"\n> Sleet\n> and wind" in json.dumps(context.messages[1])
    assert (await session.message(2)).payload == orphan


@pytest.mark.parametrize("follower", ["message", "call"])
async def test_reasoning_and_what_followed_it_go_together(store, follower):
    session = await store.new_session(format="responses")
    call = {**calls("a", format="responses")[0], "id": "fc_1"}
    reply = [build.output("1", "Yes.")]
    if follower == "call":
        reply += [call, result("a", "Sleet", "responses")]
    for item in (user("Go."), build.reasoning("1"), *reply, *turns(2, words=1)):
        await session.append(item)
    marks = ["rs_1", "msg_1", "fc_1"][: 2 + (follower == "call")]

    found = await cuts(session)

    assert presence(found, *marks) == {(True,) * len(marks), (False,) * len(marks)}
    assert all(text.find("rs_1") <= text.find("msg_1") for text in found)


async def test_a_reused_call_id_pairs_within_its_own_step(store, format):
    session = await store.new_session(format=format)
    for city in ("Oslo", "Rome"):
        asking = calls("call_0", format=format, arguments={"city": city})
        await session.append(user("Go.", format), *asking, result("call_0", f"{city}-sky", format))

    for other in FORMATS:
        context = await session.context(format=other)
        assert_valid(other, context.request(), strict=True)
        shown = [json.dumps(message) for message in context.messages]
        assert [at for at, text in enumerate(shown) if "Oslo" in text] == [1, 2]
        assert [at for at, text in enumerate(shown) if "Rome" in text] == [4, 5]
        assert ("call_0" in shown[4]) == (other != "anthropic")


@pytest.mark.parametrize(("budget", "fits"), [(2_000, True), (500, False)])
async def test_the_system_prompt_and_the_newest_request_stay_whole(session, budget, fits):
    prompt, request = system("rule " * 200), user("word " * 900)
    await session.append(prompt, *turns(40), request)

    context = await session.context(budget=budget)

    assert (context.messages[0], context.messages[-1], context.fits) == (prompt, request, fits)
    assert context.omitted > 0


async def reopened(target, format, messages):
    async with Store(target) as store:
        await (await store.new_session("chat", format=format)).append(*messages)
    async with Store(target) as store:
        session = await store.session("chat")
        return await session.history(), await session.context()


async def test_a_nul_and_its_escape_stay_distinct(target, format):
    texts = ["a\x00b", "a\\u0000b"]
    results = [result(id, text, format) for id, text in zip("ab", texts, strict=True)]

    history, _ = await reopened(target, format, [*calls("a", "b", format=format), *results])

    assert [(m.text, m.payload) for m in history[-2:]] == list(zip(texts, results, strict=True))


async def test_half_an_emoji_is_stored_exactly_and_mended_in_the_view(store, format):
    session, text = await store.new_session(format=format), "Order 48213 is late \ud83d"
    exchange = [*calls("a", format=format, arguments={text: text}), result("a", text, format)]
    await session.append(system(text), user(text, format), *exchange, *turns(20, format))

    for _ in range(2):
        for other in FORMATS:
            context = await session.context(format=other, tools=[{"name": text}])
            sent = [context.request(), context.system_prompt, context.summary]
            assert b"48213" in json.dumps(sent, ensure_ascii=False).encode()
        await session.compress()

    assert await session.checkpoints()
    assert (await session.message(2)).text == text


@pytest.mark.parametrize("format", ["anthropic", "gemini"])
async def test_signatures_bytes_and_key_order_come_back_identical(target, format):
    [reply] = calls("a", format=format, arguments={"z": 1, "a": 2.0, "m": "3"})
    long, raw = "Ab+/" * 2_500, bytes(range(256))
    if format == "anthropic":
        thought = {"type": "thinking", "thinking": "Hm.", "signature": long}
        reply["content"][:0] = [thought, {"type": "redacted_thinking", "data": raw}]
    else:
        signed = [{"text": "Hm.", "thought": True, "thoughtSignature": s} for s in (long, raw)]
        reply["parts"][:0] = signed
    messages = [user("Go.", format), reply, result("a", "Sleet", format)]

    history, context = await reopened(target, format, messages)

    assert repr([message.payload for message in history]) == repr(messages)
    assert repr(context.messages) == repr(messages)


async def test_arguments_count_for_the_budget_and_the_trigger(store, format):
    session = await store.new_session(format=format, compression=Compression(max_tokens=4_000))
    huge = calls("a", format=format, arguments={"file": "some words " * 3_637})
    await session.append(user("Go.", format), *huge, result("a", "Saved", format))

    assert (await session.context()).tokens.total > 5_000
    assert not (await session.context(budget=4_000)).fits
    await session.append(*turns(1, format))
    assert await session.checkpoints()


@pytest.mark.parametrize(
    "prose",
    [
        "老街的尽头有一家茶馆，每到傍晚，附近的邻居便聚在那里下棋聊天。",
        "古い通りの奥に小さな茶店があり、夕方になると近所の人々が将棋を指しに集まる。",
        "오래된 골목 끝에 작은 찻집이 있어서 저녁이면 이웃들이 바둑을 두러 모인다. ",
    ],
    ids=["Chinese", "Japanese", "Korean"],
)
async def test_east_asian_prose_is_about_a_token_a_character(session, prose):
    await session.append(user((prose * 40)[:1_000]))

    assert 650 <= (await session.context()).tokens.total <= 1_400


@pytest.mark.parametrize("counter", [Estimate, Tiktoken])
async def test_special_markers_and_a_million_carets_are_ordinary_text(target, counter):
    use_bundled_vocabularies()
    async with Store(target, counter=counter()) as store:
        session = await store.new_session()
        await session.append(user("It ends at <|endoftext|>."), assistant("^" * 10**6), user("So?"))

        marker, carets, _ = (await session.context()).items
        assert marker.tokens > 10 and carets.tokens > 5_000
        assert (await session.prepare(budget=1_000)).fits


OFFLINE = """
import asyncio, sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        sys.exit("the network was used")

sys.addaudithook(refuse)
from sessions import Store

async def main():
    async with Store("chat.db") as store:
        session = await store.new_session()
        for n in range(30):
            await session.append({"role": "user", "content": f"Order {n} is late. " * 9})
        checkpoint, context = await session.compress(), await session.context()
        print(checkpoint.fallback, context.summary == checkpoint.summary, "tiktoken" in sys.modules)

asyncio.run(main())
"""


def test_the_defaults_need_no_network_and_no_vocabulary(tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))

    run = subprocess.run(
        [sys.executable, "-c", OFFLINE], cwd=tmp_path, capture_output=True, text=True
    )

    assert run.stdout.split() == ["None", "True", "False"], run.stderr
