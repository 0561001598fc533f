"""A graph's values refer to the text that they repeat, so a redaction needn't read them."""

from base64 import b64decode, b64encode
from typing import Any

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import MessagesState
from langgraph.types import Command, interrupt

from devkit.build import user
from sessions.integrations.langgraph import SessionSaver
from tests.saver.graphs import DeltaState, chain, config, echo, history_of, stored, texts

SECRET = "4111-2222-3333"


class Holding(MessagesState):
    value: Any
    other: Any


async def entries_of(store):
    return str(await (await store.session("chat")).entries())


async def value_of(store):
    return (await chain(SessionSaver(store), state=Holding).aget_state(config())).values["value"]


async def test_copies_excerpts_and_quotations_are_erased_and_chance_matches_are_not(store):
    said, file = (
        'It is completed.\nMy "card" is 4111222233334444.',
        b64encode(b"1 picture").decode(),
    )
    picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{file}"}}
    copies = [said, "is 4111222233334444", f"They said {said!r}", 4111222233334444, {said: 1}]
    copies += [file, f"data:image/png;base64,{file}", b64decode(file)]
    others = ["completed", 4, "Unrelated text", b"other"]
    graph = chain(SessionSaver(store), lambda _: {"value": [*copies, *others]}, state=Holding)
    message = HumanMessage([{"type": "text", "text": said}, picture])
    await graph.ainvoke({"messages": [message]}, config())

    assert await value_of(store) == [*copies, *others]
    assert "4111" not in await entries_of(store) and file not in await entries_of(store)
    await (await store.session("chat")).redact(1)
    assert await value_of(store) == [
        *["[erased]", "[erased]", "They said '[erased]'", 0, {"[erased]": 1}],
        *["[erased]", "data:image/png;base64,[erased]", b""],
        *others,
    ]


async def test_an_argument_of_a_call_is_erased_with_it(store):
    call = {"name": "pay", "args": {"card": {"number": SECRET}}, "id": "call_00000001"}
    made = {"messages": [AIMessage("", tool_calls=[call])], "value": call}
    await chain(SessionSaver(store), lambda _: made, state=Holding).ainvoke({"other": 1}, config())
    await (await store.session("chat")).redact(1)

    assert await value_of(store) == {**call, "args": {"card": {"number": "[erased]"}}}


@pytest.mark.parametrize("padding", ["", " and so on" * 50])
@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
async def test_state_that_becomes_a_message_turns_later_is_erased_with_it(
    store, padding, durability
):
    def tell(state):
        is_asked = state["messages"][-1].text == "tell"
        return {"messages": [AIMessage(state["value"] if is_asked else "OK")]}

    for given in ({"value": SECRET + padding, "messages": ["a"]}, *[{"messages": ["b"]}] * 3):
        await chain(SessionSaver(store), tell, state=Holding).ainvoke(given, config())
    graph = chain(SessionSaver(store), tell, state=Holding)
    await graph.ainvoke({"messages": ["tell"]}, config(), durability=durability)

    assert SECRET not in await entries_of(store) and await value_of(store) == SECRET + padding
    session = await store.session("chat")
    [found] = await session.find(SECRET)
    await session.redact(found.seq)
    assert SECRET not in str(await history_of(graph))


async def test_a_subgraphs_draft_that_is_approved_after_a_restart_is_erased_with_its_message(store):
    def approve(state):
        interrupt(f"Send this? {state['value']}")
        return {"messages": [AIMessage(state["value"])], "value": None}

    def graph():
        write, hand_over = lambda _: {"other": SECRET}, lambda s: {"value": s["other"], "other": 0}
        inner = chain(None, write, hand_over, state=Holding)
        return chain(SessionSaver(store), inner, approve, state=Holding)

    await graph().ainvoke({"messages": ["Write it"]}, config())
    await graph().ainvoke(Command(resume=True), config())

    assert await stored(store) == ["Write it", SECRET] and SECRET not in await entries_of(store)


async def test_input_that_a_crash_left_waiting_goes_with_the_message_that_was_logged(store):
    class Crashing(SessionSaver):
        async def aput(self, config, checkpoint, metadata, new_versions):
            if metadata["source"] != "input":
                raise KeyError("crash")
            return await super().aput(config, checkpoint, metadata, new_versions)

    with pytest.raises(KeyError, match="crash"):
        await chain(Crashing(store)).ainvoke({"messages": [SECRET]}, config(), durability="sync")
    session = await store.session("chat")
    assert SECRET in await entries_of(store)

    await session.redact(await session.append(user(SECRET)))
    assert SECRET not in await entries_of(store)
    result = await chain(SessionSaver(store)).ainvoke({"messages": ["Hi"]}, config())
    assert texts(result["messages"]) == ["Hi", "Heard Hi"]


async def test_a_write_that_an_erasure_takes_while_it_waits_is_saved_again(store):
    class Erasing(SessionSaver):
        async def aput_writes(self, *args, **options):
            await super().aput_writes(*args, **options)
            session = await store.session("chat")
            await session.redact(await session.append(user("A note")))

    graph = chain(Erasing(store), echo, state=DeltaState)
    await graph.ainvoke({"messages": [HumanMessage("one")]}, config(), durability="sync")

    state = await chain(SessionSaver(store), echo, state=DeltaState).aget_state(config())
    assert texts(state.values["messages"]) == ["one", "Heard one"]
