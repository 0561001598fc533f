"""One provider's history, shown to another."""

import base64
import json

import pytest

from devkit import build
from devkit.build import assistant, calls, result, user
from devkit.data import FORMATS
from tests.formats.histories import DATA_URL, IMAGES, PNG, said
from tests.support.rules import assert_valid

PDF = base64.b64encode(b"%PDF-1.4").decode()
PDF_FILE = {"filename": "document.pdf", "file_data": f"data:application/pdf;base64,{PDF}"}
PDFS = {
    "openai": {"type": "file", "file": PDF_FILE},
    "responses": {"type": "input_file", **PDF_FILE},
    "anthropic": {
        "type": "document",
        "source": {"type": "base64", "media_type": "application/pdf", "data": PDF},
    },
    "gemini": {"inlineData": {"mimeType": "application/pdf", "data": PDF}},
}
URL = "https://example.com/cat.png"
LINKS = {
    "openai": {"type": "image_url", "image_url": {"url": URL}},
    "responses": {"type": "input_image", "image_url": URL, "detail": "auto"},
    "anthropic": {"type": "image", "source": {"type": "url", "url": URL}},
    "gemini": {"fileData": {"mimeType": "image/png", "fileUri": URL}},
}
UPLOADS = {
    "openai": {"type": "file", "file": {"file_id": "private"}},
    "responses": {"type": "input_image", "file_id": "private", "detail": "auto"},
    "anthropic": {"type": "document", "source": {"type": "file", "file_id": "private"}},
    "gemini": {"fileData": {"mimeType": "image/png", "fileUri": "gs://bucket/cat"}},
}
SEARCH = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"q": "fjords"}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": []}
HOSTED = {
    "responses": {"type": "web_search_call", "id": "ws_1", "action": {"query": "fjords"}},
    "anthropic": said("assistant", "anthropic", [SEARCH, FOUND]),
    "gemini": said("assistant", "gemini", [{"executableCode": {"code": "fjords()"}}]),
}
UNKNOWN = {
    "responses": {"type": "hologram", "caption": "fjords"},
    "anthropic": said("assistant", "anthropic", [{"type": "hologram", "caption": "fjords"}]),
}
REASONING = {
    "openai": [{"role": "assistant", "content": "Yes.", "reasoning_content": "private"}],
    "responses": [
        {**build.reasoning("private"), "summary": [{"type": "summary_text", "text": "private"}]},
        build.output("private", "Yes."),
    ],
    "anthropic": [build.thinking("private", build.text("Yes."))],
    "gemini": [
        said(
            "assistant",
            "gemini",
            [{"text": "private", "thought": True}, {"text": "Yes.", "thoughtSignature": "private"}],
        )
    ],
}


@pytest.fixture
def converted(holding):
    """The messages in each format but their own, in which they must come back unchanged."""

    async def convert(messages, source):
        session, found = await holding(messages, source), {}
        assert (await session.context()).messages == messages
        for format in set(FORMATS) - {source}:
            context = await session.context(format=format)
            assert_valid(format, context.request(), strict=True)
            found[format] = context.messages
        return found

    return convert


async def test_text_calls_and_results_cross_between_all_formats(converted, format):
    def exchange(format):
        asking = calls("a", format=format, arguments={})
        return [user("Go.", format), *asking, result("a", "Sleet", format), assistant("Oh", format)]

    for other, messages in (await converted(exchange(format), format)).items():
        if other == "gemini":
            placeholder = base64.b64decode(messages[1]["parts"][0]["thoughtSignature"])
            assert placeholder == b"skip_thought_signature_validator"
            messages[1]["parts"][0]["thoughtSignature"] = "c2lnbmVk"
        assert messages == exchange(other)


@pytest.mark.parametrize("parts", [IMAGES, PDFS, LINKS], ids=["image", "pdf", "link"])
async def test_images_and_documents_cross_between_all_formats(converted, format, parts):
    found = await converted([said("user", format, [parts[format]])], format)

    assert found == {other: [said("user", other, [parts[other]])] for other in found}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
async def test_base64_that_was_wrapped_in_lines_crosses_on_one_line(holding, line_end):
    wrapped = base64.encodebytes(base64.b64decode(PNG)).decode().replace("\n", line_end)
    image = {"inlineData": {"mimeType": "image/png", "data": wrapped}}
    session = await holding([said("user", "gemini", [image])], "gemini")

    for format in ("openai", "responses", "anthropic"):
        context = await session.context(format=format)
        assert context.messages == [said("user", format, [IMAGES[format]])]


