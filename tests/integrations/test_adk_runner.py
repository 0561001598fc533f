"""What the model is sent when ADK's own runner drives the service."""

import pytest
from google.adk.agents import LlmAgent, RunConfig, SequentialAgent
from google.adk.agents.run_config import StreamingMode
from google.adk.apps.app import EventsCompactionConfig
from google.adk.apps.llm_event_summarizer import LlmEventSummarizer
from google.adk.sessions import InMemorySessionService
from google.adk.sessions.base_session_service import GetSessionConfig

from sessions import ClipToolResults, Compression, Store, Truncate
from sessions.integrations.adk import SessionService
from tests.integrations.adk_script import KEYS, Chat, Model, event, track
from tests.support import rules

LIMIT = Compression(threshold=12)


def assert_valid(requests):
    for contents in requests:
        assert rules.violations("gemini", {"contents": contents}) == []


@pytest.fixture
async def chat(target):
    async with Store(target, compression=LIMIT) as store:
        yield Chat(SessionService(store))


async def test_without_compression_the_model_is_sent_what_adks_own_service_sends(store):
    ours, theirs = Chat(SessionService(store)), Chat(InMemorySessionService())
    for chat in (ours, theirs):
        turns = [await chat.say(f"Where are P-{n} and P-{n}b") for n in range(4)]
        await chat.rewind(turns[2])
        await chat.say("And P-9")
        await chat.rewind(turns[3])  # which brings back a turn that was rewound
        await chat.say("Thanks")

    assert ours.model.requests == theirs.model.requests
    assert "P-2b" in str(ours.sent) and "P-9" not in str(ours.sent)


async def test_a_tool_conversation_is_compressed_survives_a_restart_and_rewinds(target):
    async with Store(target, compression=LIMIT) as store:
        chat = Chat(SessionService(store))
        turns = [await chat.say("My booking code is ZX-4471.")]
        turns += [await chat.say(f"Where is P-{n}00") for n in range(1, 10)]
    assert max(map(len, chat.model.requests)) <= 12
    assert_valid(chat.model.requests)

    async with Store(target, compression=LIMIT) as store:
        later = Chat(SessionService(store))
        await later.say("What was my code?")
        assert later.sent[0]["role"] == "user"
        assert "Summary" in str(later.sent[0]) and "ZX-4471" in str(later.sent[0])
        handle = await later.service.session(**KEYS)
        assert len(later.sent) == len((await handle.context(at=(await seq_of(handle)))).messages)
        events = (await later.service.get_session(**KEYS)).events
        assert len([each for each in events if each.content]) == 2 + 9 * 4 + 2

        await later.rewind(turns[2])  # into what was compressed
        await later.say("Anything else?")

        assert later.sent[:5] == chat.model.requests[2]
        assert len(later.sent) == 7 and "P-200" not in str(later.sent)
        assert (await later.service.get_session(**KEYS)).state == {"last": "P-100"}


async def seq_of(handle):
    """Of the moment before the newest reply."""
    return (await handle.history(limit=1))[0].seq - 1


async def test_later_summaries_hold_nothing_of_what_adk_rewound(chat):
    await chat.say("My booking code is ZX-4471.")
    await chat.rewind(await chat.say("My password is QQ-9921."))
    for n in range(6):
        await chat.say(f"Where is P-{n}")

    assert "ZX-4471" in str(chat.sent[0]) and "Summary" in str(chat.sent[0])
    assert "QQ-9921" not in str(chat.model.requests[2:])


async def test_one_long_invocation_is_compressed_as_it_goes(chat):
    request = "Find " + " ".join(f"P-{n}" for n in range(20))
    await chat.say(request)

    assert len(chat.model.requests) == 21
    assert max(map(len, chat.model.requests)) <= 12
    assert all(each[0]["parts"] == [{"text": request}] for each in chat.model.requests)
    assert "P-19" in str(chat.sent[-1])
    assert_valid(chat.model.requests)


