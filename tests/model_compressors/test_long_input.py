"""Input that is too long for the model is split, and none of it is skipped."""

import re

import pytest

from devkit.build import assistant, user
from sessions import CompressionError, Estimate, OpenAICompressor
from tests.model_compressors.conftest import SUMMARY
from tests.model_compressors.support import chat, limit_of, prompt_of, session_with, stored
from tests.support.provider import OVERFLOW, Failure, Reply


def numbered(count):
    for n in range(count):
        yield (user, assistant)[n % 2](f"Note {n}: " + "a few plain words to pass the time. " * 28)


def record_prompts(provider):
    """The prompts that the model answered, in order."""
    read = []
    provider.then = lambda request: read.append(prompt_of(request)) or f"- Part {len(read)}."
    return read


def notes_in(prompts):
    return [int(n) for n in re.findall(r"Note (\d+):", "".join(prompts))]


async def test_a_model_that_refuses_long_input_is_fed_pieces_that_fit(store, compressor, provider):
    provider.context_window, read = 8_000, record_prompts(provider)
    session = await session_with(store, compressor, *numbered(400))

    checkpoint = await session.compress()

    assert checkpoint.tokens_before - checkpoint.tokens_after > 50_000
    assert notes_in(read) == list(range(checkpoint.messages_removed))
    assert checkpoint.summary.startswith(f"- Part {len(read)}.")
    assert all(f"- Part {n}." in prompt for n, prompt in enumerate(read[1:], 1))
    sent = [prompt_of(request) for request in provider.requests]
    assert len(set(sent)) == len(sent) <= len(read) + 4


@pytest.mark.parametrize("words", ["item{} ", "第{}条记录。", "{}"])
async def test_one_long_message_is_split_with_nothing_lost(store, compressor, provider, words):
    text, read = "".join(map(words.format, range(1_500))), record_prompts(provider)
    small = type(compressor)(compressor.client, "a-model", max_input_tokens=1_000)

    await small.compress(await stored(store, user(text)))

    parts = re.findall(r'<entry from="user".*?>\n(.*?)\n</entry>', "".join(read), re.S)
    assert "".join(parts) == text
    assert len(parts) > 1
    assert max(map(Estimate().count, parts)) <= 1_000
    assert words == "{}" or all(part.endswith(words[-1]) for part in parts)


@pytest.mark.parametrize(
    "failure",
    [
        Failure(413, "Too many bytes."),
        Failure(400, "request (9000 tokens) exceeds the available context size (8192 tokens)"),
        Failure(400, "The input token count (9000) exceeds the maximum"),
        Failure(422, "Input is too long for requested model."),
        Failure(429, "Request too large for this model on tokens per min"),
    ],
)
async def test_other_servers_words_for_an_overflow_are_understood(
    store, compressor, provider, failure
):
    provider.script.append(failure)
    read = record_prompts(provider)

    await compressor.compress(await stored(store, *numbered(10)))

    assert len(read) > 1
    assert notes_in(read) == list(range(10))


async def test_a_small_window_that_counts_the_replys_limit_is_met(store, compressor, provider):
    provider.then = lambda r: OVERFLOW if r.tokens + limit_of(r) > 2_048 else SUMMARY

    assert await compressor.compress(await stored(store, *numbered(10))) == SUMMARY


@pytest.mark.parametrize(("window", "count"), [(2_048, 40), (4_096, 18), (3_000, 40)])
async def test_a_server_that_silently_drops_input_is_sent_less(store, provider, window, count):
    read = []

    def reads_one_window(request):
        if request.tokens <= window:
            read.append(prompt_of(request))
        return Reply(SUMMARY, prompt_tokens=min(request.tokens, window))

    provider.then = reads_one_window
    async with provider.openai() as client:
        await OpenAICompressor(client, "a-model").compress(await stored(store, *numbered(count)))

    assert notes_in(read) == list(range(count))


async def test_a_model_that_takes_nothing_is_a_failure_and_not_a_loop(store, compressor, provider):
    provider.then = OVERFLOW
    session = await session_with(store, compressor, *chat(40))

    with pytest.raises(CompressionError, match="too long"):
        await session.compress()

    assert len(provider.requests) < 8
    assert await session.checkpoints() == []


async def test_a_failure_in_a_later_piece_fails_the_whole(store, compressor, provider):
    provider.script.extend([OVERFLOW, SUMMARY, Reply(stop="refusal")])

    with pytest.raises(CompressionError, match="refused"):
        await compressor.compress(await stored(store, *numbered(10)))
