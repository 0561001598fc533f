"""The service's own calls, beside ADK's SQLite service."""

import asyncio
import random
from copy import deepcopy
from datetime import UTC, datetime, timedelta

import pytest
from google.adk.errors import StaleSessionError
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.events import Event, EventActions
from google.adk.events._rewind_events import get_active_events
from google.adk.sessions import BufferedSessionService, Session
from google.adk.sessions.base_session_service import GetSessionConfig
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.genai import types
from google.genai.types import Content, Part

import sessions
from sessions import Compression, InvalidArgument, SessionsError, Store, blocking
from sessions.integrations.adk import SessionService
from tests.integrations.adk_script import KEYS, Chat, event, said

LATER = 4e9  # after any session is created


@pytest.fixture
def service(store):
    return SessionService(store)


def described(answer):
    if isinstance(answer, Session):
        time = answer.last_update_time if answer.last_update_time >= LATER else "created"
        return answer.app_name, answer.user_id, answer.id, answer.state, answer.events, time
    return [described(each) for each in answer.sessions] if hasattr(answer, "sessions") else answer


def random_event(chance, number):
    keys = chance.sample(["a", "b", "app:a", "user:a", "user:b", "temp:a"], chance.randrange(3))
    values = [number, None, 0.1 + 0.2, {"deep": [None, "é"]}, datetime(2030, 1, 1, tzinfo=UTC)]
    actions = EventActions(state_delta={key: chance.choice(values) for key in keys})
    if is_rewind := chance.random() < 0.15:
        actions.rewind_before_invocation_id = f"i{chance.randrange(6)}"
    return Event(
        id=f"e{number}",
        invocation_id=f"r{number}" if is_rewind else f"i{chance.randrange(6)}",
        author="user",
        content=None if is_rewind else chance.choice([None, said(f"Text {number}")]),
        partial=chance.random() < 0.1,
        timestamp=LATER + number,
        actions=actions,
    )


async def play(service, seed):
    chance, held, answers = random.Random(seed), [], []
    for step in range(120):
        app, user = chance.choices(["a", "a/b"], [5, 1])[0], chance.choice(["b/c", "c"])
        owner = {"app_name": app, "user_id": user}
        keys = {**owner, "session_id": chance.choice(["s", " s ", "%2F"])}
        kind = chance.choices("cglduaa", [3, 5, 2, 0.3, 1, 5, 5])[0]
        events = [random_event(chance, 10 * step + n) for n in range(chance.choice([1, 1, 3]))]
        try:
            if kind == "c":
                answer = await service.create_session(**keys, state=events[0].actions.state_delta)
            elif kind == "g":
                config = GetSessionConfig(
                    num_recent_events=chance.choice([None, None, 0, 1, 4]),
                    after_timestamp=chance.choice([None, None, LATER + 5 * step]),
                )
                answer = await service.get_session(**keys, config=config)
            elif kind == "l":
                answer = await service.list_sessions(
                    app_name=app, user_id=chance.choice([user, None])
                )
            elif kind == "d":
                answer = await service.delete_session(**keys)
                held = [s for s in held if (s.app_name, s.user_id) != (app, user)]
            elif kind == "u":
                answer = await service.get_user_state(**owner)
            elif held:
                session = chance.choice(held[-2:])
                answer = await service.append_events(session, events), described(session)
            else:
                continue
        except (StaleSessionError, AlreadyExistsError) as error:
            answer = type(error)
        if isinstance(answer, Session):
            held.append(answer)
        answers.append(deepcopy(described(answer)))
    return answers


@pytest.mark.parametrize("seed", range(4))
async def test_random_operations_get_the_answers_of_adks_own_service(service, tmp_path, seed):
    expected = await play(SqliteSessionService(str(tmp_path / "adk.db")), seed)
    assert await play(service, seed) == expected
    assert StaleSessionError in expected

    for listed in (await service.list_sessions(app_name="a")).sessions:
        keys = {"app_name": "a", "user_id": listed.user_id, "session_id": listed.id}
        live = get_active_events((await service.get_session(**keys)).events)
        window = (await (await service.session(**keys)).context()).messages
        assert [each["parts"][0]["text"] for each in window] == [
            each.content.parts[0].text for each in live if each.content
        ]


