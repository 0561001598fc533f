"""Embedders, and matching by meaning."""

import asyncio
import json
import logging
import sys
import time
from pathlib import Path

import httpx
import pytest
from huggingface_hub import hf_hub_download
from openai import AsyncOpenAI, OpenAI

from devkit.build import user
from sessions import EmbedderError, LocalEmbedder, Memory, OpenAIEmbedder, Store
from sessions.actions.memory import choosing
from tests.recall.support import FACT, Concepts, asked, burying, chatter, sent, texts

SPORT, ASKS_SPORT = "I got my belt in taekwondo.", "Which martial art do I practise?"


class AsyncConcepts(Concepts):
    async def embed(self, texts):
        return super().embed(texts)


@pytest.fixture(scope="module")
def local():
    return LocalEmbedder()


@pytest.mark.parametrize("kind", [Concepts, AsyncConcepts])
async def test_search_and_memory_match_by_meaning_and_embed_each_message_once(target, kind):
    embedder = kind()
    async with Store(target, embedder=embedder) as store:
        session = await burying(store, user(SPORT), user_id="ann")
        assert not embedder.seen

        hits = await asyncio.gather(*(session.search("martial arts") for _ in range(3)))
        assert {each[0].message.text for each in hits} == {SPORT}
        assert "taekwondo" in sent(await asked(await session.fork(), ASKS_SPORT))
    async with Store(target, embedder=embedder, memory=Memory(scope="user")) as store:
        assert SPORT in texts(await store.search("karate", user_id="ann", limit=2))
        assert "taekwondo" in sent(
            await asked(await store.new_session(user_id="ann"), "Do I know karate?")
        )
        assert await store.search("puppy", user_id="ann") == []

    messages = [SPORT, *(message["content"] for message in chatter())]
    assert {embedder.seen.count(text) for text in messages} == {1}


async def test_one_search_of_a_users_sessions_matches_both_by_words_and_by_meaning():
    async with Store(":memory:", embedder=Concepts()) as store:
        await (await store.new_session(user_id="ann")).label("No message, so no vector")
        await burying(store, user("My sensei teaches karate."), user_id="ann")
        await burying(store, user(SPORT), user_id="ann")

        found = texts(await store.search("karate sensei", user_id="ann", limit=5))

        assert found[0] == "My sensei teaches karate." and SPORT in found


async def test_a_question_is_not_embedded_again_as_a_message():
    async with Store(":memory:", embedder=(embedder := Concepts())) as store:
        session = await burying(store, user(SPORT))
        await asked(session, ASKS_SPORT)
        await store.index()

    assert embedder.seen.count(ASKS_SPORT) == 1


async def test_vectors_of_another_name_are_not_mixed_in(target):
    async with Store(target, embedder=Concepts("one")) as store:
        session = await burying(store, user(SPORT), user("I have a puppy."))
        await store.index()
    other = Concepts("two")
    other.GROUPS = ("puppy dog", "taekwondo martial")

    async with Store(target, embedder=other) as store:
        assert await store.index() == 62
        assert texts(await (await store.session(session.id)).search("martial"))[0] == SPORT


def raises(texts):
    raise RuntimeError(f"No good: {texts}")


BROKEN = {
    "raises": raises,
    "too few": lambda texts: [],
    "ragged": lambda texts: [[1.0], [1.0, 2.0]],
    "not finite": lambda texts: [[float("nan")]] * len(texts),
}


@pytest.mark.parametrize("how", BROKEN)
async def test_when_the_embedder_fails_words_still_answer_and_index_says_why(how, caplog):
    embedder = Concepts()
    embedder.embed = BROKEN[how]
    async with Store(":memory:", embedder=embedder) as store:
        session = await burying(store)
        with caplog.at_level(logging.WARNING, "sessions"):
            assert "4821-K" in sent(await asked(session))
            assert FACT in texts(await session.search("lockbox"))
        assert "not matched by meaning" in caplog.text and "lockbox" not in caplog.text

        with pytest.raises(EmbedderError, match="embedder") as raised:
            await store.index()
        assert "lockbox" not in str(raised.value)


async def test_a_model_that_changed_under_its_name_costs_only_the_meaning(tmp_path, caplog):
    async with Store(tmp_path / "chat.db", embedder=(embedder := Concepts())) as store:
        session = await burying(store)
        await store.index()
        embedder.GROUPS = ("puppy dog",)

        assert "4821-K" in sent(await asked(session))
        assert FACT in texts(await session.search("lockbox"))
        assert "name of its own" in caplog.text


async def test_prepare_and_close_do_not_wait_long_for_an_embedder_that_hangs(monkeypatch):
    monkeypatch.setattr(choosing, "EMBEDDING_SECONDS", 0.05)
    embedder, began = Concepts(), time.monotonic()
    embedder.embed = lambda texts: asyncio.sleep(600)
    async with Store(":memory:", embedder=embedder) as store:
        assert "4821-K" in sent(await asked(await burying(store)))

    assert time.monotonic() - began < 60


@pytest.mark.parametrize("is_async", [False, True])
async def test_the_openai_embedder_works_through_the_real_sdk(is_async):
    concepts = Concepts()

    def server(request):
        body = json.loads(request.content)
        assert (request.url.path, body["model"]) == ("/v1/embeddings", "small")
        data = [{"index": n, "embedding": v} for n, v in enumerate(concepts.embed(body["input"]))]
        return httpx.Response(200, json={"data": data[::-1]})

    kind, http = (AsyncOpenAI, httpx.AsyncClient) if is_async else (OpenAI, httpx.Client)
    client = kind(
        api_key="test",
        base_url="http://127.0.0.1/v1",
        http_client=http(transport=httpx.MockTransport(server)),
    )
    async with Store(":memory:", embedder=OpenAIEmbedder(client, "small")) as store:
        session = await burying(store, user(f"{SPORT} \ud800"), user("Long. " * 9_000))

        assert (await session.search("martial arts"))[0].message.seq == 1
    assert max(map(len, concepts.seen)) <= 2_000


async def test_the_local_model_finds_what_shares_no_word_and_not_what_is_unrelated(local):
    async with Store(":memory:", embedder=local) as store:
        session = await burying(store, user(SPORT))

        assert texts(await session.search("martial arts"))[0] == SPORT
        assert "taekwondo" in sent(await asked(await session.fork(), ASKS_SPORT))
        assert not (await asked(session, "What is the capital of Mongolia?")).recalled


def test_a_model_from_a_folder_gives_each_text_the_same_vector_in_any_batch(local):
    folder = Path(hf_hub_download(local.name, "tokenizer.json")).parent
    batch = [SPORT, "word " * 5_000, ""]

    vectors = LocalEmbedder(folder).embed(batch)

    for text, vector in zip(batch, vectors, strict=True):
        assert vector == pytest.approx(local.embed([text])[0], abs=1e-4)
    assert len(vectors[0]) == 384


def test_a_model_that_cannot_be_had_says_what_to_do(tmp_path, monkeypatch):
    for model in (tmp_path, tmp_path / "missing"):
        with pytest.raises(EmbedderError, match=r"tokenizer\.json.*folder"):
            LocalEmbedder(model)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(EmbedderError, match='"local" extra'):
        LocalEmbedder()
