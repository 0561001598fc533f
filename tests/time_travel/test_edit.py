"""Edit and regenerate, and the switcher between what was tried."""

import asyncio

import pytest

from devkit.build import assistant, user
from sessions import Compression, EventNotFound, InvalidMessage
from tests.support.chat import small_talk, texts


async def tried(session, seq):
    return [each.message.text for each in await session.alternatives(seq)]


async def test_regenerating_replaces_the_reply_and_a_retry_changes_nothing(session):
    asked = await session.append(user("Name a colour."))
    await session.append(assistant("Red"))

    retries = (session.append(assistant("Blue"), after=asked, key="again") for _ in range(3))

    assert await asyncio.gather(*retries) == [4, 4, 4]
    assert await texts(session) == ["Name a colour.", "Blue"]
    assert len(await session.events()) == 4


async def test_a_refused_edit_does_not_rewind(session):
    await session.append(user("One"), assistant("1"))
    with pytest.raises(InvalidMessage):
        await session.append({"role": "robot"}, after=0)
    with pytest.raises(EventNotFound):
        await session.append(user("Uno"), after=9)
    assert await texts(session) == ["One", "1"]


async def test_continuing_after_the_newest_message_keeps_its_checkpoint(store):
    session = await store.new_session(compression=Compression(threshold=10))
    seq = await session.append(*small_talk(10))
    checkpoints = await session.checkpoints()

    await session.append(user("Next"), after=seq)

    assert await session.checkpoints() == checkpoints != []
    assert "rewind" not in {event.kind for event in await session.events()}


async def test_an_edit_takes_back_later_state(session):
    asked = await session.append(user("Book it."))
    await session.update_state({"booked": True})
    await session.append(assistant("I'd rather not."), after=asked)
    assert await session.state() == {}


async def test_each_alternative_leads_back_to_where_its_branch_ended(session):
    asked = await session.append(user("Name a colour."))
    red = await session.append(assistant("Red"))
    thanks = await session.append(user("Thanks"))
    await session.append(user("Why red?"), after=red)
    blue = await session.append(assistant("Blue"), after=asked)

    assert await tried(session, red) == await tried(session, blue) == ["Red", "Blue"]
    assert await tried(session, thanks) == ["Thanks", "Why red?"]
    assert await tried(session, asked) == ["Name a colour."]

    await session.rewind((await session.alternatives(blue))[0].tip)
    assert await texts(session) == ["Name a colour.", "Red", "Why red?"]
    await session.append(assistant("It is warm."))
    await session.rewind((await session.alternatives(red))[1].tip)
    assert await texts(session) == ["Name a colour.", "Blue"]
    await session.rewind((await session.alternatives(red))[0].tip)
    assert (await texts(session))[-1] == "It is warm."


async def test_alternatives_look_past_events_that_are_not_messages(session):
    asked = await session.append(*small_talk(10), user("Name a colour."))
    checkpoint = await session.compress()
    await session.label("asked")
    red = await session.append(assistant("Red"))
    for point, colour in (("asked", "Blue"), (checkpoint, "Green"), (asked, "Grey")):
        await session.rewind(point)
        await session.update_state({"colour": colour})
        await session.append(assistant(colour))

    assert await tried(session, red) == ["Red", "Blue", "Green", "Grey"]


async def test_the_first_message_can_be_edited(session):
    await session.append(user("One"))
    edited = await session.append(user("Uno"), after=0)
    assert await tried(session, edited) == ["One", "Uno"]
