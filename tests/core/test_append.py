"""Appending, and reading back."""

import asyncio
import random
import time
from datetime import UTC, datetime, timedelta, timezone

import pytest

from devkit.build import assistant, calls, result, user
from sessions import (
    Compression,
    Conflict,
    EventNotFound,
    InvalidArgument,
    InvalidMessage,
    Store,
)
from tests.support.chat import payloads, shown, small_talk, texts


async def test_a_message_comes_back_with_all_that_went_with_it(session):
    when = datetime(2024, 3, 5, 18, 30, 0, 123456, timezone(timedelta(hours=9)))
    payload = {"role": "assistant", "z": 1, "content": "Hi", "a": [None]}

    seq = await session.append(
        payload, pin=True, metadata={"model": "m"}, usage={"prompt_tokens": 1}, created_at=when
    )

    message = await session.message(seq)
    assert (message.seq, message.role, message.text) == (1, "assistant", "Hi")
    assert list(message.payload.items()) == list(payload.items())
    assert (message.pinned, message.format) == (True, "openai")
    assert (message.metadata, message.usage) == ({"model": "m"}, {"prompt_tokens": 1})
    assert (message.created_at, message.created_at.tzinfo) == (when, UTC)
    with pytest.raises(AttributeError):
        message.seq = 2


async def test_changing_what_went_in_or_came_out_changes_nothing(session):
    def message():
        return {"role": "user", "content": [{"type": "text", "text": "Hi"}]}

    given, metadata = message(), {"tags": ["a"]}
    await session.append(given, metadata=metadata)

    for handed in (given, (await payloads(session))[0], (await shown(session))[0]):
        handed["content"][0]["text"] = "changed"
    metadata["tags"].append("b")
    (await session.message(1)).metadata["tags"].append("c")

    assert await payloads(session) == await shown(session) == [message()]
    assert (await session.message(1)).metadata == {"tags": ["a"]}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("Hello", "not str"),
        (None, "not NoneType"),
        ([user("Hi")], r"append\(\*messages\)"),
        ({"content": "Hi"}, "role is missing"),
        ({"role": "robot", "content": "Hi"}, "'robot'"),
        ({"role": "user", "content": 7}, "'content'"),
        ({"role": "tool", "content": "Hi"}, "tool_call_id"),
        ({"role": "user", "content": "Hi", "score": float("nan")}, "NaN"),
    ],
)
async def test_a_batch_with_one_bad_message_stores_nothing(session, bad, cause):
    with pytest.raises(InvalidMessage, match=f"Message 2 of 3.*{cause}"):
        await session.append(user("Before"), bad, user("After"))
    assert await session.events() == []


async def test_a_time_without_a_zone_is_refused(session):
    with pytest.raises(InvalidArgument, match="time zone"):
        await session.append(user("Hi"), created_at=datetime(2024, 3, 5))


async def test_history_pages_backwards_past_other_events(session):
    messages = small_talk(40)
    for at in range(0, 80, 10):
        await session.append(*messages[at : at + 10])
        for n in range(5):
            await session.update_state({"n": n})

    pages, before = [], None
    while page := await session.history(limit=7, before=before):
        pages, before = [*page, *pages], page[0].seq

    assert [message.payload for message in pages] == messages
    assert await payloads(session, limit=0) == []
    assert await payloads(session, at=4, limit=3) == messages[1:4]


async def test_events_list_every_kind_with_its_own_fields(session):
    await session.append(*small_talk(10))
    checkpoint = await session.compress()
    await session.recall("gate 0")
    await session.label("here")
    await session.update_state({"a": 1}, remove=["b"])
    await session.rewind(3)

    message, *others = await session.events(after=19)

    assert (message.kind, message.message.text) == ("message", small_talk(10)[-1]["content"])
    assert [(event.seq, event.parent, event.kind) for event in others] == [
        (21, 20, "checkpoint"),
        (22, 21, "recall"),
        (23, 22, "label"),
        (24, 23, "state"),
        (25, 3, "rewind"),
    ]
    assert others[0] == checkpoint
    assert (others[2].name, others[3].values, others[3].removed) == ("here", {"a": 1}, ["b"])
    assert [event.seq for event in await session.events(after=2, limit=2)] == [3, 4]


