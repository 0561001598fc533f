"""Each adapter follows its framework's model, records its requests and recovers from a refusal."""

import json
from base64 import b64decode

import pytest
from agents import Agent as AgentsAgent
from agents import OpenAIResponsesModel, RunConfig, Runner
from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.runners import Runner as AdkRunner
from google.genai.types import Content, Part
from langchain_core.messages import AIMessage, HumanMessage
from pydantic_ai import Agent, BinaryContent
from pydantic_ai.messages import CompactionPart, ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from devkit.build import turns
from devkit.pictures import image, picture, showing
from sessions import Compression, InvalidArgument, Model, Store, is_signed_thinking
from sessions.integrations.adk import SessionPlugin, SessionService
from sessions.integrations.langchain import SessionMiddleware
from sessions.integrations.openai_agents import AgentsSession, within_budget
from sessions.integrations.pydantic_ai import SessionHistory
from tests.integrations import adk_script, agents_script, langchain_script
from tests.support.provider import Provider, Reply
from tests.support.rules.limits import images_in

LONG = "Please tell me more about the weather in Oslo. " * 12
TOO_LONG = "This model's maximum context length is 1200 tokens."


@pytest.fixture
async def store():
    async with Store(":memory:") as opened:
        yield opened


@pytest.fixture
def provider():
    with Provider() as running:
        yield running


async def sent_for_each_reply(session):
    replies = [message for message in await session.history() if message.role == "assistant"]
    return [await session.sent(reply.seq) for reply in replies]


def pydantic_agent(provider, store, name, **options):
    model = OpenAIChatModel(name, provider=OpenAIProvider(openai_client=provider.openai()))
    agent = Agent(model, instructions="Be brief.", capabilities=[SessionHistory(store, **options)])
    agent.tool_plain(name="look")(
        lambda: BinaryContent(b64decode(picture(8, 8)), media_type="image/png")
    )
    return agent


async def test_pydantic_ai_names_old_images_for_a_model_without_vision_and_keeps_them(
    provider, store
):
    provider.script.append(Reply(calls=[("look", {})]))
    photo = BinaryContent(b64decode(picture(9, 9)), media_type="image/png")
    await pydantic_agent(provider, store, "gpt-4o").run(
        ["What is this?", photo], conversation_id="chat"
    )

    result = await pydantic_agent(provider, store, "o3-mini").run("Sure?", conversation_id="chat")
    await pydantic_agent(provider, store, "gpt-4o", model=Model("ours", max_images=1)).run(
        "And?", conversation_id="chat"
    )

    assert [len(list(images_in(each.body))) for each in provider.requests] == [1, 2, 0, 1]
    assert "[image: image/png]" in json.dumps(provider.requests[2].body)
    assert "[image: image/png]" not in str(result.all_messages())


async def test_pydantic_ai_alternates_roles_after_a_summary_and_stores_no_stand_in(provider, store):
    agent = pydantic_agent(
        provider, store, "gemma-3-27b-it", compression=Compression(threshold=8, keep_recent=2)
    )

    for n in range(12):
        result = await agent.run(f"{n}. {LONG}", conversation_id="chat")

    assert any("Go on." in json.dumps(each.body) for each in provider.requests)
    assert len(await (await store.session("chat")).history()) == 24
    assert "Go on." not in str(result.all_messages())


async def test_pydantic_ai_records_each_request_of_a_run(provider, store):
    provider.script += ["Hello.", Reply(calls=[("look", {})]), "A square."]
    agent = pydantic_agent(provider, store, "gpt-4o")
    for words in ("Hi.", "Look."):
        await agent.run(words, conversation_id="chat")

    recorded = await sent_for_each_reply(await store.session("chat"))

    for context, request in zip(recorded, provider.requests, strict=True):
        # Pydantic AI words a result's attachment in its own way, with a system message.
        roles = [m["role"] for m in request.body["messages"][1:] if m["role"] != "system"]
        assert [m["role"] for m in context.messages[1:]] == roles
        assert (context.model, context.system_prompt) == ("gpt-4o", "Be brief.")
        assert context.request()["tools"][0]["function"]["name"] == "look"


@pytest.mark.parametrize("streams", [False, True])
async def test_pydantic_ai_recovers_from_a_refusal_and_records_no_request_that_it_shortened(
    provider, store, streams
):
    agent = pydantic_agent(provider, store, "local")
    for _ in range(30):
        await agent.run(LONG, conversation_id="chat")
    provider.context_window = 4_000

    for _ in range(3):
        if streams:
            async with agent.run_stream("And?", conversation_id="chat") as run:
                await run.get_output()
        else:
            await agent.run("And?", conversation_id="chat")

    assert len(provider.requests) == 34
    recorded = await sent_for_each_reply(await store.session("chat"))
    assert recorded[30] is None and recorded[31].summary


