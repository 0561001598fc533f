"""A LangGraph graph that waits for an approval, resumes after a restart, and forgets a card."""

import tempfile
from pathlib import Path

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from sessions.blocking import Store
from sessions.integrations.langgraph import SessionSaver

CONFIG = {"configurable": {"thread_id": "order-7", "user_id": "ada"}}


def build(store):
    saver = SessionSaver(store, budget=4_000)

    def pay(state):
        request = saver.context(state["messages"])  # what a model would be sent
        answer = interrupt(f"Approve this? {request[-1].text}")
        return {"messages": [AIMessage("Paid." if answer == "yes" else "Cancelled.")]}

    return StateGraph(MessagesState).add_node(pay).add_edge(START, "pay").compile(saver)


with tempfile.TemporaryDirectory() as folder:
    with Store(Path(folder) / "chat.db") as store:
        waiting = build(store).invoke({"messages": ["Pay with 4111-2222-3333."]}, CONFIG)
        print(waiting["__interrupt__"][0].value)

    with Store(Path(folder) / "chat.db") as store:  # a restart
        graph = build(store)
        graph.invoke(Command(resume="yes"), CONFIG)

        session = store.session("order-7", user_id="ada")
        for message in session.find("4111-2222-3333"):
            session.redact(message.seq)
        print([message.text for message in graph.get_state(CONFIG).values["messages"]])
        assert "4111-2222" not in str(list(graph.get_state_history(CONFIG)))