async def test_events_of_every_shape_come_back_exactly(service):
    call = types.FunctionCall(id="c1", name="look", args={"at": None, "$ref": [1.5]})
    result = types.FunctionResponse(id="c1", name="look", response={"output": None})
    picture = Part.from_bytes(data=bytes(range(256)), mime_type="image/png")
    contents = [
        Content(role="user", parts=[Part(text="Nul \0 and 😀"), picture]),
        Content(role="model", parts=[Part(function_call=call, thought_signature=b"\xfb\xff")]),
        Content(role="user", parts=[Part(function_response=result)]),
        Content(role="model", parts=[Part(function_response=result)]),
        Content(role="user", parts=[Part(function_call=call)]),
        Content(role="model", parts=[Part(function_call=types.FunctionCall())]),
        Content(role="model", parts=[Part(executable_code={"code": "1", "language": "PYTHON"})]),
        Content(role="model", parts=[Part(), Part(text="")]),
        Content(role="narrator", parts=[Part(text="Meanwhile")]),
        Content(parts=[Part(text="No role")]),
        Content(role="model"),
    ]
    events = [Event(author="clerk", content=content) for content in contents] + [
        Event(input_transcription=types.Transcription(text="Spoken"), branch="a.b"),
        Event(error_code="SAFETY", long_running_tool_ids={"c1"}, output={"n": [1]}, node_path="w"),
        Event(usage_metadata={"prompt_token_count": 7}, custom_metadata={"k": None}),
        Event(actions=EventActions(agent_state={}, artifact_delta={"f": 1}, escalate=False)),
    ]
    await service.append_events(await service.create_session(**KEYS), events)

    assert (await service.get_session(**KEYS)).events == events


async def test_a_batch_with_a_bad_event_stores_nothing(service):
    session, deep = await service.create_session(**KEYS), {}
    for _ in range(150):
        deep = {"in": deep}
    with pytest.raises(SessionsError):
        await service.append_events(
            session, [event("Fine", delta={"user:a": 1}), event(custom_metadata=deep)]
        )

    stored = await service.get_session(**KEYS)
    assert (stored.events, stored.state, session.events, session.state) == ([], {}, [], {})


async def test_a_serialised_session_is_stale_only_if_it_is_behind(service):
    session = await service.create_session(**KEYS)
    old = Session.model_validate_json(session.model_dump_json())
    await service.append_event(session, event("One", timestamp=LATER))
    await service.append_event(Session.model_validate_json(session.model_dump_json()), event("Two"))

    with pytest.raises(StaleSessionError):
        await service.append_event(old, event("Three"))


async def test_compression_leaves_a_session_fresh_and_a_rewind_makes_it_stale(service):
    session = await service.create_session(**KEYS)
    await service.append_events(session, [event(f"Note {n} " + "so " * 40) for n in range(30)])
    handle = await service.session(**KEYS)
    assert await handle.compress()
    await service.append_event(session, event("Next"))

    await handle.rewind(undo=1)
    with pytest.raises(StaleSessionError):
        await service.append_event(session, event("Late"))


async def test_state_is_right_in_short_reads_of_a_long_session_that_is_rewound(service):
    session = await service.create_session(**KEYS, state={"first": 0})
    for n in range(6):
        await service.append_events(session, [event("Hi", delta={"n": n, f"k{n}": 1})] * 100)
    await (await service.session(**KEYS)).rewind(150)

    short = await service.get_session(**KEYS, config=GetSessionConfig(num_recent_events=1))
    [listed] = (await service.list_sessions(app_name="depot")).sessions
    assert short.state == listed.state == {"first": 0, "n": 1, "k0": 1, "k1": 1}


async def test_a_fork_is_a_session_of_adks_with_the_same_past(service):
    session = await service.create_session(**KEYS, state={"a": 1})
    await service.append_event(session, event("Hello", delta={"b": 2}))
    await (await service.session(**KEYS)).fork(id="depot/ada/copy")

    fork = await service.get_session(**{**KEYS, "session_id": "copy"})
    assert (fork.events, fork.state) == (session.events, {"a": 1, "b": 2})


async def test_tenants_share_neither_sessions_nor_state(store):
    first, second = SessionService(store.scoped("a")), SessionService(store.scoped("b"))
    await first.create_session(**KEYS, state={"app:plan": "gold", "user:name": "Ada"})

    assert await second.get_session(**KEYS) is None
    assert (await second.create_session(**KEYS)).state == {}