async def test_pydantic_ais_compaction_outlasts_compression_and_precedes_the_summary(store):
    requests = []

    def reply(messages, _):
        requests.append(messages)
        compaction = CompactionPart("So far.", provider_name="anthropic")
        return ModelResponse(
            [compaction, TextPart("On.")] if len(requests) == 3 else [TextPart("Yes.")]
        )

    history = SessionHistory(store, compression=Compression(threshold=10))
    for _ in range(20):
        await Agent(FunctionModel(reply), capabilities=[history]).run(LONG, conversation_id="chat")

    shown = str(requests[-1])
    assert 0 < shown.index("CompactionPart(") < shown.index("[Summary of the earlier")


class Named(langchain_script.Model):
    model_name: str = "o3-mini"
    most_characters: int = 10**9

    def _generate(self, messages, *rest, **options):
        if sum(len(message.text) for message in messages) > self.most_characters:
            self.requests.append(messages)
            raise RuntimeError(TOO_LONG)
        return super()._generate(messages, *rest, **options)


def langchain_chat(store, monkeypatch, *, is_async=True, **options):
    monkeypatch.setattr(langchain_script, "Model", Named)
    return langchain_script.Chat(
        SessionMiddleware(store, **options), is_async=is_async, system_prompt="Be brief."
    )


async def test_langchain_follows_its_models_rules_and_records_each_request(store, monkeypatch):
    chat = langchain_chat(store, monkeypatch)

    await chat.say(HumanMessage([{"type": "text", "text": "Where is P-1 ?"}, image(picture())]))

    assert "base64" not in str(chat.model.requests) and "[image: image/png]" in str(chat.sent)
    recorded = await sent_for_each_reply(await store.session("chat"))
    assert (
        [len(each.messages) for each in recorded] == list(map(len, chat.model.requests)) == [2, 4]
    )
    assert recorded[1].system_prompt == "Be brief." and recorded[1].request()["tools"]


@pytest.mark.parametrize("is_async", [True, False])
async def test_langchain_recovers_from_a_refusal_and_from_nothing_else(
    tmp_path, monkeypatch, is_async
):
    async with Store(tmp_path / "chat.db") as store:
        chat = langchain_chat(store, monkeypatch, is_async=is_async)
        for _ in range(20):
            await chat.say(LONG)
        chat.model.most_characters = 6_000

        for _ in range(3):
            await chat.say("And?")

        assert len(chat.model.requests) == 24 and "[Summary" in chat.texts[1]
        chat.model.script.append(RuntimeError("Overloaded."))
        with pytest.raises(RuntimeError, match="Overloaded"):
            await chat.say("And?")
        assert len(chat.model.requests) == 25


async def test_a_name_given_to_an_adapter_sets_the_budget_and_must_be_known(store, monkeypatch):
    chat = langchain_chat(store, monkeypatch, model=Model("ours", input_tokens=1_500))
    for _ in range(20):
        await chat.say(LONG)

    assert "[Summary" in chat.texts[1]
    with pytest.raises(InvalidArgument, match="not known"):
        await langchain_chat(store, monkeypatch, model="our-own").say("Hi")