@pytest.mark.parametrize("seq", [-1, 0, 2, 3, 2**80])
async def test_a_seq_that_names_no_message_is_not_found(session, seq):
    await session.append(user("Hi"))
    await session.label("here")
    with pytest.raises(EventNotFound, match=str(seq)):
        await session.message(seq)


async def test_concurrent_appends_all_land_in_the_order_they_were_made(session):
    seqs = await asyncio.gather(*(session.append(user(str(n))) for n in range(700)))

    assert seqs == list(range(1, 701))
    assert await texts(session) == [str(n) for n in range(700)]


async def test_every_read_sees_another_stores_writes(session, target):
    async with Store(target) as other:
        twin = await other.session("chat")
        for n in range(6):
            writer, reader = (session, twin) if n % 3 else (twin, session)
            await writer.append(user(str(n)))
            assert await shown(reader) == [user(str(each)) for each in range(n + 1)]


async def test_expect_conflicts_with_a_later_message_or_rewind(session, target):
    seq = await session.append(user("One"))
    async with Store(target) as other:
        await (await other.session("chat")).append(user("Two"))

    with pytest.raises(Conflict) as caught:
        await session.append(user("Stale"), expect=seq)
    assert (caught.value.expected, caught.value.actual) == (1, 2)

    rewind = await session.rewind(1)
    with pytest.raises(Conflict):
        await session.append(user("Stale"), expect=2)
    await session.append(user("Fresh"), expect=rewind.seq)
    assert await texts(session) == ["One", "Fresh"]


async def test_expect_overlooks_checkpoints(store):
    session = await store.new_session(compression=Compression(threshold=10))
    seq = 0
    for message in small_talk(15):
        seq = await session.append(message, expect=seq)
    assert await session.checkpoints()


async def test_of_writers_that_expect_the_same_seq_one_wins(session):
    attempts = (session.append(user(str(n)), expect=0) for n in range(8))

    outcomes = await asyncio.gather(*attempts, return_exceptions=True)

    assert [type(outcome) for outcome in outcomes] == [int, *[Conflict] * 7]
    assert await texts(session) == ["0"]


async def test_retries_of_a_key_store_one_message_and_all_report_it(session, target):
    first = await session.append(user("Pay"), key="k1", expect=0)
    async with Store(target) as other:
        twin = await other.session("chat")
        retries = [
            each.append(user("Pay"), key="k1", expect=0) for each in (session, twin, session)
        ]
        assert await asyncio.gather(*retries) == [first] * 3
        racing = [each.append(user("Pay"), key="k2") for each in (session, twin, session)]
        assert await asyncio.gather(*racing) == [2] * 3

    await session.append(user("Pay"))
    assert await texts(session) == ["Pay"] * 3


async def test_a_key_outlives_a_rewind(session):
    seq = await session.append(user("Pay"), assistant("Paid"), key="k1")
    await session.rewind(0)

    assert await session.append(user("Pay"), assistant("Paid"), key="k1") == seq
    assert await texts(session) == []


async def test_order_comes_from_the_seq_whatever_the_clock_says(session, monkeypatch):
    frozen = time.time_ns()
    for n in range(100):
        now = frozen if n < 50 else frozen - 3600 * 10**9
        monkeypatch.setattr(time, "time_ns", lambda now=now: now)
        await session.append(user(str(n)))

    history = await session.history()
    assert [message.text for message in history] == [str(n) for n in range(100)]
    assert history[49].created_at - history[50].created_at == timedelta(hours=1)


