"""Planting secrets through every feature, and looking for them in what a database stores."""

import asyncio
import hashlib
import io
import json
import re
from base64 import b64decode, b64encode
from pathlib import Path

from sqlalchemy import make_url

from devkit.build import assistant, system, thinking, user
from devkit.pictures import picture, showing
from sessions import Archive, Compression, History, Memory, Summary
from tests.production.tools import file_bytes
from tests.recall.support import chatter

KEY, OTHER_KEY = b"k" * 32, b"o" * 32
PLACES = (
    *("metadata", "state", "system", "question", "key", "note", "tool", "call", "argument"),
    *("result", "label", "update", "annotation", "title", "prompt", "description", "reply"),
    *("usage", "reasoning", "file", "summary", "entry", "entryname", "abandoned", "fork"),
    *("rollover", "ownerless", "tenant", "import", "archive", "finished", "draft", "draftkey"),
)
SECRETS = {place: f"zq{place}7431xk" for place in PLACES}
FILE = b64encode(b64decode(picture()) + SECRETS["file"].encode() * 400).decode()
PROMPT = f"Serve {SECRETS['prompt']}."


class Telling:
    """An embedder whose vectors can be recognised in a dump."""

    name = "telling"
    STORED = bytes([127, 0] * 16)

    def embed(self, texts):
        return [[1.0, 0.0] * 16 for _ in texts]


async def plant(store):
    """Returns a draft that is still open."""
    s = SECRETS
    summarizing = Compression(
        compressor=lambda *_, **__: s["summary"], strategy=Summary(), enabled=False
    )
    session = await store.new_session(
        "chat",
        user_id="ann",
        metadata={"about": s["metadata"], "_derived": s["metadata"]},
        state={"card": s["state"]},
        compression=summarizing,
        memory=Memory(scope="user"),
    )
    await session.append(system(s["system"]))
    asked = await session.append(user(f"My lockbox is {s['question']}."), key=s["key"])
    function = {"name": s["tool"], "arguments": json.dumps({"a": s["argument"]})}
    call = {"id": s["call"], "type": "function", "function": function}
    await session.append(
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": s["call"], "content": s["result"]},
        metadata={"note": s["note"]},
    )
    await session.label(s["label"])
    await session.update_state({"more": s["update"]})
    await session.update_metadata({"note": s["annotation"]}, seq=asked)
    await session.update_metadata({"title": s["title"]})
    await session.append(showing(FILE))
    await session.append(thinking(s["reasoning"]), format="anthropic")
    await session.append(*chatter(20))
    await session.compress()
    await session.append(user("What is my lockbox?"))
    tool = {"type": "function", "function": {"name": "look", "description": s["description"]}}
    context = await session.prepare(system_prompt=PROMPT, tools=[tool])
    assert context.recalled
    usage = {"prompt_tokens": 90, "completion_tokens": 5, "id": s["usage"]}
    reply = await session.append(assistant(s["reply"]), context=context, usage=usage)
    assert await session.recall("lockbox") is not None
    await session.put_entries({f"notes/{s['entryname']}": {"content": s["entry"]}, "#1": {"a": 1}})
    await session.append(user(s["abandoned"]))
    await session.rewind(reply, summarize=True)
    await (await session.fork(id="fork")).append(user(s["fork"]))
    await (await session.rollover(id="rollover")).append(user(s["rollover"]))
    await (await store.new_session("ownerless")).append(user(s["ownerless"]), showing(FILE))
    await (await store.scoped("acme").new_session("chat", user_id="ann")).append(user(s["tenant"]))
    history = History(io.BytesIO(json.dumps(user(s["import"])).encode()))
    await store.import_history(history, id="imported", user_id="bob")
    await session.append(user(s["archive"]))
    await store.import_sessions([Archive.of_records(await session.export()).renamed("copy")])
    async with session.draft() as draft:
        await draft.write(s["finished"])
    await store.index()
    streaming = await store.new_session("streaming", user_id="ann")
    draft = await streaming.draft(key=s["draftkey"]).__aenter__()
    await draft.write(s["draft"])
    async with asyncio.timeout(10):
        following = streaming.follow(after=0)
        assert (await anext(following)).text == s["draft"]
    await following.aclose()
    return draft


async def everything(store):
    """What can be read of the planted sessions."""
    found = {}
    for name in ("chat", "fork", "rollover", "ownerless", "imported", "copy"):
        session = await store.session(name)
        found[name] = await session.export(), (await session.context()).messages
    chat = await store.session("chat")
    [reply] = await chat.find(SECRETS["reply"])
    hits = await store.search("lockbox", user_id="ann")
    found["sent"] = (await chat.sent(reply.seq)).request()
    found["hits"] = [(hit.session_id, hit.message.text) for hit in hits]
    found["labelled"] = await chat.state(at=SECRETS["label"])
    found["repeat"] = await chat.append(user("Again."), key=SECRETS["key"])
    found["where"] = [i.id for i in await store.list_sessions(where={"title": SECRETS["title"]})]
    found["usage"] = await store.usage(user_id="ann")
    return found


def stored_bytes(target, request):
    """SQLite's files with the write-ahead log, or a `pg_dump` with its bytea decoded beside it."""
    url = make_url(target)
    if url.get_backend_name() == "sqlite":
        return file_bytes(Path(url.database))
    dump = request.getfixturevalue("cluster").dump(target)
    return dump.encode() + b"".join(map(bytes.fromhex, re.findall(r"\\x([0-9a-f]+)", dump)))


def traces(stored):
    """The names of the secrets that show, as they are, in base64 or as an unkeyed digest."""
    known = {name: secret.encode() for name, secret in SECRETS.items()}
    known["vector"] = Telling.STORED
    known["prompt's digest"] = hashlib.sha256(json.dumps(PROMPT).encode()).hexdigest()[:32].encode()
    known["file's digest"] = hashlib.sha256(b'["","ann"]' + b64decode(FILE)).hexdigest().encode()
    return {name for name, value in known.items() if any(f in stored for f in _forms(value))}


EVERY_TRACE = {*SECRETS, "vector", "prompt's digest", "file's digest"}


def _forms(value):
    """Base64 depends on where the value begins, so there are three of those."""
    return [value, *(b64encode(value[skip:])[:-4] for skip in range(3))]
