"""Limits on bytes and images, and media that a model doesn't take."""

import io
import json
from base64 import b64encode

import pytest
from pypdf import PdfWriter

from devkit.build import assistant, calls, output, reasoning, result, text, thinking, user
from devkit.pictures import image, picture, screenshot, showing
from sessions import ContextTooLarge, Model
from tests.support.rules import assert_valid
from tests.support.rules.limits import images_in

MB = 10**6


def sent_images(context):
    return [data for _, data in images_in(context.messages)]


async def test_screenshots_past_the_limit_on_bytes_are_named_oldest_first(holding, format):
    pictures = [picture(size=2 * MB, mark=n) for n in range(20)]
    session = await holding([user("Look.", format)], format)
    for n, data in enumerate(pictures):
        await session.append(*calls(f"c{n}", format=format), screenshot(f"c{n}", data, format))

    context = await session.prepare()

    assert context.fits and not context.omitted
    assert_valid(format, context.request())
    shown = sent_images(context)
    assert 3 <= len(shown) < 20 and shown == pictures[-len(shown) :]
    assert "read_message with seq 3 " in str(context.messages[:4])


async def test_read_message_gives_a_named_image_back(holding, format):
    pictures = [picture(8, 8, mark=n) for n in range(6)]
    session = await holding([showing(*pictures, format=format)], format)
    model = Model("ours", max_images=4)
    assert sent_images(await session.prepare(model=model)) == pictures[2:]

    for page, expected in ((1, pictures[:4]), (2, pictures[4:])):
        [asking] = calls(f"r{page}", format=format, arguments={"seq": 1, "page": page})
        await session.append(json.loads(json.dumps(asking).replace("look_up", "read_message")))
        [call] = (await session.context()).pending_calls
        await session.append(await session.run_tool(call))

        context = await session.prepare(model=model)
        assert_valid(format, context.request())
        assert sent_images(context)[-len(expected) :] == expected


@pytest.mark.parametrize(
    "data", [picture(size=4 * MB), picture(8_001, 10), ""], ids=["bytes", "pixels", "empty"]
)
async def test_an_image_that_no_request_could_hold_is_named(holding, data):
    small = picture(8, 8)
    session = await holding([showing(small, data, format="anthropic")], "anthropic")

    context = await session.prepare()

    assert_valid("anthropic", context.request())
    assert sent_images(context) == [small] and "[image: image/png]" in str(context.messages)


@pytest.mark.parametrize(("side", "count", "most"), [(8, 120, 100), (2_400, 25, 20)])
async def test_the_number_of_images_is_limited_and_more_so_with_large_ones(
    holding, side, count, most
):
    session = await holding([], "anthropic")
    for n in range(count):
        await session.append(
            showing(picture(side, 8, mark=n), format="anthropic"), assistant("Seen.")
        )

        context = await session.context()
        assert_valid("anthropic", context.request())
        assert len(sent_images(context)) == n + 1 or n >= most
    assert sent_images(context)[-1] == picture(side, 8, mark=count - 1)


async def test_claudes_limits_hold_through_a_gateway(holding):
    session = await holding([showing(picture(size=4 * MB))])

    assert sent_images(await session.context(model="gpt-5"))
    assert not sent_images(await session.context(model="anthropic/claude-sonnet-4.5"))


async def test_an_image_is_sent_as_the_type_that_its_bytes_show(holding):
    session = await holding([showing(picture(kind="JPEG"), format="anthropic")], "anthropic")

    assert [mime for mime, _ in images_in((await session.context()).messages)] == ["image/jpeg"]


async def test_a_type_of_image_that_the_provider_refuses_is_named(holding, format):
    bitmap = image(picture(8, 8, kind="BMP"), format, "image/bmp")
    key = "parts" if format == "gemini" else "content"

    context = await (await holding([{"role": "user", key: [bitmap]}], format)).context()

    assert not sent_images(context) and "[image: image/bmp]" in str(context.messages)


async def test_pages_past_anthropics_limit_are_named(holding):
    def document(pages):
        writer, file = PdfWriter(), io.BytesIO()
        for _ in range(pages):
            writer.add_blank_page(100, 100)
        writer.write(file)
        source = {
            "type": "base64",
            "media_type": "application/pdf",
            "data": b64encode(file.getvalue()).decode(),
        }
        return {"role": "user", "content": [{"type": "document", "source": source}]}

    session = await holding([document(60), document(60), document(101)], "anthropic")
    assert "[file:" not in str((await session.context(model="claude-opus-4-6")).messages)

    context = await session.context()

    assert ["document" in str(message["content"])[:20] for message in context.messages] == [
        False,
        True,
        False,
    ]


