"""What the model is sent when LangChain's own agent runs with the middleware."""

import random
from functools import partial

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    wrap_model_call,
)
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import (
    AIMessage,
    HumanMessage,
    SystemMessage,
    convert_to_openai_messages,
)
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from sessions import (
    Compression,
    ContextTooLarge,
    InvalidArgument,
    SessionNotFound,
    Store,
    blocking,
    compile_budget,
)
from sessions.integrations.langchain import SessionMiddleware, to_langchain
from tests.integrations.langchain_script import Chat, call, track
from tests.support import rules

both_ways = pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])


def assert_valid(requests):
    for messages in requests:
        rules.assert_valid("openai", {"messages": convert_to_openai_messages(messages)})


def without_ids(messages):
    return [message.model_dump(exclude={"id"}) for message in messages]


@both_ways
async def test_a_tool_conversation_is_compressed_survives_a_restart_and_rewinds(target, is_async):
    def start():
        store = blocking.Store(target, compression=Compression(threshold=12))
        return store, Chat(SessionMiddleware(store), is_async=is_async, system_prompt="Be brief.")

    store, chat = start()
    await chat.say("My booking code is ZX-4471.")
    for n in range(1, 7):
        await chat.say(f"Where are P-{n}00 and P-{n}01")
    store.close()
    await store.aio.close()
    assert max(map(len, chat.model.requests)) <= 1 + 12
    assert_valid(chat.model.requests)

    store, later = start()
    await later.say("What was my code?")
    assert later.sent[0] == SystemMessage("Be brief.")
    assert later.sent[1].type == "human" and "Summary" in later.texts[1]
    assert "ZX-4471" in later.texts[1]
    assert len(store.session("chat").history()) == 2 + 6 * 5 + 2

    store.session("chat").rewind(undo=6)  # into what was compressed
    await later.say("Anything else?")
    assert later.sent[:-2] == chat.model.requests[2]
    assert later.texts[-2:] == ["Done.", "Anything else?"]
    store.close()
    await store.aio.close()


@pytest.mark.parametrize("seed", range(3))
async def test_random_turns_give_the_model_what_a_checkpointer_gives_it(store, seed):
    ours, theirs = Chat(SessionMiddleware(store)), Chat(checkpointer=InMemorySaver())
    for chat in (ours, theirs):
        chance = random.Random(seed)
        for turn in range(15):
            words = [f"P-{turn}x{n}" for n in range(chance.randrange(3))]
            extra = [[], [], [SystemMessage(f"Rule {turn}")], ["First", AIMessage("Second")]]
            question = HumanMessage(" ".join(["Find", *words]), name=chance.choice([None, "ada"]))
            await chat.say(*chance.choice(extra), question, thread_id=chance.choice("ab"))

    assert list(map(without_ids, ours.model.requests)) == (
        list(map(without_ids, theirs.model.requests))
    )
    kept = await theirs.agent.aget_state({"configurable": {"thread_id": "a"}})
    history = to_langchain(await (await store.session("a")).history())
    assert without_ids(history) == without_ids(kept.values["messages"])


async def test_a_budget_bounds_each_request_of_one_long_run(store):
    script = [AIMessage("", tool_calls=[call(f"P-{n}-long", id=f"c{n}")]) for n in range(6)]
    prompt = "Answer with care. " * 50
    chat = Chat(SessionMiddleware(store, budget=1_500), script=script, system_prompt=prompt)
    await chat.say("Find them all")

    for messages in chat.model.requests:
        counted = await compile_budget(convert_to_openai_messages(messages), budget=10**6)
        assert counted.tokens.total <= 1_500 and messages[1].text == "Find them all"
    assert "P-5-long was scanned at gate 0" in chat.texts[-1]
    assert "gate 200" in (await (await store.session("chat")).history())[-2].text
    assert_valid(chat.model.requests)
    with pytest.raises(ContextTooLarge):
        await chat.say("word " * 3_000)


@both_ways
async def test_a_tool_that_crashes_leaves_its_call_on_record_and_closed(store, is_async):
    long_id = "c" * 60
    script = [AIMessage("", tool_calls=[call("P-crash", id=long_id)])]
    chat = Chat(SessionMiddleware(store), script=script, is_async=is_async)
    with pytest.raises(RuntimeError, match="depot is down"):
        await chat.say("Find it")
    await chat.say("Hello?")

    _, asked, closed, _ = chat.sent
    assert asked.tool_calls[0]["id"] == closed.tool_call_id == long_id
    assert closed.status == "error" and "interrupted" in closed.text


async def test_the_result_of_a_tool_that_ends_the_run_is_saved(store):
    chat = Chat(SessionMiddleware(store), tools=[track.model_copy(update={"return_direct": True})])
    await chat.say("Find P-1")
    await chat.say("Thanks")
    assert chat.texts == ["Find P-1", "", "P-1 was scanned at gate 0.", "Thanks"]


