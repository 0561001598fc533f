"""What must be gone is looked for in the database's own bytes."""

import pytest
from google.adk.events import EventActions
from google.adk.events.event_actions import EventCompaction
from google.genai.types import Content, FunctionResponse, Part

from sessions import Compression, EventNotFound, Store
from sessions.integrations.adk import SessionService
from tests.integrations.adk_script import KEYS, Chat, event, said


@pytest.fixture
async def service(tmp_path):
    async with Store(tmp_path / "chat.db", compression=Compression(threshold=12)) as store:
        yield SessionService(store)


def is_on_disk(folder, text):
    return any(text.encode() in path.read_bytes() for path in folder.iterdir())


async def test_redact_leaves_no_copy_and_the_conversation_goes_on(service, tmp_path):
    chat = Chat(service)
    await chat.say("Hello")
    await chat.say("Where is P-SECRET77")
    await service.list_sessions(app_name="depot")  # which keeps a digest of the state
    handle = await service.session(**KEYS)
    for message in (await handle.history())[2:5]:
        await handle.redact(message.seq)
    await chat.say("Thanks")

    assert not is_on_disk(tmp_path, "SECRET77")
    assert [each["role"] for each in chat.sent] == ["user", "model"] * 3 + ["user"]
    assert "function_call" in chat.sent[3]["parts"][0]
    assert "function_response" in chat.sent[4]["parts"][0]


async def test_redact_event_takes_both_kinds_of_summary_with_it(service, tmp_path):
    session = await service.create_session(**KEYS)
    secret = await service.append_event(session, event("My code is ZX-4471."))
    compaction = EventCompaction(
        start_timestamp=0, end_timestamp=secret.timestamp, compacted_content=said("Code ZX-4471")
    )
    await service.append_event(session, event(actions=EventActions(compaction=compaction)))
    chat = Chat(service)
    for n in range(4):
        await chat.say(f"Where is P-{n}")
    assert "ZX-4471" in (await (await service.session(**KEYS)).context()).summary

    await service.redact_event(**KEYS, event_id=secret.id)
    await chat.say("Thanks")

    assert "ZX-4471" not in str(chat.sent) and not is_on_disk(tmp_path, "ZX-4471")
    with pytest.raises(EventNotFound):
        await service.redact_event(**KEYS, event_id="unknown")


@pytest.mark.plain
async def test_delete_user_erases_their_sessions_and_state_in_every_app(service, tmp_path):
    for app in ("depot", "shop"):
        state = {"user:card": "4111-ada", "app:plan": "gold", "temp:pin": "never-stored"}
        session = await service.create_session(app_name=app, user_id="ada", state=state)
        await service.append_event(session, event("Card 4111-ada", delta=state))
    await service.create_session(app_name="depot", user_id="bob")
    await service.store.close()
    assert is_on_disk(tmp_path, "4111-ada") and not is_on_disk(tmp_path, "never-stored")

    await service.store.delete_user("ada")

    assert not is_on_disk(tmp_path, "4111-ada")
    [left] = (await service.list_sessions(app_name="depot")).sessions
    assert (left.user_id, left.state) == ("bob", {"app:plan": "gold"})


async def test_credentials_and_isolated_events_reach_no_summary_or_search(service):
    token = FunctionResponse(id="a1", name="adk_request_credential", response={"key": "TK-8812"})
    hidden = [
        event(content=Content(role="user", parts=[Part(function_response=token)])),
        event("The task's key is TK-8812.", isolation_scope="task"),
    ]
    await service.append_events(await service.create_session(**KEYS), hidden)

    handle = await service.session(**KEYS)
    assert (await handle.context()).messages == [] == await handle.search("TK-8812")
    assert (await service.get_session(**KEYS)).events == hidden


def summary(text, through):
    compaction = EventCompaction(
        start_timestamp=0, end_timestamp=through.timestamp, compacted_content=said(text)
    )
    return event(actions=EventActions(compaction=compaction))


async def exported(service):
    handle = await service.session(**KEYS)
    return str([await handle.export(), (await service.get_session(**KEYS)).model_dump()])


@pytest.mark.parametrize("is_one_batch", [False, True])
async def test_adks_own_summaries_go_with_what_they_cover_and_nothing_else_does(
    store, is_one_batch
):
    service = SessionService(store)
    session, secret, later = await service.create_session(**KEYS), event("ZX-4471"), event("Later")
    events = [secret, summary("In other words", secret), later, summary("Said again", later)]
    for batch in [events] if is_one_batch else [[each] for each in events]:
        await service.append_events(session, batch)
    handle = await service.session(**KEYS)

    await handle.redact(1)

    assert [message.erased for message in await handle.history()] == [True, True, False, True]
    await service.append_event(await service.get_session(**KEYS), summary("A new one", later))
    assert "A new one" in await exported(service)


async def test_a_summary_that_adk_wrote_before_an_erasure_is_stored_erased(store):
    service = SessionService(store)
    session = await service.create_session(**KEYS)
    secret = await service.append_event(session, event("ZX-4471"))

    await (await service.session(**KEYS)).redact(1)
    await service.append_event(session, event("The run goes on."))
    await service.append_event(session, summary("The code is ZX-4471", secret))

    assert "ZX-4471" not in await exported(service) + str(session.model_dump())


async def test_a_value_that_a_rewind_restored_goes_with_the_event_that_set_it(store):
    service = SessionService(store)
    chat = Chat(service)
    await chat.say("Hello", state_delta={"card": "4111-SECRET", "seat": "aisle"})
    await chat.say("Hello again", state_delta={"meal": "fish"})
    await chat.rewind(await chat.say("Change it", state_delta={"card": "other"}))
    assert (await service.get_session(**KEYS)).state["card"] == "4111-SECRET"

    await (await service.session(**KEYS)).redact(1)

    assert "4111-SECRET" not in await exported(service)
    assert (await service.get_session(**KEYS)).state == {"meal": "fish"}


async def test_the_sessions_metadata_holds_no_value_of_an_events_delta(store):
    service = SessionService(store)
    session = await service.create_session(**KEYS)
    await service.append_events(session, [event("Hi", delta={"card": "4111"})] + [event("On")] * 70)

    for reader in service, SessionService(store):
        [listed] = (await reader.list_sessions(app_name="depot")).sessions
        assert listed.state == {"card": "4111"}
    assert "card" not in str((await (await service.session(**KEYS)).info()).metadata)


async def test_redact_event_reaches_a_rewound_event_and_the_shared_values_that_it_set(store):
    service = SessionService(store)
    session = await service.create_session(**KEYS)
    delta = {"user:card": "4111-SECRET", "app:note": "4111-SECRET", "user:seat": "aisle"}
    secret = await service.append_event(session, event("Hi", delta=delta))
    await service.append_event(session, event("On", delta={"user:seat": "window"}))
    await (await service.session(**KEYS)).rewind(0)

    await service.redact_event(**KEYS, event_id=secret.id)

    assert "4111-SECRET" not in await exported(service)
    assert (await service.get_session(**KEYS)).state == {"user:seat": "window"}
