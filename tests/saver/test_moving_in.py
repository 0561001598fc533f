"""What a graph that ran on another checkpointer needs of `SessionSaver`."""

from datetime import UTC, datetime, timedelta

import pytest
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langgraph.checkpoint.memory import InMemorySaver

from sessions import ContextTooLarge, InvalidArgument
from sessions.integrations.langgraph import SessionSaver
from tests.saver.graphs import chain, config, echo, texts

MARCH, APRIL = datetime(2024, 3, 5, tzinfo=UTC), datetime(2024, 4, 9, tzinfo=UTC)


class Dated(InMemorySaver):
    now = MARCH

    def put(self, config, checkpoint, *rest):
        return super().put(config, {**checkpoint, "ts": self.now.isoformat()}, *rest)


@pytest.fixture
async def old():
    saver = Dated()
    for saver.now in MARCH, APRIL:
        await chain(saver).ainvoke({"messages": [f"It is {saver.now:%B}."]}, config())
    return saver


async def test_imported_messages_keep_their_dates_and_later_ones_get_their_own(store, old):
    saver = SessionSaver(store)
    await saver.aimport_threads(old)
    [info] = await store.list_sessions()
    assert info.created_at == MARCH

    await chain(saver).ainvoke({"messages": ["And now?"]}, config())
    *imported, asked, _ = await (await store.session("chat")).history()
    assert [each.created_at for each in imported] == [MARCH, MARCH, APRIL, APRIL]
    assert datetime.now(UTC) - asked.created_at < timedelta(hours=1)


async def test_threads_that_ran_with_no_user_go_to_the_savers_own(store, old):
    await SessionSaver(store, user_id="ann").aimport_threads(old, ["chat"])
    state = await chain(SessionSaver(store)).aget_state(config(user_id="ann"))
    assert texts(state.values["messages"])[0] == "It is March."


async def test_one_id_in_place_of_a_list_is_refused(store, old):
    with pytest.raises(InvalidArgument, match="list"):
        await SessionSaver(store).aimport_threads(old, "chat")


WORDY = {"name": "look", "description": "Looks it up. " * 200}


@pytest.mark.parametrize(
    "tool",
    [
        {"type": "function", "function": WORDY},
        {**WORDY, "input_schema": {"type": "object"}},
        {"function_declarations": [WORDY]},
        {"toolSpec": WORDY},
    ],
    ids=["openai", "anthropic", "gemini", "bedrock"],
)
async def test_the_tools_that_are_bound_to_a_model_count_against_the_budget(store, tool):
    saver, model = SessionSaver(store, budget=200), GenericFakeChatModel(messages=iter([]))

    async def reply(state):
        await saver.acontext(
            state["messages"],
            model=model.bind(tools=[{"google_search": {}}, {"type": "web_search"}]),
        )
        with pytest.raises(ContextTooLarge):
            await saver.acontext(state["messages"], model=model.bind(tools=[tool]))
        return echo(state)

    await chain(saver, reply).ainvoke({"messages": ["Hello"]}, config())