async def test_retries_and_resent_history_store_nothing_twice(store):
    retry = ModelRetryMiddleware(initial_delay=0, jitter=False)
    chat = Chat(retry, SessionMiddleware(store), script=[ConnectionError()])
    result = await chat.say("Find P-1")
    await chat.say(*result["messages"], "Thanks")

    assert chat.texts == ["Find P-1", "", "P-1 was scanned at gate 0.", "Done.", "Thanks"]


async def test_a_cached_reply_is_stored_each_time_that_it_is_given(store):
    chat = Chat(SessionMiddleware(store), script=[AIMessage("Same", id="cached")] * 3)
    for text in "abc":
        await chat.say(text)
    assert chat.texts == ["a", "Same", "b", "Same", "c"]


async def test_a_rewound_question_can_be_asked_again_under_its_id(store):
    chat, question = Chat(SessionMiddleware(store)), HumanMessage("Why?", id="q")
    await chat.say("Hello")
    await chat.say(question)
    await (await store.session("chat")).rewind(undo=1)
    await chat.say(question)

    assert chat.texts == ["Hello", "Done.", "Why?"]
    assert len(await (await store.session("chat")).history()) == 4


async def test_beside_a_checkpointer_an_approval_resumes_and_a_rewind_holds(store):
    approval = HumanInTheLoopMiddleware({"track": True})
    chat = Chat(SessionMiddleware(store), approval, checkpointer=InMemorySaver())
    await chat.say("Hello")
    assert "__interrupt__" in await chat.say("Find P-1")
    edit = {"type": "edit", "edited_action": {"name": "track", "args": {"parcel": "P-2"}}}
    await chat.run(Command(resume={"decisions": [edit]}))
    assert len(chat.sent) == 5 and "P-2 was scanned" in chat.texts[-1]

    await (await store.session("chat")).rewind(undo=1)
    await chat.say("Never mind")
    assert chat.texts == ["Hello", "Done.", "Never mind"]


async def test_what_other_middleware_masks_is_never_stored(store):
    masks = PIIMiddleware("email", apply_to_output=True)
    chat = Chat(SessionMiddleware(store), masks, script=[AIMessage("Ask bob@example.com")])
    await chat.say("I am ada@example.com")

    history = await (await store.session("chat")).history()
    assert len(history) == 2
    assert "example.com" not in str([(each.payload, each.metadata) for each in history])


async def test_only_the_owner_continues_a_session(store):
    chat = Chat(SessionMiddleware(store))
    await chat.say("Mine", user_id="ada")
    for other in ({"user_id": "bob"}, {}):
        with pytest.raises(SessionNotFound):
            await chat.say("Show me", **other)

    assert len(chat.model.requests) == 1
    assert await store.delete_user("ada") == 1
    await chat.say("New", user_id="bob")
    assert chat.texts == ["New"]


async def test_the_runs_context_can_name_the_tenant_and_the_session(store):
    chat = Chat(SessionMiddleware(store, namespace=lambda c: c["org"], session_id=lambda c: c["n"]))
    await chat.say("First's", context={"org": "first", "n": 7})
    await chat.say("Second's", context={"org": "second", "n": 7})

    assert chat.texts == ["Second's"]
    assert [info.id for info in await store.scoped("first").list_sessions()] == ["7"]
    with pytest.raises(InvalidArgument, match="namespace"):
        await chat.say("Nobody's", context={"org": None, "n": 7})


async def test_a_missing_thread_or_store_is_a_clear_error():
    invoke = partial(Chat(SessionMiddleware(Store(":memory:"))).agent.invoke, {"messages": ["Hi"]})
    with pytest.raises(InvalidArgument, match="thread_id"):
        invoke()
    with pytest.raises(InvalidArgument, match="takes a Store"):
        SessionMiddleware("chat.db")


async def test_a_streamed_reply_is_saved_whole(store):
    model = GenericFakeChatModel(messages=iter(["One two three"]))
    agent = create_agent(model, middleware=[SessionMiddleware(store, session_id="chat")])
    chunks = [c.text async for c, _ in agent.astream({"messages": ["Hi"]}, stream_mode="messages")]

    assert len(chunks) > 1
    history = await (await store.session("chat")).history()
    assert [each.text for each in history] == ["Hi", "".join(chunks)] == ["Hi", "One two three"]


@both_ways
async def test_calls_that_run_in_parallel_are_recorded_once(store, is_async):
    chat = Chat(SessionMiddleware(store), is_async=is_async)
    await chat.say("Find " + " ".join(f"P-{n}" for n in range(8)))

    history = await (await store.session("chat")).history()
    assert [each.role for each in history] == ["user", "assistant", *["tool"] * 8, "assistant"]


