"""The usage that a framework keeps in its replies is counted, once."""

import pytest
from google.adk.events import Event
from google.genai import types
from langchain_core.messages import AIMessage, HumanMessage
from pydantic_ai import Agent, ModelResponse, RequestUsage, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from sessions.integrations.adk import SessionService
from sessions.integrations.langchain import SessionMiddleware
from sessions.integrations.langgraph import SessionSaver
from sessions.integrations.pydantic_ai import SessionHistory
from tests.integrations.langchain_script import Chat
from tests.saver.graphs import config


async def assert_counted(store, requests, model):
    total = await store.usage()
    counts = total.requests, total.input_tokens, total.cached_tokens, total.output_tokens
    assert counts == (requests, 100 * requests, 40 * requests, 7 * requests)
    assert list(total.by_model) == [model] and total.cost > 0


@pytest.mark.parametrize("has_saver", [False, True])
async def test_langchains_is_counted_once_even_if_the_reply_is_moved_or_erased(store, has_saver):
    usage = {"input_tokens": 100, "output_tokens": 7, "total_tokens": 107}
    usage["input_token_details"] = {"cache_read": 40}
    reply = AIMessage("Hello", usage_metadata=usage, response_metadata={"model_name": "gpt-5"})
    saver = SessionSaver(store) if has_saver else None
    chat = Chat(SessionMiddleware(store), script=[reply], checkpointer=saver)
    await chat.say(HumanMessage("Hi", id="1"))
    if has_saver:
        await chat.agent.aupdate_state(config(), {"messages": [HumanMessage("Edited", id="1")]})
    await (await store.session("chat")).redact(2)

    await assert_counted(store, 1, "gpt-5")


async def test_each_of_a_pydantic_ai_runs_requests_is_counted(store):
    def answer(messages, _):
        part = TextPart("Done") if len(messages) > 1 else ToolCallPart("look", {})
        usage = RequestUsage(input_tokens=100, cache_read_tokens=40, output_tokens=7)
        return ModelResponse([part], usage=usage)

    def look():
        return "Seen"

    model = FunctionModel(answer, model_name="gpt-5")
    agent = Agent(model, tools=[look], capabilities=[SessionHistory(store)])
    await agent.run("Hi", conversation_id="chat")

    await assert_counted(store, 2, "gpt-5")


async def test_an_adk_events_is_counted(store):
    session = await (service := SessionService(store)).create_session(app_name="a", user_id="ann")
    usage = types.GenerateContentResponseUsageMetadata(
        prompt_token_count=100, cached_content_token_count=40, candidates_token_count=7
    )
    about = {"usage_metadata": usage, "model_version": "gemini-2.5-flash"}
    await service.append_event(
        session, Event(author="a", content=types.ModelContent("Hi"), **about)
    )

    await assert_counted(store, 1, "gemini-2.5-flash")
