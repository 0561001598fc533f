"""SessionConversationStore beside Pydantic AI's own store."""

import random
from dataclasses import replace

import pytest
from pydantic_ai import Conversation, DeferredToolRequests, RunUsage, UserError
from pydantic_ai import messages as ai
from pydantic_ai.conversation_store import ConversationConflict, InMemoryConversationStore

from sessions import Compression, InvalidArgument
from sessions.integrations.pydantic_ai import SessionConversationStore, SessionHistory


def some_messages(chance, number):
    call = ai.ToolCallPart("find", {"z": number, "a": None}, f"call_{'x' * 50}{number}")
    result = ai.ToolReturnPart("find", chance.choice(["", "a\x00", None, [1]]), call.tool_call_id)
    question = ai.UserPromptPart(f"Question {number}")
    image = ai.BinaryImage(b"\x89PNG\xff", media_type="image/png")
    thinking = ai.ThinkingPart("Hm.", signature="s" * 100, provider_name="anthropic")
    shapes = [
        [ai.ModelRequest([question]), ai.ModelResponse([ai.TextPart(f"Reply {number}")])],
        [ai.ModelRequest([ai.SystemPromptPart("Be brief."), question], instructions="Help.")],
        [ai.ModelResponse([thinking, ai.TextPart(""), call]), ai.ModelRequest([question, result])],
        [ai.ModelRequest([ai.UserPromptPart(["See", image, ai.DocumentUrl("s3://a/b.pdf")])])],
        [ai.ModelRequest([ai.CompactionPart("So far.")]), ai.ModelResponse([ai.FilePart(image)])],
        [ai.ModelRequest([]), ai.ModelResponse([], metadata={"empty": True})],
        [],
    ]
    waiting = DeferredToolRequests(approvals=[call]) if chance.random() < 0.3 else None
    return chance.choice(shapes), waiting


class Client:
    """Runs operations on a store, and answers in terms that don't depend on its ids."""

    def __init__(self, store):
        self.store, self.held = store, {}

    async def load(self, id, scope, limit):
        self.held[id] = await self.store.load(id, scope=scope, limit=limit)
        return self.held[id] and replace(self.held[id], revision=None)

    async def save(self, id, scope, messages, waiting, cut, is_fresh):
        held = await self.store.load(id) if is_fresh else self.held.get(id)
        held = self.held[id] = held or Conversation(conversation_id=id)
        del held.messages[len(held.messages) - cut :]
        held.messages += messages
        held.usage, held.deferred_tool_requests = held.usage + RunUsage(requests=1), waiting
        entries = await self.store.save(held, scope=scope)
        assert entries == await self.store.load_entries(id, limit=len(entries))
        return [entry.message for entry in entries]

    async def branch(self, id, scope, at, goes_back):
        record = await self.store.read_record(id)
        where = (
            {"from_entry": record.branches[0]}
            if goes_back and record and record.branches
            else {"at": at}
        )
        revision = record and record.revision
        made = await self.store.branch(id, **where, expected_revision=revision, scope=scope)
        return replace(made, revision=None)

    async def fork(self, id, scope, at, new_id):
        options = {"new_conversation_id": new_id, "scope": scope, "source_scope": None}
        self.held[new_id] = await self.store.fork(id, at=at, **options)
        return replace(self.held[new_id], revision=None)

    async def update(self, id, scope, details):
        return await self.described(await self.store.update(id, scope=scope, **details))

    async def delete(self, id, scope):
        return await self.store.delete(id, scope=scope)

    async def list(self, _, scope, limit):
        found = await self.store.list_conversations(scope=scope, limit=limit)
        return [await self.described(record) for record in found]

    async def described(self, record):
        tips = [record.head_id, *record.branches]
        lines = [[entry.message for entry in await self.store.read_history(tip)] for tip in tips]
        return lines, replace(
            record,
            branch_deferred_tool_requests=[*record.branch_deferred_tool_requests.values()],
            **dict.fromkeys(["head_id", "forked_at", "branches", "revision", "updated_at"]),
        )

    async def answer(self, name, *arguments):
        try:
            return await getattr(self, name)(*arguments)
        except UserError as error:
            return type(error)


