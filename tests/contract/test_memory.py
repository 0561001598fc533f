"""Each adapter gets memory under its framework's real runner, with nothing added by the user."""

import json

import pytest
from agents import Runner
from google.adk.events.event_actions import EventActions, EventCompaction
from pydantic_ai import Agent, ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from sessions import Compression, InvalidArgument, Memory, Store
from sessions.integrations.adk import SessionService
from sessions.integrations.langchain import SessionMiddleware
from sessions.integrations.langgraph import SessionSaver
from sessions.integrations.openai_agents import AgentsSession
from sessions.integrations.pydantic_ai import SessionHistory
from tests.integrations import adk_script, agents_script, langchain_script
from tests.saver import graphs

FACT, QUESTION = "The lockbox at the cabin opens with 4821-K.", "What opens the lockbox?"
FORGETFUL = Compression(threshold=10, compressor=lambda *_, **__: "They talked.")


async def agents(store, chat, text, **options):
    agent = agents_script.scripted(agents_script.says("Fine."))
    await Runner.run(agent, text, session=AgentsSession(chat, store, user_id="ada", **options))
    return [json.dumps(item["content"]) for item in agents_script.sent(agent)[-1]]


async def agents_streamed(store, chat, text, **options):
    agent = agents_script.scripted(agents_script.says("Fine."))
    items = [{"role": "user", "content": [{"type": "input_text", "text": text}]}]
    session = AgentsSession(chat, store, user_id="ada", **options)
    async for _ in Runner.run_streamed(agent, items, session=session).stream_events():
        pass
    return [json.dumps(item["content"]) for item in agents_script.sent(agent)[-1]]


async def adk(store, chat, text, **options):
    talk = adk_script.Chat(SessionService(store, **options))
    run = talk.runner.run_async(user_id="ada", session_id=chat, new_message=adk_script.said(text))
    async for _ in run:
        pass
    return [part["text"] for content in talk.sent for part in content["parts"]]


async def langchain(store, chat, text, **options):
    talk = langchain_script.Chat(SessionMiddleware(store, **options))
    await talk.say(text, thread_id=chat, user_id="ada")
    return talk.texts


async def langgraph(store, chat, text, **options):
    saver, sent = SessionSaver(store, **options), []

    async def reply(state):
        sent[:] = graphs.texts(await saver.acontext(state["messages"]))
        return {"messages": [("ai", "Fine.")]}

    await graphs.chain(saver, reply).ainvoke(
        {"messages": [text]}, graphs.config(chat, user_id="ada")
    )
    return sent


async def pydantic_ai(store, chat, text, **options):
    sent = []

    def reply(messages, _):
        sent[:] = [part.content for message in messages for part in message.parts]
        return ModelResponse([TextPart("Fine.")])

    history = SessionHistory(store, owner=lambda _: "ada", **options)
    agent = Agent(FunctionModel(reply), system_prompt="Be brief.", capabilities=[history])
    result = await agent.run(text, conversation_id=chat)
    assert sent[0] == "Be brief."
    assert "Quoted history" not in str(result.all_messages())
    return sent


every_adapter = pytest.mark.parametrize(
    "say", [agents, agents_streamed, adk, langchain, langgraph, pydantic_ai]
)


async def tell_and_bury(say, store, **options):
    await say(store, "chat", FACT, **options)
    for day in range(8):
        await say(store, "chat", f"Plan day {day}.", **options)


async def newest_session(store):
    return await store.session((await store.list_sessions(user_id="ada"))[0].id)


@every_adapter
async def test_a_compressed_detail_is_quoted_for_its_turn_alone_and_never_saved(target, say):
    async with Store(target, compression=FORGETFUL) as store:
        await tell_and_bury(say, store)

        *earlier, quotation, question = await say(store, "chat", QUESTION)

        assert "4821-K" in quotation and QUESTION in question
        assert "4821-K" not in str(earlier)
        session = await newest_session(store)
        assert (await session.context()).recalled[0].message.text == FACT
        assert not await session.find("Quoted history")
        assert "4821-K" not in str(await say(store, "chat", "Thanks!"))


@every_adapter
async def test_an_adapter_can_turn_memory_off(tmp_path, say):
    async with Store(tmp_path / "chat.db", compression=FORGETFUL) as store:
        await tell_and_bury(say, store)

        assert "4821-K" not in str(await say(store, "chat", QUESTION, memory=Memory(enabled=False)))


@every_adapter
@pytest.mark.parametrize("given_to", ["store", "adapter"])
async def test_a_new_chat_knows_what_an_old_one_said(tmp_path, say, given_to):
    memory = {"memory": Memory(scope="user")}
    async with Store(tmp_path / "chat.db", **memory if given_to == "store" else {}) as store:
        options = memory if given_to == "adapter" else {}
        await say(store, "old", FACT, **options)

        *_, quotation, question = await say(store, "new", QUESTION, **options)

        assert "4821-K" in quotation and QUESTION in question
        assert (await (await newest_session(store)).context()).recalled


@pytest.mark.parametrize("say", [agents, langchain, langgraph, pydantic_ai])
async def test_the_recorded_request_has_the_quotation_before_the_question(tmp_path, say):
    async with Store(tmp_path / "chat.db", compression=FORGETFUL) as store:
        await tell_and_bury(say, store)
        await say(store, "chat", QUESTION)
        session = await newest_session(store)

        sent = await session.sent((await session.history())[-1].seq)

        assert "4821-K" in str(sent.messages[-2]) and QUESTION in str(sent.messages[-1])


async def test_adk_quotes_no_event_of_a_branch_and_lists_no_quotation(tmp_path):
    async with Store(tmp_path / "chat.db", compression=FORGETFUL) as store:
        service = SessionService(store)
        session = await service.create_session(**adk_script.KEYS)
        for text, branch in (("The spare lockbox opens with 7733-Z.", "team.left"), (FACT, None)):
            said = adk_script.said(text, "model")
            await service.append_event(
                session, adk_script.event(content=said, author="left", branch=branch)
            )
        for day in range(8):
            await adk(store, "chat", f"Plan day {day}.")

        [quoted] = [text for text in await adk(store, "chat", QUESTION) if "Quoted history" in text]

        assert "4821-K" in quoted and "7733-Z" not in quoted
        assert "Quoted history" not in str((await service.get_session(**adk_script.KEYS)).events)


async def test_adk_may_not_store_a_summary_of_quotations_from_other_sessions(tmp_path):
    async with Store(tmp_path / "chat.db", memory=Memory(scope="user")) as store:
        service = SessionService(store)
        session = await service.create_session(**adk_script.KEYS)
        summary = EventCompaction(
            start_timestamp=0, end_timestamp=1, compacted_content=adk_script.said(FACT, "model")
        )
        event = adk_script.event(author="user", actions=EventActions(compaction=summary))

        with pytest.raises(InvalidArgument, match="EventsCompactionConfig"):
            await service.append_event(session, event)

        assert not (await service.get_session(**adk_script.KEYS)).events