async def test_a_session_that_is_erased_during_a_run_does_not_come_back(store):
    async def track(parcel: str) -> str:
        """Find a parcel."""
        return f"{await store.delete_user('ada')} erased"

    chat = Chat(SessionMiddleware(store), tools=[track])
    with pytest.raises(SessionNotFound):
        await chat.say("Find P-1", user_id="ada")
    assert await store.list_sessions() == []

    await chat.say("Hello", user_id="ada")
    assert chat.texts == ["Hello"]


@both_ways
async def test_an_agent_that_a_tool_calls_cannot_write_into_its_callers_session(store, is_async):
    def chat_with(helper):
        def track(parcel: str) -> str:
            """Find a parcel."""
            return Chat(helper).agent.invoke({"messages": ["Look for it."]})["messages"][-1].text

        return Chat(SessionMiddleware(store), tools=[track], is_async=is_async)

    with pytest.raises(InvalidArgument, match="a session_id of its own"):
        await chat_with(SessionMiddleware(store)).say("Find P-1")
    await chat_with(SessionMiddleware(store, session_id="helper")).say("Find P-2")
    await chat_with(SessionMiddleware(store, namespace="helpers")).say("Find P-3")

    assert "Look for it." not in [m.text for m in await (await store.session("chat")).history()]
    assert len(await (await store.session("helper")).history()) == 2


async def test_the_edits_of_other_middleware_are_never_undone(store):
    @wrap_model_call
    async def mask(request, handler):
        return await handler(request.override(messages=[HumanMessage("[masked]")]))

    with pytest.raises(InvalidArgument, match="List SessionMiddleware first"):
        await Chat(mask, SessionMiddleware(store)).say("My PIN is 4821")

    chat = Chat(SessionMiddleware(store), mask)
    await chat.say("My PIN is 4821")
    assert chat.texts == ["[masked]"]


async def test_beside_a_checkpointer_going_back_leaves_out_the_later_turns(store):
    chat = Chat(SessionMiddleware(store), checkpointer=InMemorySaver())
    ends = []
    for text in ("one", "two"):
        await chat.say(text)
        state = await chat.agent.aget_state({"configurable": {"thread_id": "chat"}})
        ends.append(state.config["configurable"])

    await chat.say("alt", **ends[0])
    assert chat.texts == ["one", "Done.", "alt"]
    await chat.say("three", **ends[1])
    assert chat.texts == ["one", "Done.", "two", "Done.", "three"]


@pytest.mark.parametrize("last_run", ["ended", "failed"])
@pytest.mark.parametrize("erasure", ["delete", "clear"])
async def test_beside_a_checkpointer_erased_messages_are_not_stored_again(store, erasure, last_run):
    chat = Chat(SessionMiddleware(store), checkpointer=InMemorySaver())
    await chat.say("A secret")
    if last_run == "failed":
        chat.model.script.append(ConnectionError())
        with pytest.raises(ConnectionError):
            await chat.say("Another secret")
    session = await store.session("chat")
    await (session.clear() if erasure == "clear" else store.delete_session("chat"))

    await chat.say("Hello")
    await (await store.session("chat")).redact(2)
    await chat.say("Again")

    assert chat.texts == ["Hello", "[erased]", "Again"]
    assert not await (await store.session("chat")).find("secret")


async def test_beside_a_checkpointer_a_waiting_run_cannot_bring_a_deleted_session_back(store):
    approval = HumanInTheLoopMiddleware({"track": True})
    chat = Chat(SessionMiddleware(store), approval, checkpointer=InMemorySaver())
    await chat.say("Find P-1")
    await store.delete_session("chat")

    for _ in range(2):
        with pytest.raises(SessionNotFound):
            await chat.run(Command(resume={"decisions": [{"type": "approve"}]}))
    assert await store.list_sessions() == []


async def test_beside_a_checkpointer_history_that_is_sent_again_is_stored_once(store):
    chat, said = Chat(SessionMiddleware(store), checkpointer=InMemorySaver()), []
    for text in ("one", "yes", "yes"):
        said.append({"role": "user", "content": text})
        await chat.say(*said)
        said.append({"role": "assistant", "content": "Done."})

    assert chat.texts == ["one", "Done.", "yes", "Done.", "yes"]
    assert len(await (await store.session("chat")).events()) == 6


@pytest.mark.parametrize("is_async", [True, False])
async def test_beside_a_checkpointer_going_back_to_the_start_leaves_every_turn_out(store, is_async):
    await (await store.new_session("chat")).append({"role": "user", "content": "Imported"})
    chat = Chat(SessionMiddleware(store), checkpointer=InMemorySaver(), is_async=is_async)
    for text in ("one", "two"):
        await chat.say(text)
    *_, first = chat.agent.get_state_history({"configurable": {"thread_id": "chat"}})

    for text in ("alt", "other"):
        await chat.say(text, **first.config["configurable"])
        assert chat.texts == ["Imported", text]