async def test_naming_an_image_strips_the_thinking_that_saw_it_and_no_later_thinking(holding):
    session, model = await holding([], "anthropic"), Model("claude-opus-5-5", max_images=2)
    for n in range(3):
        await session.append(showing(picture(8, 8, mark=n), format="anthropic"))
        await session.append(thinking(f"thought-{n}", text("Seen.")))

    shown = str((await session.context(model=model)).messages)

    assert ["thought-0" in shown, "thought-1" in shown, "thought-2" in shown] == [
        False,
        False,
        True,
    ]


async def test_a_model_without_vision_is_told_of_old_images(holding):
    session = await holding([showing(picture()), assistant("A cat."), user("Sure?")])

    for model in ("o3-mini", Model("ours", images=False)):
        context = await session.context(model=model)
        assert context.messages[0] == user("[image: image/png]") and context.tokens.total < 50
    assert sent_images(await session.context(model="gpt-4o"))


async def test_a_generated_image_is_media(holding, format):
    data = picture(1024, 1024, size=MB)
    made = {"type": "image_generation_call", "id": "ig_1", "status": "completed", "result": data}
    given = [user("Draw."), reasoning("1"), made, output("1", "Here."), user("Nice.")]
    session = await holding(given, "responses")

    context = await session.context(format=format)

    assert context.tokens.total < 2_000 and len((await session.message(3)).transcript) < 200
    assert (
        context.messages == given
        if format == "responses"
        else data[:99] not in str(context.messages)
    )
    blind = await session.context(model="o3-mini")
    assert_valid("responses", {"model": "o3-mini", **blind.request()})


async def test_media_inside_other_parts_is_not_counted_or_converted_as_prose(holding):
    data = picture(size=MB)
    video = {"type": "video_url", "video_url": {"url": f"data:video/mp4;base64,{'AAAA' * 250_000}"}}
    drawn = {"role": "assistant", "content": "Here.", "images": [image(data)]}
    given = [{"role": "user", "content": [video]}, drawn]
    session = await holding(given)
    source = {"type": "content", "content": [image(data, "anthropic")]}
    await session.append(
        {"role": "user", "content": [{"type": "document", "source": source}]}, format="anthropic"
    )

    assert (await session.context()).messages[:2] == given
    for format in ("openai", "anthropic", "gemini"):
        assert (await session.context(format=format)).tokens.total < 10_000
    [part] = (await session.context(format="gemini")).messages[0]["parts"]
    assert part["inlineData"]["mimeType"] == "video/mp4"


async def test_text_past_the_limit_on_bytes_does_not_fit_until_prepare_has_clipped_it(holding):
    session = await holding(
        [user("Read."), *calls("a"), result("a", "A line of a log.\n" * 20_000)]
    )
    model = Model("ours", max_request_bytes=200_000)

    with pytest.raises(ContextTooLarge, match="bytes"):
        (await session.context(model=model)).request()
    assert 20_000 < len(json.dumps((await session.prepare(model=model)).request())) < 200_000


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", None])
async def test_a_long_run_of_screenshots_stays_valid_and_mostly_cacheable(holding, model):
    session, before, cached, total = await holding([user("Go.")], "anthropic"), [], 0, 0
    for n in range(120):
        shot = screenshot(f"c{n}", picture(size=20_000, mark=n), "anthropic")
        await session.append(*calls(f"c{n}", format="anthropic"), shot)
        context = await session.prepare(model=model and Model(model, max_images=20))

        same = [*(a == b for a, b in zip(before, context.messages, strict=False)), False].index(
            False
        )
        cached += sum(item.tokens for item in context.items[:same])
        total, before = total + context.tokens.total, context.messages
    assert_valid("anthropic", context.request())
    assert cached / total > 0.85


@pytest.mark.parametrize("model", [Model("ours", max_images=6), Model("ours", images=False)])
@pytest.mark.parametrize("count", [7, 9, 30])
async def test_an_attachment_that_is_named_costs_a_budget_only_its_name(holding, model, count):
    looks = [m for n in range(count) for m in (showing(picture(mark=n)), assistant("Seen."))]
    session = await holding([*looks, user("And?")])
    whole = await session.context(model=model)

    context = await session.prepare(model=model, budget=whole.tokens.total)

    assert context.messages == whole.messages and not await session.checkpoints()
    tighter = await session.context(model=model, budget=whole.tokens.total - 1)
    assert tighter.fits and tighter.omitted
