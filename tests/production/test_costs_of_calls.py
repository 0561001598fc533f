"""Inputs on which a call's time or memory once grew faster than its job."""

import tracemalloc
from contextlib import aclosing

from devkit.build import assistant, user
from devkit.pictures import picture, showing
from sessions import Store

MB = 10**6


async def peak_of(work):
    tracemalloc.start()
    try:
        await work
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


async def test_finding_and_following_hold_only_a_few_attachments_at_a_time(tmp_path):
    async def follow():
        async with aclosing(session.follow(after=0)) as events:
            seqs.extend([(await anext(events)).seq for _ in range(120)])

    async with Store(tmp_path / "chat.db") as store:
        session, seqs = await store.new_session(), []
        await session.append(*[showing(picture(size=MB, mark=n)) for n in range(120)])

        assert await peak_of(session.find("otter")) < 80 * MB
        assert await peak_of(follow()) < 120 * MB  # all at once, they take over 300
        assert seqs == list(range(1, 121))


async def test_a_message_with_thousands_of_attachments_reads_back_equal(session):
    message = showing(*[picture(size=4_000, mark=n % 1_900) for n in range(2_000)])

    seq = await session.append(message)

    assert (await session.message(seq)).payload == message


async def test_a_users_search_finds_each_message_of_a_long_line_of_forks_once(tmp_path):
    async with Store(tmp_path / "chat.db") as store:
        session, first_shown_by = await store.new_session(user_id="ann"), {}
        for n in range(300):
            asked = await session.append(user(f"Otter {n}?"))
            await session.append(assistant(f"A rewound otter {n}."))
            await session.rewind(asked)
            first_shown_by[f"Otter {n}?"] = session.id
            session = await session.fork()

        hits = await store.search("otter", user_id="ann", limit=1_000)

        assert sorted((hit.message.text, hit.session_id) for hit in hits) == sorted(
            first_shown_by.items()
        )