async def test_an_images_detail_crosses_where_there_is_such_a_field(converted):
    image = {"type": "image_url", "image_url": {"url": DATA_URL, "detail": "low"}}

    found = await converted([said("user", "openai", [image])], "openai")

    assert found["responses"][0]["content"] == [{**IMAGES["responses"], "detail": "low"}]


async def test_sound_crosses_or_is_named_and_geminis_bytes_become_base64(converted):
    sound = {"inline_data": {"mime_type": "audio/wav", "data": b"\xfb\xff"}}

    found = await converted([said("user", "gemini", [sound])], "gemini")

    assert found["openai"][0]["content"][0]["input_audio"] == {"data": "+/8=", "format": "wav"}
    assert "[audio: audio/wav]" in str(found["anthropic"])
    assert "[audio: audio/wav]" in str(found["responses"])


async def test_an_uploaded_file_is_named_in_text(converted, format):
    for messages in (await converted([said("user", format, [UPLOADS[format]])], format)).values():
        shown = json.dumps(messages)
        assert "[file: " in shown or "[image: " in shown
        assert "private" not in shown and "fileUri" not in shown


async def test_an_image_in_a_result_stays_there_or_follows_all_the_results(converted):
    [shot], [text] = (result(id, "Sleet", "anthropic")["content"] for id in "ab")
    answer = said("user", "anthropic", [{**shot, "content": [IMAGES["anthropic"]]}, text])

    found = await converted([user("Go"), *calls("a", "b", format="anthropic"), answer], "anthropic")

    assert [m["role"] for m in found["openai"][2:]] == ["tool", "tool", "user"]
    assert found["openai"][-1]["content"] == [IMAGES["openai"]]
    assert found["responses"][-2]["output"] == [IMAGES["responses"]]
    assert found["gemini"][-1]["parts"][0]["functionResponse"]["parts"] == [IMAGES["gemini"]]
    assert all(json.dumps(messages).count(PNG) == 1 for messages in found.values())


async def test_a_failed_result_is_still_a_failure(converted):
    failed = result("a", "No such city", "anthropic")
    failed["content"][0]["is_error"] = True

    found = await converted([user("Go."), *calls("a", format="anthropic"), failed], "anthropic")

    assert found["openai"][-1]["content"] == "Error: No such city"
    response = found["gemini"][-1]["parts"][0]["functionResponse"]["response"]
    assert response == {"error": "No such city"}


@pytest.mark.parametrize("source", REASONING)
async def test_reasoning_and_signatures_never_cross(converted, source):
    found = await converted([user("Go.", source), *REASONING[source]], source)

    assert found == {other: [user("Go.", other), assistant("Yes.", other)] for other in found}


@pytest.mark.parametrize(("source", "message"), [*HOSTED.items(), *UNKNOWN.items()])
async def test_hosted_tools_and_unknown_types_cross_as_text(converted, holding, source, message):
    for format, messages in (await converted([user("Go.", source), message], source)).items():
        reply = (await (await holding(messages, format)).history())[-1]

        assert reply.role == "assistant" and "fjords" in reply.text


async def test_history_that_only_its_provider_can_read_is_reported_as_missing(converted):
    compaction = {"type": "compaction", "id": "cmp_1", "encrypted_content": "private"}

    for messages in (await converted([compaction, user("So?")], "responses")).values():
        assert "history is missing" in str(messages) and "private" not in str(messages)


async def test_the_items_of_one_reply_become_one_message_of_calls(converted):
    asking = [assistant("Let me see."), *calls("a", "b", format="responses")]
    answers = [result(id, f"sky-{id}", "responses") for id in "ba"]

    found = await converted([user("Go."), *asking, *answers], "responses")

    in_order = [result(id, f"sky-{id}") for id in "ab"]
    assert found["openai"] == [user("Go."), assistant("Let me see."), *calls("a", "b"), *in_order]
    assert [len(turn["parts"]) for turn in found["gemini"]] == [1, 3, 2]


async def test_a_call_converted_for_gemini_always_follows_the_user(converted):
    messages = [user("Go."), assistant("Hm."), *calls("a"), result("a", "Sleet")]

    turns = (await converted(messages, "openai"))["gemini"]

    assert [turn["role"] for turn in turns] == ["user", "model", "user", "model", "user"]


async def test_only_an_id_that_the_target_would_refuse_is_replaced(converted):
    odd, long = "functions.look_up:0", "x" * 50
    messages = [user("Go."), *calls(odd, long, format="responses")]
    messages += [result(id, "Sleet", "responses") for id in (odd, long)]

    found = await converted(messages, "responses")

    kept = {format: (odd in str(shown), long in str(shown)) for format, shown in found.items()}
    assert kept == {"openai": (True, False), "anthropic": (False, True), "gemini": (True, True)}
