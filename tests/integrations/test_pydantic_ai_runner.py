"""SessionHistory under Pydantic AI's own runner."""

import asyncio
import json
from itertools import count

import pytest
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    BinaryContent,
    Conversation,
    DeferredToolRequests,
    ModelRequest,
    ModelResponse,
    ModelRetry,
    RunContext,
    TextPart,
    ThinkingPart,
    Tool,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_ai.capabilities import Capability, ProcessHistory
from pydantic_ai.conversation_store import ConversationConflict
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.models.test import TestModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.ui.vercel_ai import VercelAIAdapter

from sessions import Compression, ContextTooLarge, InvalidArgument, SessionNotFound, Store
from sessions.integrations.pydantic_ai import SessionConversationStore, SessionHistory
from tests.support.provider import Provider, Reply

PROMPT = "You track orders."


async def track(order: str) -> str:
    return f"Order {order} is in the Leeds depot."


class Support:
    """An agent whose model calls its tool `calls` times a turn, and notes what it is sent."""

    def __init__(self, *capabilities, tool=track, calls=1, system_prompt=PROMPT, **options):
        self.sent, self._calls, self._left, self._ids = [], calls, calls, count()
        model = FunctionModel(self._reply, stream_function=self._stream)
        self.agent = Agent(
            model, system_prompt=system_prompt, tools=[tool], capabilities=capabilities, **options
        )

    async def _reply(self, messages, info):
        self.sent.append(list(messages))
        if not self._left:
            self._left = self._calls
            return ModelResponse([TextPart("It is on its way.")])
        self._left -= 1
        order = [text for text in said(messages) if str(text).isdigit()][-1]
        return ModelResponse([ToolCallPart("track", {"order": order}, f"call_{next(self._ids)}")])

    async def _stream(self, messages, info):
        [part] = (await self._reply(messages, info)).parts
        if isinstance(part, TextPart):
            yield part.content
        else:
            arguments = json.dumps(part.args)
            yield {0: DeltaToolCall(part.tool_name, arguments, tool_call_id=part.tool_call_id)}

    async def ask(self, order, streamed=False, **options):
        """The turn's first request."""
        start, options = len(self.sent), {"conversation_id": "chat", **options}
        if streamed:
            async with self.agent.run_stream(str(order), **options) as result:
                await result.get_output()
        else:
            await self.agent.run(str(order), **options)
        return self.sent[start]


def parts(messages):
    return [part for message in messages for part in message.parts]


def said(messages):
    return [
        part.args_as_dict() if isinstance(part, ToolCallPart) else getattr(part, "content", None)
        for part in parts(messages)
    ]


def turn(order):
    found = f"Order {order} is in the Leeds depot."
    return [str(order), {"order": str(order)}, found, "It is on its way."]


async def stored(store):
    return await SessionConversationStore(store).load("chat")


@pytest.mark.parametrize("streamed", [False, True])
async def test_a_conversation_is_compressed_survives_a_restart_and_rewinds(target, streamed):
    compression = Compression(threshold=12)
    async with Store(target, compression=compression) as store:
        support = Support(SessionHistory(store))
        for order in range(48213, 48221):
            assert len(parts(await support.ask(order, streamed))) <= 14

    async with Store(target, compression=compression) as store:
        support = Support(SessionHistory(store))
        prompt, summary, *rest = said(await support.ask(99999, streamed))
        assert prompt == PROMPT and summary.startswith("[Summary") and "48213" in summary
        assert rest[-5:] == [*turn(48220), "99999"]
        conversation = await stored(store)
        orders = [*range(48213, 48221), 99999]
        assert said(conversation.messages) == [PROMPT, *(x for n in orders for x in turn(n))]
        assert (conversation.usage.requests, conversation.usage.tool_calls) == (18, 9)

        await (await store.session("chat")).rewind(undo=8)
        assert said(await support.ask(11111, streamed)) == [PROMPT, *turn(48213), "11111"]
        assert (await stored(store)).usage.requests == 4

        await (await store.session("chat")).rewind(undo=2)
        assert said(await support.ask(22222, streamed)) == [PROMPT, "22222"]
        assert said((await stored(store)).messages) == [PROMPT, *turn(22222)]


async def test_until_it_compresses_the_model_is_sent_the_exact_history(store):
    support = Support(SessionHistory(store), instructions="Be brief.")
    first = await support.agent.run("1", conversation_id="chat")
    assert (await support.ask(2))[:-1] == first.all_messages()


