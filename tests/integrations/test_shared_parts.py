"""The calls that adapters are built on."""

import pytest

from devkit.build import tool, turns, user
from sessions import Archive, InvalidArgument, InvalidMessage, detect_format, parse_message
from sessions.integrations import count_resent, shown_in
from tests.support.chat import small_talk


async def erased(session):
    return [message.seq for message in await session.history() if message.erased]


async def test_a_version_holds_while_the_log_only_grows(session):
    await session.append(*small_talk(20))
    version = (await session.info()).version
    await session.compress()
    await session.rewind(undo=1)
    assert await session.still_holds(version)

    await session.redact(1)
    assert not await session.still_holds(version)
    with pytest.raises(InvalidArgument, match="version"):
        await session.still_holds("newest")


async def test_a_redaction_and_a_clearing_each_count_as_an_erasure(session):
    await session.append(user("One"))
    await session.redact(1)
    await session.clear()
    assert (await session.info()).erasures == 2


async def test_each_message_of_an_append_may_name_its_own_sources(session):
    await session.append(user("One"), user("Two"))
    await session.append(user("Of one"), user("Three"), user("Of three"), sources={0: [1], 2: [-1]})

    await session.redact(1)
    assert await erased(session) == [1, 3]
    await session.redact(4)
    assert await erased(session) == [1, 3, 4, 5]


@pytest.mark.parametrize("sources", [{1: [1]}, {0: [-1]}, {0: 1}, [0], ["1"], 1])
async def test_sources_that_name_no_message_are_refused(session, sources):
    await session.append(user("One"))
    with pytest.raises(InvalidArgument, match="source"):
        await session.append(user("Two"), sources=sources)


async def test_the_librarys_own_text_is_shown_with_no_original(session):
    await session.append(user("My code is ZX-4471."), *small_talk(30))
    checkpoint = await session.compress()
    await session.recall("ZX-4471")
    last = await session.append(user("What was it?"))

    summary, *kept, recalled, question = shown_in(await session.context())

    assert (summary.seq, summary.original, recalled.original) == (checkpoint.seq, None, None)
    assert kept and all(each.original and each.has_stale_thinking for each in kept)
    assert (question.original.seq, question.has_stale_thinking) == (last, False)


async def test_a_history_is_copied_with_each_messages_own_details(store, session):
    await session.append(user("Hi"), pin=True, metadata={"via": "email"})
    await session.append({"role": "assistant", "content": "Hello"}, usage={"prompt_tokens": 900})

    await store.import_sessions([Archive.of_messages("copy", await session.history())])

    copy = await store.session("copy")
    assert list(map(dict, await copy.history())) == list(map(dict, await session.history()))
    with pytest.raises(InvalidArgument, match="parse_message"):
        Archive.of_messages("bad", [user("Hi")])


def test_a_message_is_parsed_in_the_format_that_is_detected():
    given = {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": "Yes."}]}
    message = parse_message(given, detect_format([given]))
    assert (message.role, message.reasoning, message.text) == ("assistant", ["Hm."], "Yes.")
    with pytest.raises(InvalidMessage, match="gemini"):
        parse_message(given)


async def test_resent_history_is_known_from_the_two_ends_of_a_long_log(session, monkeypatch):
    async def counted_history(**options):
        found = await history(**options)
        sizes.append(len(found))
        return found

    said = turns(500)
    lookups = [each for n in range(20) for each in tool("look_up", "Nothing.", page=n)]
    await session.append(said[0], *lookups, *said[1:-1], *lookups, said[-1])
    history, sizes = session.history, []
    monkeypatch.setattr(session, "history", counted_history)

    for given, resent in ((said[-4:], 4), (said[:4], 4), (said[:2], 0), (said[500:504], 0)):
        sizes.clear()
        messages = [parse_message(each) for each in (*given, user("And now?"))]
        assert await count_resent(session, messages) == resent
        assert sum(sizes) < 300