async def test_a_long_session_reads_the_same_cold_as_warm_at_any_budget(session, target):
    await session.append({"role": "system", "content": "Be brief."}, *small_talk(5))
    await session.append(user("My locker is 4821."), pin=True)
    await session.append(*small_talk(700, start=5))

    for budget in (60, 900, 20_000, None):
        async with Store(target) as other:
            cold = await (await other.session("chat")).context(budget=budget)
        assert cold == await session.context(budget=budget)
        assert cold.omitted + len(cold.messages) in (1_412, 1_413)  # with any stand-in opening
        assert user("My locker is 4821.") in cold.messages


async def test_the_newest_messages_show_what_another_store_has_done_to_them(session, target):
    await session.append(user("One"), user("Two"))
    async with Store(target) as other:
        twin = await other.session("chat")
        await twin.redact(1)
        assert [message.erased for message in await session.history(limit=2)] == [True, False]

        await session.append(user("Three"))
        await twin.update_metadata({"rating": 5}, seq=3)
        assert (await session.history(limit=1))[0].metadata == {"rating": 5}

        await session.append(user("Four"))
        await twin.append(user("Five"))
        assert await texts(session, limit=1) == ["Five"]


async def test_a_forks_newest_messages_show_its_parents_metadata(session):
    await session.append(user("One"))
    fork = await session.fork()
    await fork.append(user("Two"))
    await session.update_metadata({"rating": 5}, seq=1)

    assert [message.metadata for message in await fork.history(limit=2)] == [{"rating": 5}, {}]


@pytest.mark.parametrize("after", [None, 1])
async def test_a_large_append_follows_what_was_written_while_it_was_checked(session, target, after):
    await session.append(user("First"))
    messages, loop = small_talk(200), asyncio.get_running_loop()
    async with Store(target) as other:
        twin = await other.session("chat")

        class Overtaken:
            def model_dump(self, **_):
                asyncio.run_coroutine_threadsafe(twin.append(user("Meanwhile")), loop).result()
                return assistant("Last \ud800")

        options = {"after": after, "key": "import", "metadata": {"from": "file"}}
        seq = await session.append(*messages, Overtaken(), **options)

        earlier = [user("First")] if after else [user("First"), user("Meanwhile")]
        assert await payloads(twin) == [*earlier, *messages, assistant("Last \ud800")]
        assert (await twin.message(seq)).metadata == {"from": "file"}
        assert await twin.context(budget=500) == await session.context(budget=500)
        assert await twin.append(*messages, **options) == seq == (await twin.info()).seq


async def test_a_large_append_with_a_bad_last_message_stores_nothing(session):
    with pytest.raises(InvalidMessage, match="Message 4001 of 4001"):
        await session.append(*small_talk(2_000), {"role": "robot"})
    assert await session.events() == []


async def test_changing_a_message_from_history_changes_nothing(session):
    messages = [user("Hi"), *calls("a"), result("a", "42")]
    await session.append(*messages, metadata={"tags": []})

    asked = (await session.history(limit=2))[0]
    asked.calls[0].raw["function"]["arguments"] = '{"changed": 1}'
    asked.extra["metadata"]["tags"].append("changed")

    assert await payloads(session, limit=3) == await shown(session) == messages
    assert (await session.history(limit=2))[0] == await session.message(2)


async def test_a_crowds_appends_keep_their_order_behind_one_that_takes_the_lock(store, monkeypatch):
    monkeypatch.setattr("sessions.actions.appending._LARGE", 100)  # a larger one takes it
    chance = random.Random(0)
    for _ in range(12):
        sessions, tasks = [await store.new_session() for _ in range(8)], []
        for n in range(60):
            appends = (each.append(user(str(n) if n else "x" * 100)) for each in sessions)
            tasks += map(asyncio.create_task, appends)
            for _ in range(chance.randrange(3)):
                await asyncio.sleep(0)
        assert await asyncio.gather(*tasks) == [seq for seq in range(1, 61) for _ in sessions]