@pytest.mark.parametrize("seed", range(2))
async def test_random_operations_give_the_same_answers_as_the_in_memory_store(store, seed):
    chance = random.Random(seed)
    pick, ids = chance.choice, ["a", "b:1", "c"]
    ours = Client(SessionConversationStore(store, compression=Compression(threshold=6)))
    theirs = Client(InMemoryConversationStore())
    details = [{"title": "A"}, {"title": "B", "expected_title": None}, {"metadata": {"k": [1]}}]
    for number in range(150):
        name, *arguments = chance.choices(
            [
                ("save", *some_messages(chance, number), pick([0, 0, 0, 1]), chance.random() < 0.7),
                ("load", pick([None, None, 0, 1, 3])),
                ("branch", pick([0, 1, 2, 5]), pick([False, True])),
                ("fork", pick([None, 0, 2]), pick(ids)),
                ("update", pick([*details, {"title": None, "metadata": None}])),
                ("list", pick([None, 0, 2])),
                ("delete",),
            ],
            [12, 4, 3, 2, 2, 2, 1],
        )[0]
        operation = name, pick(ids), pick([None, None, None, "ada", "bob"]), *arguments
        assert await ours.answer(*operation) == await theirs.answer(*operation), (number, name)


async def saved(conversations, *texts):
    messages = [ai.ModelRequest.user_text_prompt(text) for text in texts]
    conversation = Conversation(conversation_id="chat", messages=messages)
    return conversation, await conversations.save(conversation)


async def test_a_rewind_makes_a_loaded_copy_stale_but_a_checkpoint_or_label_does_not(store):
    conversations = SessionConversationStore(store)
    conversation, _ = await saved(conversations, *["Much the same again."] * 30)
    session = await store.session("chat")
    assert await session.compress() and await session.label("here")
    await session.update_state({"step": 1})
    conversation.messages.append(ai.ModelRequest.user_text_prompt("More."))
    await conversations.save(conversation)
    assert len(await session.checkpoints()) == 1

    await session.rewind(undo=1)
    with pytest.raises(ConversationConflict):
        await conversations.save(conversation)


async def test_an_entry_is_found_by_its_id_until_the_conversation_is_erased(store):
    _, [first, _] = await saved(SessionConversationStore(store), "One", "Two")
    conversations = SessionConversationStore(store)
    assert await conversations.read_entry(first.id) == first

    await conversations.delete("chat")
    await saved(SessionConversationStore(store), "Another")
    for id in first.id, "nonsense":
        with pytest.raises(LookupError):
            await conversations.read_entry(id)
    assert len((await conversations.load("chat")).messages) == 1


async def test_messages_appended_to_the_session_directly_are_loaded_and_searchable(store, session):
    await session.append({"role": "user", "content": "I am in Oslo."})
    await session.append({"role": "model", "parts": [{"text": "Noted."}]}, format="gemini")
    conversations = SessionConversationStore(store)
    conversation = await conversations.load("chat")
    conversation.messages.append(ai.ModelRequest.user_text_prompt("Book the ferry."))
    await conversations.save(conversation)

    loaded = (await conversations.load("chat")).messages
    assert loaded == conversation.messages
    assert [m.parts[0].content for m in loaded] == ["I am in Oslo.", "Noted.", "Book the ferry."]
    assert (await session.search("ferry"))[0].message.text == "Book the ferry."


@pytest.mark.parametrize("adapter", [SessionConversationStore, SessionHistory])
def test_a_path_in_the_place_of_a_store_is_refused(adapter):
    with pytest.raises(InvalidArgument, match=r"sessions\.Store, not str"):
        adapter("chat.db")


async def test_a_saved_conversation_can_be_sent_to_a_provider_directly(store):
    messages = [
        ai.ModelRequest([ai.SystemPromptPart("Be brief."), ai.UserPromptPart("Find it.")]),
        ai.ModelResponse([ai.ToolCallPart("find", {}, "a")]),
        ai.ModelRequest([ai.ToolReturnPart("find", "Found.", "a")]),
    ]
    await SessionConversationStore(store).save(Conversation(conversation_id="c", messages=messages))

    context = await (await store.session("c")).context()

    assert [each["role"] for each in context.messages] == ["system", "user", "assistant", "tool"]
    assert "pydantic_ai" not in str(context.request())
    assert all("pydantic_ai" in each for each in context.with_adapter_fields())