async def test_the_model_sees_a_clipped_result_and_the_event_stays_whole(chat):
    await chat.say("Where is P-long")
    await (await chat.service.session(**KEYS)).compress(ClipToolResults(50))
    await chat.say("Thanks")

    assert len(chat.sent) == 5 and "gate 200" not in str(chat.sent)
    assert "gate 0" in str(chat.sent[2]["parts"][0]["function_response"])
    assert "gate 200" in str((await chat.service.get_session(**KEYS)).events[2])
    assert_valid([chat.sent])


async def test_the_stores_own_rewind_undoes_a_checkpoint_and_turns_with_their_state(chat):
    await chat.say("Where is P-1")
    await chat.say("Where is P-2")
    handle = await chat.service.session(**KEYS)
    checkpoint = await handle.compress(Truncate(keep=4))
    await chat.say("Hello")
    assert "P-1" not in str(chat.sent)

    await handle.rewind(checkpoint.before)
    await handle.rewind(undo=1)
    await chat.say("Hello")

    assert "P-1" in str(chat.sent) and len(chat.sent) == 5
    assert (await chat.service.get_session(**KEYS)).state == {"last": "P-1"}


async def test_a_recall_and_a_rewinds_note_reach_the_model(chat):
    await chat.say("The gate code is 7741.")
    await chat.say("Hello")
    handle = await chat.service.session(**KEYS)
    await handle.compress(Truncate(keep=2))
    await chat.say("Send it by the Lisbon ferry on 4 May, booking FY-2210.")
    await handle.rewind(undo=1, summarize=True)
    await handle.recall("gate code")
    await chat.say("Go on")

    assert "FY-2210" in str(chat.sent[-3]) and "7741" in str(chat.sent[-2])


async def test_a_read_of_recent_events_still_brings_the_summary(chat):
    recent = RunConfig(get_session_config=GetSessionConfig(num_recent_events=20))
    await chat.say("My booking code is ZX-4471.")
    for n in range(10):
        await chat.say(f"Where is P-{n}", run_config=recent)

    assert "ZX-4471" in str(chat.sent[0]) and len(chat.sent) <= 12


async def test_adks_own_compaction_works_as_on_its_own_service(store):
    chats = []
    for service in (SessionService(store), InMemorySessionService()):
        compaction = EventsCompactionConfig(
            compaction_interval=2, overlap_size=0, summarizer=LlmEventSummarizer(llm=Model())
        )
        chats.append(chat := Chat(service, compaction=compaction))
        for n in range(5):
            await chat.say(f"Note number {n}")

    assert chats[0].model.requests == chats[1].model.requests
    assert "number 0" not in str(chats[0].sent)


async def test_partial_events_of_a_stream_are_not_stored(chat):
    await chat.say("Hello", run_config=RunConfig(streaming_mode=StreamingMode.SSE))
    history = await (await chat.service.session(**KEYS)).history()
    assert [message.text for message in history] == ["Hello", "Done, in request 1."]


@pytest.mark.filterwarnings("ignore:.*SequentialAgent")
async def test_agents_that_share_a_session_each_get_the_summary(chat):
    first, second = Model(), Model()
    team = [
        LlmAgent(name="finder", model=first, tools=[track]),
        LlmAgent(name="writer", model=second, tools=[track]),
    ]
    chat = Chat(chat.service, agent=SequentialAgent(name="team", sub_agents=team))
    await chat.say("My booking code is ZX-4471.")
    for n in range(6):
        await chat.say(f"Where is P-{n}")

    for model in (first, second):
        assert "ZX-4471" in str(model.requests[-1]) and len(model.requests[-1]) <= 12


async def test_a_clock_that_stands_still_hides_nothing_of_the_window(chat):
    session = await chat.service.create_session(**KEYS)
    for n in range(13):
        await chat.service.append_event(session, event(f"Note {n}: " + "so " * 40, timestamp=5))
    await chat.say("Hello")

    assert "Note 12" in str(chat.sent)
