"""LangChain's messages come back as they were, whichever provider wrote them."""

from datetime import date

from langchain_core.documents import Document
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    ChatMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)

from sessions import Compression, Store, Truncate
from sessions.integrations.langchain import SessionMiddleware, to_langchain
from tests.integrations.langchain_script import Chat, call

PICTURE = {"type": "image", "base64": "iVBORw0KGgo=", "mime_type": "image/png"}
THOUGHT = {"type": "thinking", "thinking": "Let me see.", "signature": "c2ln"}


def thinking(text):
    content = [THOUGHT, {"type": "text", "text": text}]
    return AIMessage(content, response_metadata={"model_provider": "anthropic"})


async def test_blocks_artifacts_and_metadata_reach_the_model_unchanged(store):
    use = {"type": "tool_use", "id": "t1", "name": "track", "input": {"parcel": "P-1"}}
    broken = {"name": "track", "args": "{not json", "id": "t2", "error": "Bad JSON"}
    messages = [
        SystemMessage([{"type": "text", "text": "Rules", "cache_control": {"type": "ephemeral"}}]),
        HumanMessage(["Look", PICTURE, {"type": "video", "url": "https://example.com/a.mp4"}]),
        HumanMessage([PICTURE], name="ada"),
        AIMessage(
            [THOUGHT, use],
            tool_calls=[call("P-1", id="t1")],
            invalid_tool_calls=[broken],
            response_metadata={"model_provider": "anthropic"},
            usage_metadata={"input_tokens": 9, "output_tokens": 1, "total_tokens": 10},
            additional_kwargs={"signature": b"\xff"},
        ),
        ToolMessage([PICTURE], tool_call_id="t1", name="track", artifact={"rows": [1, 0.5]}),
        ToolMessage("", tool_call_id="t2", status="error"),
        ChatMessage("An aside \0 \ud800", role="critic"),
        HumanMessage([{"type": "mystery", "x": 1}]),
    ]
    chat = Chat(SessionMiddleware(store))
    await chat.say(*messages)

    assert chat.sent == messages
    assert to_langchain(await (await store.session("chat")).history())[:-1] == messages


async def test_an_artifact_that_is_not_json_is_kept_as_data_and_a_chunk_as_a_message(store):
    artifact = {1: (date(2030, 1, 2), Document("Page"), float("nan"), object)}
    chat = Chat(SessionMiddleware(store))
    await chat.say(
        "Find it",
        AIMessageChunk("", tool_calls=[call("P-1", id="t1")]),
        ToolMessage("Found", tool_call_id="t1", artifact=artifact),
    )

    assert type(chat.sent[1]) is AIMessage and chat.sent[1].tool_calls[0]["id"] == "t1"
    day, page, *rest = chat.sent[2].artifact["1"]
    assert (day, page["page_content"], rest) == ("2030-01-02", "Page", [None, "<class 'object'>"])


async def test_signed_thinking_from_before_a_checkpoint_is_not_sent(store):
    chat = Chat(SessionMiddleware(store), script=[thinking(text) for text in "abc"])
    await chat.say("One " * 100)
    await chat.say("Two")
    assert THOUGHT in chat.sent[1].content
    await (await store.session("chat")).compress(Truncate(keep=2))
    await chat.say("Three")
    await chat.say("Four")

    assert [THOUGHT in each.content for each in chat.sent if each.type == "ai"] == [False, True]


async def test_messages_appended_in_any_format_are_part_of_the_history(session, store):
    function = {"name": "track", "arguments": "[unfinished"}
    await session.append({"role": "user", "parts": [{"text": "Hi"}]}, format="gemini", pin=True)
    await session.append(
        {
            "role": "assistant",
            "tool_calls": [{"id": "c", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "c", "content": "Failed"},
    )
    chat = Chat(SessionMiddleware(store))
    await chat.say("Next")

    assert chat.texts == ["Hi", "", "Failed", "Next"]
    assert [each.text for each in to_langchain(await session.history())][:4] == chat.texts


async def test_redact_leaves_no_copy_in_the_file_or_in_later_requests(tmp_path):
    async with Store(tmp_path / "chat.db", compression=Compression(threshold=8)) as store:
        chat = Chat(SessionMiddleware(store))
        await chat.say(HumanMessage(["Find P-SECRET77 now", PICTURE]))
        for n in range(3):
            await chat.say(f"Find P-{n}")
        assert "SECRET77" in str(chat.sent)
        session = await store.session("chat")
        for message in (await session.history())[:3]:
            await session.redact(message.seq)
        await chat.say("Thanks")

        assert "SECRET77" not in str(chat.sent)
        assert not any(b"SECRET77" in path.read_bytes() for path in tmp_path.iterdir())