async def test_an_application_that_loads_and_saves_keeps_its_loop(store):
    conversations = SessionConversationStore(store, compression=Compression(threshold=12))
    support = Support(SessionHistory(store, save=False))
    today = count()
    support.agent.system_prompt(dynamic=True)(lambda: f"Day {next(today)}.")
    for order in range(48213, 48221):
        conversation = await conversations.load("chat") or Conversation(conversation_id="chat")
        result = await support.agent.run(str(order), conversation=conversation)
        await conversations.save(result, scope="ada")

    sent = said(support.sent[-2])
    assert len(sent) <= 16 and sent[0] == PROMPT and "Day 7." in str(sent)
    assert sent[2].startswith("[Summary") and "48213" in sent[2]
    messages = (await stored(store)).messages
    assert len(messages) == 32 and "[Summary" not in str(said(messages))
    assert said(await support.ask(1))[2:] == ["1"]  # it loads nothing by itself


async def test_a_history_that_is_passed_in_is_adopted_and_never_stored_twice(store):
    old = (await Support().agent.run("1", conversation_id="chat")).all_messages()
    support = Support(SessionHistory(store))
    result = await support.agent.run("2", message_history=old)
    await support.agent.run(
        message_history=[*result.all_messages(), ModelRequest.user_text_prompt("3")]
    )
    assert said((await stored(store)).messages) == [PROMPT, *turn(1), *turn(2), *turn(3)]

    with pytest.raises(InvalidArgument, match="doesn't continue"):
        await support.agent.run("4", message_history=old)


async def test_structured_output_and_retries_are_stored_once_and_undone_by_turn(store):
    class Place(BaseModel):
        city: str

    agent = Agent(TestModel(), output_type=Place, capabilities=[SessionHistory(store)])
    plain, tries = Agent(TestModel(), capabilities=[SessionHistory(store)]), count()

    @plain.output_validator
    async def refuse_once(text):
        if not next(tries):
            raise ModelRetry("Again.")
        return text

    results = [await each.run("Where?", conversation_id="chat") for each in (agent, agent, plain)]
    added = [message for result in results for message in result.new_messages()]
    assert (await stored(store)).messages == added and len(added) == 10

    await (await store.session("chat")).rewind(undo=1)
    assert (await stored(store)).messages == added[:6]


async def test_an_approval_resumes_after_a_restart_and_a_compression(target):
    def support(store, calls):
        options = {"tool": Tool(track, requires_approval=True), "calls": calls}
        return Support(SessionHistory(store), output_type=[str, DeferredToolRequests], **options)

    async with Store(target) as store:
        for order in range(48213, 48218):
            await Support(SessionHistory(store)).ask(order)
        await support(store, calls=1).ask(7)
        assert await (await store.session("chat")).compress()

    async with Store(target) as store:
        waiting = (await stored(store)).deferred_tool_requests
        resumed = support(store, calls=0)
        results = waiting.build_results(approve_all=True)
        await resumed.agent.run(conversation_id="chat", deferred_tool_results=results)

        sent, conversation = said(resumed.sent[0]), await stored(store)
        assert "48213" in sent[1] and sent[-3:] == turn(7)[:3]
        assert said(conversation.messages)[-5:] == ["It is on its way.", *turn(7)]
        assert conversation.deferred_tool_requests is None


@pytest.mark.parametrize("lines", [20, 5_000])
async def test_every_request_of_a_long_run_fits_the_budget(store, lines):
    async def track(order: str) -> dict:
        return {"order": order, "scans": ["Nothing else of note here."] * lines}

    calls = 12 if lines == 20 else 2
    support = Support(SessionHistory(store, budget=1_200), tool=track, calls=calls)
    await support.ask(48213)

    for messages in support.sent[1:]:
        assert len(str(said(messages))) < 4 * 1_200
        assert said(messages)[0] == PROMPT and "48213" in said(messages)
        asked = [p.tool_call_id for p in parts(messages) if isinstance(p, ToolCallPart)]
        assert asked == [p.tool_call_id for p in parts(messages) if isinstance(p, ToolReturnPart)]
    whole = ModelMessagesTypeAdapter.dump_json((await stored(store)).messages)
    assert whole.count(b"Nothing else") == calls * lines and b"[Summary" not in whole