@pytest.mark.parametrize("is_stored", [True, False])
async def test_shared_state_goes_with_its_event_when_a_crash_comes_between_them(
    store, service, monkeypatch, is_stored
):
    session = await service.create_session(**KEYS, state={"user:seat": "aisle"})
    append = sessions.Session.append

    async def crashing(*arguments, **options):
        if is_stored:
            await append(*arguments, **options)
        raise asyncio.CancelledError

    with monkeypatch.context() as patched, pytest.raises(asyncio.CancelledError):
        patched.setattr(sessions.Session, "append", crashing)
        await service.append_event(session, event("Hi", delta={"user:seat": "window", "app:n": 1}))

    expected = {"user:seat": "window", "app:n": 1} if is_stored else {"user:seat": "aisle"}
    restarted = SessionService(store)
    [listed] = (await restarted.list_sessions(app_name="depot")).sessions
    other = await restarted.create_session(app_name="depot", user_id="ada")
    assert listed.state == other.state == expected

    await restarted.append_event(other, event("Later", delta={"user:seat": "middle"}))
    assert (await restarted.get_session(**KEYS)).state == expected | {"user:seat": "middle"}


async def test_prune_spares_shared_state_that_is_still_read(store, service):
    await service.create_session(**KEYS, state={"app:plan": "gold"})
    await (await store.session("depot")).update_metadata({"touched": 0})  # as if long ago
    cutoff = (await store.list_sessions())[0].updated_at + timedelta(microseconds=1)
    await service.get_session(**KEYS)

    assert await store.prune(older_than=cutoff) == 1
    assert (await service.create_session(**KEYS)).state == {"app:plan": "gold"}


def test_it_takes_a_blocking_store_and_refuses_a_path(tmp_path):
    with blocking.Store(tmp_path / "chat.db") as store:
        blocking.run(SessionService(store).create_session(**KEYS))
        assert store.session("depot/ada/chat").user_id == "ada"
    with pytest.raises(InvalidArgument, match="takes a Store"):
        SessionService("chat.db")


async def test_a_long_session_shows_what_another_process_did_to_it(target, service):
    async def texts():
        read = await service.get_session(**KEYS)
        found = [each.content.parts[0].text for each in read.events]
        read.events[0].content.parts[0].text = "Changed by the caller"
        return found

    notes = [f"Note {n}" for n in range(100)]
    await service.append_events(await service.create_session(**KEYS), list(map(event, notes)))
    assert await texts() == await texts() == notes

    async with Store(target) as elsewhere:
        other = SessionService(elsewhere)
        handle = await other.session(**KEYS)
        await handle.rewind(50)
        await other.append_event(await other.get_session(**KEYS), event("Next"))
        assert await texts() == [*notes[:50], "Next"]
        await handle.rewind(100)
        assert await texts() == notes

        await handle.redact(2)
        await other.list_sessions(app_name="depot")  # which keeps a digest again
        assert await texts() == [notes[0], "[erased]", *notes[2:]]

        await other.delete_session(**KEYS)
        await other.append_events(await other.create_session(**KEYS), [event("New")] * 100)
        assert await texts() == ["New"] * 100


@pytest.mark.filterwarnings("ignore:.*EXPERIMENTAL")
async def test_a_buffered_service_can_wrap_it(target):
    async with Store(target, compression=Compression(threshold=12)) as store:
        buffered = BufferedSessionService(SessionService(store))
        chat = Chat(buffered)
        for n in range(8):
            await chat.say(f"Where is P-{n}")
        await buffered.flush()

        assert len(await (await store.session("depot/ada/chat")).history()) == 32
        assert "Summary" in str(chat.sent[0]) and "P-7" in str(chat.sent[-1])


async def test_a_long_session_and_its_fork_go_their_own_ways(service):
    session = await service.create_session(**KEYS)
    await service.append_events(session, [event("Shared", delta={"n": 0})] * 70)
    await (await service.session(**KEYS)).fork(69, id="depot/ada/copy")
    await service.get_session(**KEYS)
    keys = {**KEYS, "session_id": "copy"}
    await service.append_event(await service.get_session(**keys), event("Own", delta={"n": 1}))

    fork, source = await service.get_session(**keys), await service.get_session(**KEYS)
    assert (fork.state, fork.events[-1].content) == ({"n": 1}, said("Own"))
    assert (source.state, source.events) == ({"n": 0}, session.events)


async def test_a_sessions_context_is_what_the_gemini_sdk_takes(service):
    await Chat(service).say("Where is P-1?")

    context = await (await service.session(**KEYS)).context()

    contents = [Content.model_validate(each) for each in context.request()["contents"]]
    assert [each.role for each in contents] == ["user", "model", "user", "model"]
