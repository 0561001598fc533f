"""The installed SDKs' own types."""

import typing
from decimal import Decimal
from uuid import UUID

import pytest
from anthropic.types import ContentBlockParam, ParsedTextBlock
from anthropic.types.beta import BetaContentBlock, BetaContentBlockParam, BetaFallbackBlock
from google.genai import types
from openai.types.chat import (
    ChatCompletionContentPartParam,
    ChatCompletionMessage,
    ParsedChatCompletionMessage,
)
from openai.types.responses import (
    ParsedResponseOutputMessage,
    ParsedResponseOutputText,
    ResponseFunctionToolCall,
    ResponseInputContentParam,
    ResponseInputItemParam,
    ResponseOutputItem,
)
from pydantic import BaseModel

from devkit.build import assistant, user

# Each type, by what a context does with it. A new one must be read up on before it is added here:
# may it be cut from its neighbours, does it hold media, and does it set anything for later turns?
CLASSIFIED = {
    "responses": {
        "said": "message input_text input_image input_file reasoning",
        "called": """function_call custom_tool_call computer_call local_shell_call shell_call
            apply_patch_call tool_search_call mcp_approval_request
            video_metadata_call video_read_call""",
        "answered": """function_call_output custom_tool_call_output computer_call_output
            local_shell_call_output shell_call_output apply_patch_call_output tool_search_output
            mcp_approval_response video_metadata_call_output video_read_call_output""",
        "hosted across replies": "program program_output",
        "hosted within a reply": """file_search_call web_search_call code_interpreter_call mcp_call
            mcp_list_tools image_generation_call clock_call clock_call_output reasoning_deadline
            current_time_reminder item_reference""",
        "kept for its effect": "compaction additional_tools configuration_update",
        "temporary": "compaction_trigger",
    },
    "anthropic": {
        "said": "text image document search_result container_upload thinking redacted_thinking",
        "called": "tool_use",
        "answered": "tool_result",
        "hosted across replies": """server_tool_use mcp_tool_use mcp_tool_result advisor_tool_result
            web_search_tool_result web_fetch_tool_result code_execution_tool_result
            bash_code_execution_tool_result text_editor_code_execution_tool_result
            tool_search_tool_result""",
        "hosted within a reply": "mcp_tool_listing fallback",
        "kept for its effect": "compaction tool_addition tool_removal",
    },
    "openai": {
        "said": "text image_url input_audio file content refusal audio role annotations",
        "called": "tool_calls function_call",
    },
    "gemini": {
        "said": "text thought thought_signature inline_data file_data",
        "called": "function_call",
        "answered": "function_response",
        "hosted within a reply": "executable_code code_execution_result tool_call tool_response",
        "kept on its part": """media_resolution video_metadata part_metadata audio_transcription
            media_processing speech_metadata document_metadata spreadsheet_metadata audio_metadata
            image_metadata""",
    },
}


def literals(hint):
    """The values of `type` in a union of classes."""
    if typing.get_origin(hint) is typing.Literal:
        return set(typing.get_args(hint))
    if isinstance(hint, type) and issubclass(hint, BaseModel):
        return literals(hint.model_fields["type"].annotation)
    if isinstance(hint, type) and "type" in getattr(hint, "__annotations__", {}):
        return literals(typing.get_type_hints(hint)["type"])
    return set().union(*map(literals, typing.get_args(hint)))


INSTALLED = {
    "responses": lambda: (
        literals(ResponseInputItemParam)
        | literals(ResponseOutputItem)
        | literals(ResponseInputContentParam)
    ),
    "anthropic": lambda: (
        literals(ContentBlockParam) | literals(BetaContentBlockParam) | literals(BetaContentBlock)
    ),
    "openai": lambda: (
        literals(ChatCompletionContentPartParam) | set(ChatCompletionMessage.model_fields)
    ),
    "gemini": lambda: set(types.Part.model_fields),
}


def test_every_block_and_item_of_the_installed_sdk_has_been_classified(format):
    installed = INSTALLED[format]()

    assert len(installed) > 10
    assert installed - set(" ".join(CLASSIFIED[format].values()).split()) == set()


async def test_a_field_with_an_alias_is_stored_under_its_name_on_the_wire(holding):
    call = {
        "type": "function_call",
        "call_id": "a",
        "name": "build",
        "arguments": "{}",
        "async": True,
    }
    hop = {"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}}
    session = await holding([ResponseFunctionToolCall.construct(**call)], "responses")
    await session.append(
        {"role": "assistant", "content": [BetaFallbackBlock.construct(**hop)]}, format="anthropic"
    )

    first, second = await session.history()

    assert first.payload == call and second.payload["content"] == [hop]


async def test_geminis_model_content_is_the_models(holding):
    session = await holding([types.UserContent("Hi"), types.ModelContent("Hello")], "gemini")

    assert [message.role for message in await session.history()] == ["user", "assistant"]
    assert (await session.context()).messages == [
        user("Hi", "gemini"),
        assistant("Hello", "gemini"),
    ]


async def test_a_parsed_reply_with_a_decimal_a_uuid_or_a_set_is_stored(holding):
    class Order(BaseModel):
        price: Decimal
        id: UUID
        tags: set[str]

    order = Order(price=Decimal("9.50"), id=UUID(int=1), tags={"a"})
    reply = ParsedChatCompletionMessage[Order](role="assistant", content="{}", parsed=order)

    session = await holding([user("Order."), reply])

    assert (await session.message(2)).payload == reply.model_dump(mode="json", exclude_unset=True)
    assert (await session.context()).messages[1] == assistant("{}")


async def test_what_an_sdk_parsed_for_the_caller_is_not_stored_where_it_would_not_send_it(holding):
    class Order(BaseModel):
        price: Decimal

    order = Order(price=Decimal("9.50"))
    part = ParsedResponseOutputText[Order](
        type="output_text", text="{}", annotations=[], parsed=order
    )
    fields = {"id": "msg_1", "role": "assistant", "status": "completed", "type": "message"}
    session = await holding(
        [ParsedResponseOutputMessage[Order](content=[part], **fields)], "responses"
    )
    block = ParsedTextBlock[Order](type="text", text="{}", parsed_output=order)
    await session.append({"role": "assistant", "content": [block]}, format="anthropic")

    assert "9.50" not in str([message.payload for message in await session.history()])


@pytest.mark.parametrize(
    "usage", [{"inputTokens": 100, "cacheReadInputTokens": 800}, {"prompt_eval_count": 900}]
)
async def test_bedrocks_and_ollamas_usage_correct_the_count(holding, usage):
    session = await holding([user("Hi")])

    await session.append(assistant("Hello."), usage=usage)

    assert 900 < (await session.context()).tokens.total < 920