async def test_a_request_that_cannot_fit_is_refused_before_it_is_sent(store):
    support = Support(SessionHistory(store, budget=200), instructions="Mind the gap. " * 200)
    with pytest.raises(ContextTooLarge):
        await support.ask(1)
    assert support.sent == [] and await store.list_sessions() == []


@pytest.mark.parametrize("api", [OpenAIChatModel, OpenAIResponsesModel, AnthropicModel])
async def test_compressed_requests_with_reasoning_are_valid_on_the_wire(store, api):
    script = Reply(calls=[("track", {"order": "7"})], reasoning="Look."), Reply("Leeds.", (), "So.")
    history = SessionHistory(store, compression=Compression(threshold=10))
    with Provider(*script * 5) as provider:
        async with provider.openai() as openai, provider.anthropic() as anthropic:
            if api is AnthropicModel:
                model = api(
                    "claude-haiku-4-5", provider=AnthropicProvider(anthropic_client=anthropic)
                )
            else:
                model = api("any", provider=OpenAIProvider(openai_client=openai))
            agent = Agent(model, tools=[track], capabilities=[history])
            for order in range(5):
                await agent.run(f"Where is order {order}?", conversation_id="chat")

    assert [request.violations for request in provider.requests] == [[]] * 10
    assert "[Summary" in json.dumps(provider.requests[-1].body)


async def test_signed_thinking_from_before_a_checkpoint_is_not_sent_and_stays_stored(store):
    sent = []

    def reply(messages, info):
        sent[:] = [part.content for part in parts(messages) if isinstance(part, ThinkingPart)]
        thinking = ThinkingPart(said(messages)[-1], signature="c2ln", provider_name="anthropic")
        return ModelResponse([thinking, TextPart("It is on its way to the Leeds depot.")])

    agent = Agent(FunctionModel(reply), capabilities=[SessionHistory(store)])
    for order in range(20):
        await agent.run(str(order), conversation_id="chat")
    assert len(sent) == 19

    assert await (await store.session("chat")).compress()
    await agent.run("After", conversation_id="chat")
    await agent.run("Last", conversation_id="chat")
    assert sent == ["After"]
    assert sum(type(part) is ThinkingPart for part in parts((await stored(store)).messages)) == 22


async def test_a_tools_image_is_sent_again_exactly_once(store):
    image = BinaryContent(b"\x89PNG\x00\xff", media_type="image/png")

    async def track(order: str):
        return ["The label:", image]

    support = Support(SessionHistory(store), tool=track)
    await support.ask(1)
    _, _, _, result, _, _ = parts(await support.ask(2))
    assert [file.data for file in result.files] == [image.data]


async def test_what_a_history_processor_drops_is_still_stored(store):
    support = Support(SessionHistory(store), ProcessHistory(lambda messages: messages[-3:]))
    for order in 1, 2:
        await support.ask(order)
    assert said((await stored(store)).messages) == [PROMPT, *turn(1), *turn(2)]


async def test_a_redacted_message_is_gone_from_both_forms(store):
    support = Support(SessionHistory(store))
    await support.ask(48213)
    session = await store.session("chat")
    for seq in 2, 3, 4:
        await session.redact(seq)

    assert "48213" not in str(said(await support.ask(1)))
    assert "48213" not in str([message.payload for message in await session.history()])
    assert parts((await stored(store)).messages)[3].tool_name == "track"


async def test_owners_and_tenants_are_kept_apart(store):
    support = Support(SessionHistory(lambda ctx: store.scoped(ctx.deps)))
    await support.ask(1, deps="acme", user_id="ada")
    for other in "bob", None:
        with pytest.raises(SessionNotFound):
            await support.ask(2, deps="acme", user_id=other)

    assert said(await support.ask(3, deps="initech", user_id="bob")) == [PROMPT, "3"]
    assert said(await support.ask(4, deps="acme", user_id="ada")) == [PROMPT, *turn(1), "4"]
    assert await store.scoped("acme").delete_user("ada") == 1


async def test_a_channel_can_own_a_conversation_that_many_users_share(store):
    support = Support(SessionHistory(store, owner=lambda ctx: "general"))
    await support.ask(1, user_id="ada")
    assert said(await support.ask(2, user_id="bob")) == [PROMPT, *turn(1), "2"]