async def test_langchain_strips_bedrocks_and_a_gateways_stale_thinking(store, monkeypatch):
    chat = langchain_chat(store, monkeypatch)
    chat.model.model_name = "us.anthropic.claude-opus-5-5"
    block = {"type": "reasoning_content", "reasoning_content": {"text": "Hm.", "signature": "c2ln"}}
    blocks = {"thinking_blocks": [{"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}]}
    chat.model.script.append(
        AIMessage([block, {"type": "text", "text": "Yes."}], additional_kwargs=blocks)
    )
    await chat.say("A secret.")
    await chat.say("And?")
    assert repr(chat.sent).count("c2ln") == 2

    await (await store.session("chat")).redact(1)
    await chat.say("So?")

    assert "c2ln" not in repr(chat.sent) and "Yes." in chat.texts


@pytest.mark.parametrize(
    ("block", "is_signed"),
    [
        ({"type": "redacted_thinking", "data": "x"}, True),
        ({"type": "reasoning", "reasoning": "Hm.", "extras": {"signature": "x"}}, True),
        ({"part_kind": "thinking", "signature": "x", "provider_name": "bedrock"}, True),
        ({"part_kind": "thinking", "signature": "x", "provider_name": "openai"}, False),
        ({"type": "reasoning.encrypted", "data": "x", "format": "google-gemini-v1"}, False),
        ({"type": "thinking", "thinking": "Hm."}, False),
        ({"type": "image", "data": "x"}, False),
    ],
)
def test_one_rule_says_which_thinking_is_signed(block, is_signed):
    assert is_signed_thinking(block) == is_signed


def agents_agent(provider, name, wrap=lambda model: model):
    model = wrap(OpenAIResponsesModel(name, provider.openai()))
    return AgentsAgent(
        name="support", instructions="Be brief.", model=model, tools=[agents_script.track]
    )


async def test_the_agents_session_follows_the_runs_model_and_records_each_request(provider, store):
    session = AgentsSession("chat", store)
    await Runner.run(
        agents_agent(provider, "gpt-4o"), [showing(picture(), format="responses")], session=session
    )
    provider.script.append(Reply(calls=[("track", {"order": "7"})]))

    await Runner.run(agents_agent(provider, "o3-mini"), "Where is 7?", session=session)
    await session.add_items([{"role": "assistant", "content": "By hand."}])

    assert [len(list(images_in(each.body))) for each in provider.requests] == [1, 0, 0]
    *recorded, by_hand = await sent_for_each_reply(await session.open())
    assert [each.messages[1:] for each in recorded] == [
        each.body["input"] for each in provider.requests
    ]
    assert (recorded[2].model, recorded[2].system_prompt, by_hand) == ("o3-mini", "Be brief.", None)


async def test_a_streamed_agents_run_is_recorded_too(store):
    session, agent = (
        AgentsSession("chat", store),
        agents_script.scripted(agents_script.says("Yes.")),
    )

    async for _ in Runner.run_streamed(agent, "Hi.", session=session).stream_events():
        pass

    [recorded] = await sent_for_each_reply(await session.open())
    assert recorded.messages == agents_script.sent(agent)[0]


async def test_the_agents_filter_applies_the_rules_to_a_runs_own_input(provider, store):
    config, session = (
        RunConfig(call_model_input_filter=within_budget()),
        AgentsSession("chat", store),
    )

    await Runner.run(
        agents_agent(provider, "o3-mini"),
        [showing(picture(), format="responses")],
        run_config=config,
        session=session,
    )

    assert provider.requests[0].body["input"] == [{"role": "user", "content": "[image: image/png]"}]
    [recorded] = await sent_for_each_reply(await session.open())
    assert recorded.messages[1:] == provider.requests[0].body["input"]


async def test_a_recovering_agents_model_retries_once_and_later_runs_start_smaller(provider, store):
    session = AgentsSession("chat", store)
    await session.add_items(turns(200))
    provider.context_window = 5_000

    for _ in range(3):
        await Runner.run(
            agents_agent(provider, "gpt-5", session.recovering), "And?", session=session
        )

    assert len(provider.requests) == 4 and len(await (await session.open()).history()) == 406


async def test_a_recovering_agents_model_retries_a_stream(store):
    session = AgentsSession("chat", store)
    await session.add_items(turns(200))
    agent = agents_script.scripted(RuntimeError(TOO_LONG), agents_script.says("Yes."))
    scripted, agent.model = agent.model, session.recovering(agent.model)

    async for _ in Runner.run_streamed(agent, "And?", session=session).stream_events():
        pass

    refused, accepted = scripted.calls
    assert len(accepted.input) < len(refused.input) / 2


class Limited(adk_script.Model):
    most_characters: int = 10**9
    refusals: int = 0

    async def generate_content_async(self, llm_request, stream=False):
        if (
            len(str([part.text for each in llm_request.contents for part in each.parts]))
            > self.most_characters
        ):
            self.refusals += 1
            raise RuntimeError(TOO_LONG)
        async for response in super().generate_content_async(llm_request, stream):
            yield response


def adk_chat(store, name, **options):
    service = SessionService(store, **options)
    chat = adk_script.Chat(service)
    chat.model = Limited(model=name)
    agent = LlmAgent(
        name="clerk", model=chat.model, instruction="Be brief.", tools=[adk_script.track]
    )
    app = App(name="depot", root_agent=agent, plugins=[SessionPlugin(service)])
    chat.runner = AdkRunner(app=app, session_service=service, auto_create_session=True)
    return chat


async def test_adks_service_records_each_request_with_no_plugin(store):
    chat = adk_script.Chat(SessionService(store))
    await chat.say("Where is P-1 ?")

    recorded = await sent_for_each_reply(await chat.service.session(**adk_script.KEYS))

    assert (
        [len(each.messages) for each in recorded] == list(map(len, chat.model.requests)) == [1, 3]
    )


async def test_adks_plugin_follows_the_models_rules_and_adds_its_instructions_to_the_record(store):
    chat = adk_chat(store, "openai/o3-mini")
    photo = Part.from_bytes(data=b64decode(picture()), mime_type="image/png")
    message = Content(role="user", parts=[Part(text="Look."), photo])

    async for _ in chat.runner.run_async(user_id="ada", session_id="chat", new_message=message):
        pass

    [recorded] = await sent_for_each_reply(await chat.service.session(**adk_script.KEYS))
    assert chat.sent == recorded.messages and "[image: image/png]" in str(chat.sent)
    assert "Be brief." in recorded.system_prompt and recorded.request()["config"]["tools"]


async def test_adks_plugin_recovers_from_a_refusal(store):
    chat = adk_chat(store, "scripted")
    for _ in range(20):
        await chat.say(LONG)
    chat.model.most_characters = 6_000

    for _ in range(3):
        await chat.say("And?")

    assert chat.model.refusals == 1 and "[Summary" in str(chat.sent)


async def test_a_model_given_to_adks_service_compresses_to_its_limit(store):
    chat = adk_script.Chat(SessionService(store, model=Model("ours", input_tokens=1_500)))

    for _ in range(20):
        await chat.say(LONG)

    assert "[Summary" in str(chat.sent) and len(str(chat.sent)) < 9_000
