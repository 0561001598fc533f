"""A stop that lands after the user has moved on displaces nothing."""

import asyncio

import pytest

from devkit.build import assistant, user


async def streaming(session, text="Stopped", **options):
    """Begins a reply, and returns its stop button."""
    has_begun = asyncio.Event()

    async def stream():
        async with session.draft(**options) as draft:
            await draft.write(text)
            has_begun.set()
            await asyncio.Event().wait()

    async def stop():
        task.cancel()
        await asyncio.wait([task])

    task = asyncio.create_task(stream())
    await asyncio.wait_for(has_begun.wait(), 20)
    return stop


async def said(session):
    return [message.text for message in await session.history()]


@pytest.mark.parametrize("option", ["after", "expect"])
async def test_the_reply_that_replaces_a_stopped_one_is_stored(session, option):
    asked = await session.append(user("Hi"))
    old = await session.append(assistant("Old"))
    options = {"after": asked} if option == "after" else {"expect": old}
    stop = await streaming(session, **options)
    async with session.draft(**options) as draft:
        await stop()
        await draft.finish(assistant("New"))
    assert (await said(session))[-1] == "New"


async def test_stopped_text_does_not_rewind_the_users_next_message(session):
    stop = await streaming(session, after=await session.append(user("Hi")))
    await session.append(user("Never mind"))
    await stop()
    assert await said(session) == ["Hi", "Never mind"]


async def test_stopped_text_does_not_follow_the_retry_that_used_its_key(session):
    await session.append(user("Hi"))
    stop = await streaming(session, key="reply")
    await session.append(assistant("Whole"), key="reply")
    await stop()
    assert await said(session) == ["Hi", "Whole"]


async def test_two_replies_that_are_stopped_side_by_side_are_both_kept(session):
    asked = await session.append(user("Hi"))
    for stop in [await streaming(session, text, after=asked) for text in ("One", "Two")]:
        await stop()
    *_, reply = await session.history(alternatives=True)
    assert [each.message.text for each in reply.alternatives] == ["One", "Two"]