async def test_of_two_runs_at_once_one_is_saved_and_the_other_conflicts(store):
    both = asyncio.Barrier(2)

    async def track(order: str) -> str:
        await both.wait()
        return "Leeds"

    history = SessionHistory(store)
    runs = [Support(history, tool=track).ask(order) for order in (1, 2)]
    results = await asyncio.gather(*runs, return_exceptions=True)
    assert sum(isinstance(each, ConversationConflict) for each in results) == 1
    assert len((await stored(store)).messages) == 4


async def test_a_revoked_capability_stays_revoked_after_it_is_summarised(store):
    refunds = Capability(
        id="refunds", description="Refunds.", instructions="Refund freely.", defer_loading=True
    )

    async def track(ctx: RunContext, order: str) -> str:
        if order == "0":
            ctx.load_capability("refunds")
        elif order == "1":
            ctx.unload_capability("refunds", reloadable=False)
        return "Leeds"

    async def may_load():
        replies = iter([ToolCallPart("load_capability", {"id": "refunds"}), TextPart("OK.")])
        model = FunctionModel(lambda *_: ModelResponse([next(replies)]))
        result = await support.agent.run("Refund me.", conversation_id="chat", model=model)
        return result.new_messages()[2].parts[0].outcome == "success"

    history = SessionHistory(store, compression=Compression(threshold=8))
    support = Support(history, refunds, tool=track)
    for order in range(6):
        await support.ask(order)
    assert "1" not in said(support.sent[-1]) and not await may_load()

    await (await store.session("chat")).rewind(0)
    assert await may_load()


@pytest.mark.parametrize("threshold", [8, 1_000])
@pytest.mark.parametrize("loader", ["SessionHistory", "SessionConversationStore"])
async def test_only_the_application_ends_a_revocation_whatever_is_redacted(
    store, threshold, loader
):
    grant, revoke, pause = "100", "200", "300"  # the orders whose tool does so
    refunds = Capability(
        id="refunds", description="Refunds.", instructions="Refund freely.", defer_loading=True
    )

    async def track(ctx: RunContext, order: str) -> str:
        if order == grant:
            ctx.load_capability("refunds")
        elif order == revoke:
            ctx.unload_capability("refunds", reloadable=False)
        elif order == pause:
            ctx.unload_capability("refunds")
        return "Leeds"

    async def is_revoked(id):
        replies = iter([ToolCallPart("load_capability", {"id": "refunds"}), TextPart("OK.")])
        model = FunctionModel(lambda *_: ModelResponse([next(replies)]))
        if loader == "SessionHistory":
            result = await support.agent.run("Refund me.", conversation_id=id, model=model)
        else:
            messages = (await SessionConversationStore(store).load(id)).messages
            agent = Agent(model, capabilities=[refunds])
            result = await agent.run("Refund me.", message_history=messages)
        answer = result.new_messages()[2].parts[0]
        return answer.outcome != "success" and "already" not in str(answer.content)

    history = SessionHistory(store, compression=Compression(threshold=threshold))
    support = Support(history, refunds, tool=track)
    await support.ask(grant)
    session = await store.session("chat")
    granted = (await session.info()).seq
    for order in (revoke, "1", "2"):
        await support.ask(order)
    for message in await session.history():
        if message.seq > granted:
            await session.redact(message.seq)
    await session.fork(id="copy")
    assert await is_revoked("chat") and await is_revoked("copy")

    for order in (grant, pause, "3", "4", "5"):
        await support.ask(order)
    assert not await is_revoked("chat")


async def test_a_ui_adapter_loads_and_saves_through_it(store):
    conversations = SessionConversationStore(store, compression=Compression(threshold=8))
    support = Support(SessionHistory(store, save=False))
    for order in range(48213, 48218):
        message = {
            "id": str(order),
            "role": "user",
            "parts": [{"type": "text", "text": str(order)}],
        }
        body = json.dumps({"trigger": "submit-message", "id": "chat", "messages": [message]})
        adapter = VercelAIAdapter(
            support.agent,
            VercelAIAdapter.build_run_input(body.encode()),
            conversation_store=conversations,
            conversation_scope="ada",
        )
        assert "error" not in [event.type async for event in adapter.run_stream()]

    prompt, summary, *_ = said(support.sent[-1])
    assert prompt == PROMPT and summary.startswith("[Summary") and "48213" in summary
    turns = [each for order in range(48213, 48218) for each in turn(order)]
    assert said((await stored(store)).messages) == [PROMPT, *turns]
