"""Once an erasure has returned, nothing yields the text, whatever ran beside it.

Every message holds a secret of its own, and the compressor repeats every secret that it is given.
"""

import asyncio
import io
import re
from base64 import b64encode
from contextlib import suppress
from datetime import timedelta
from itertools import count
from pathlib import Path
from types import SimpleNamespace

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from langchain_core.messages import HumanMessage
from langgraph.graph import MessagesState
from sqlalchemy import make_url
from sqlalchemy.ext.asyncio import create_async_engine

from devkit import citus
from devkit.build import assistant, calls, result, system, user
from devkit.pictures import image
from sessions import (
    Busy,
    ClipToolResults,
    Compression,
    EventNotFound,
    SessionHasForks,
    SessionNotFound,
    Store,
    Summary,
)
from sessions.integrations.langgraph import SessionSaver
from tests.production.tools import every_row, file_bytes, with_driver
from tests.saver.graphs import chain, config

WORDS = "and some more words, so that a summary is shorter than what it replaces " * 3
LEVELS = {
    "sqlite": ["SERIALIZABLE"],
    "citus": ["READ COMMITTED"],
    "postgresql": ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"],
}
CALLS = [
    *("talk", "talk", "use_tool", "compress", "note", "prepare", "recall", "quote", "answer"),
    *("annotate", "rewind", "note", "fork", "fork", "rollover", "rollover", "read", "repeat"),
    *("attach", "attach", "draft", "pin", "graph", "graph", "entry", "entry", "entry"),
]
ERASURES = ["redact"] * 6 + ["delete", "delete_forks", "delete_keeping", "clear", "user", "prune"]
picks = st.integers(0, 10_000)
some_calls = st.lists(st.tuples(st.sampled_from(CALLS), picks), min_size=1, max_size=5)
numbers = count(100_000)


def secrets_in(value):
    return set(re.findall(r"zq\d{6}x", repr(value)))


def with_file(text):
    """Its secret is also in its attachment's bytes."""
    file = image(b64encode(text.encode() * 20).decode())
    return {"role": "user", "content": [{"type": "text", "text": text}, file]}


async def repeat_secrets(messages):
    await asyncio.sleep(0.002)  # long enough for an erasure to come between
    return " ".join(["Earlier:", *sorted(secrets_in([m.transcript for m in messages]))])


class Noting(MessagesState):
    note: str


def ask(state):
    return {"messages": [HumanMessage(state["note"])]}


def quote(state):
    return {"note": f"They said {state['messages'][-1].text!r}"}


class Machine(RuleBasedStateMachine):
    def __init__(self, target, run):
        super().__init__()
        self.run, self.url = run, make_url(target)
        self.kind = "citus" if citus.PREFIX in target else self.url.get_backend_name()
        compression = Compression(threshold=14, compressor=repeat_secrets)
        self.stores = [Store(target, compression=compression) for _ in range(3)]
        self.engine = create_async_engine(with_driver(target))
        self.graph = chain(SessionSaver(self.stores[1]), ask, quote, state=Noting)
        self.said = {}  # each secret's session and seq, while it must be readable there
        self.erased = set()
        self.copied = {}  # the secrets in each kind of derived text, which erasures aim at
        self.quotations = []  # results of the history tools, not yet appended

    def teardown(self):
        self.run(self.stores[0].delete_user("ann"))
        assert set(self.run(every_row(self.engine))) == set("[], ")
        for close in (*(store.close for store in self.stores), self.engine.dispose):
            self.run(close())

    async def pick(self, number):
        store = self.stores[number % len(self.stores)]
        if ids := sorted(info.id for info in await store.list_sessions()):
            return await store.session(ids[number // 3 % len(ids)])
        session = await store.new_session(str(next(numbers)), user_id="ann")
        await self.say(session, system, *[user, assistant] * 4)
        return session

    async def say(self, session, *makers):
        secrets = [f"zq{next(numbers)}x" for _ in makers]
        messages = [make(f"{each} {WORDS}") for make, each in zip(makers, secrets, strict=True)]
        last = await session.append(*messages)
        for seq, secret in enumerate(secrets, last - len(secrets) + 1):
            self.said[secret] = session.id, seq

    async def call(self, name, number):
        with suppress(SessionNotFound, EventNotFound):  # an erasure came first
            session = await self.pick(number)
            await self.act(name, session, number % ((await session.info()).seq + 1))

    async def act(self, name, session, seq):
        match name:
            case "talk":
                await self.say(session, *[user, assistant] * (1 + seq % 4))
            case "use_tool":
                await session.append(*calls("a"))
                await self.say(session, lambda text: result("a", text * 9), user, assistant)
                await session.compress(ClipToolResults(60))
            case "compress":
                await session.compress(Summary())
            case "prepare":
                await self.say(session, user)
                await session.prepare(budget=500)
            case "recall":
                await session.recall("more words")
            case "quote":
                tool = "read_message" if seq % 2 else "search_history"
                call = SimpleNamespace(id="q", name=tool, arguments={"seq": seq, "query": "words"})
                self.quotations.append((session, await session.run_tool(call)))
            case "answer" if self.quotations:
                asker, quotation = self.quotations.pop()
                await asker.append(*calls("q"), quotation)
            case "repeat":
                message = await session.message(seq)
                await session.append(assistant(f"As in {secrets_in(message.text)}"), sources=[seq])
            case "attach":
                await self.say(session, with_file)
            case "draft":
                async with session.draft() as draft:
                    await draft.write(secret := f"zq{next(numbers)}x")
                    await asyncio.sleep(0.005)
                if draft.seq:
                    self.said[secret] = session.id, draft.seq
            case "graph":
                await self.run_graph(session)
            case "entry":
                erasures, message = (await session.info()).erasures, await session.message(seq)
                made, sources = {"gist": {"of": message.text}}, {"gist": range(seq, seq + 1)}
                await session.put_entries(made, erasures=erasures, sources=sources)
            case "pin":
                await session.pin(seq)
            case "annotate":
                await session.update_metadata({"seen": True}, seq=seq)
            case "rewind" | "note":
                await session.rewind(seq, summarize=name == "note")
            case "fork":
                await session.fork(seq, id=str(next(numbers)))
            case "rollover":
                await session.rollover(id=str(next(numbers)))
            case "read":
                await asyncio.gather(session.context(at=seq), session.search("words"))

    async def run_graph(self, session):
        """Its secret is in the state before it is in a message, and is copied from there again."""
        secret, where = f"zq{next(numbers)}x", config(session.id, user_id="ann")
        await self.graph.ainvoke({"note": f"{secret} {WORDS}"}, where)
        for message in await session.find(secret):
            self.said[secret] = session.id, message.seq

    async def erase(self, store, name, id, secret):
        if name == "redact":
            session = await store.session(id)
            await session.redact(self.said[secret][1])
        elif name == "clear":
            await (await store.session(id)).clear()
        elif name == "user":
            await store.delete_user("ann")
        elif name == "prune":
            await store.prune(older_than=timedelta(0))
        else:
            forks = {"delete": False, "delete_forks": True, "delete_keeping": "keep"}[name]
            await store.delete_session(id, forks=forks)

    async def erase_in_transaction(self, level, *what):
        """Its snapshot is taken before the calls that race it."""
        async with self.engine.execution_options(isolation_level=level).begin() as connection:
            await connection.exec_driver_sql("SELECT 1 FROM sessions_sessions")
            await asyncio.sleep(0.005)
            await self.erase(self.stores[0].using(connection), *what)
        await self.stores[0].scrub()

    @rule(some=some_calls)
    def go_on(self, some):
        for each in some:
            self.run(self.call(*each))

    @rule(name=st.sampled_from(ERASURES), pick=picks, way=st.integers(0, 5), beside=some_calls)
    def race_an_erasure(self, name, pick, way, beside):
        copied = self.copied[sorted(self.copied)[pick % len(self.copied)]] if self.copied else ()
        if secrets := sorted(self.said.keys() & copied or self.said):
            self.run(self.race(name, secrets[pick % len(secrets)], way, beside))

    async def race(self, name, secret, way, beside):
        id, levels = self.said[secret][0], LEVELS[self.kind]
        before = dict(self.said)
        prompts = secrets_in([m.text for m in await self.messages() if m.role == "system"])
        if name == "clear":  # what is appended meanwhile may land on either side of it
            beside = [
                each for each in beside if each[0] in ("fork", "rollover", "compress", "read")
            ]
        if way < len(self.stores):
            erasure = self.erase(self.stores[way], name, id, secret)
        else:
            erasure = self.erase_in_transaction(levels[way % len(levels)], name, id, secret)
        outcomes = await asyncio.gather(
            erasure, *(self.call(*each) for each in beside), return_exceptions=True
        )
        assert not any(outcomes[1:])
        if isinstance(outcomes[0], Busy | SessionHasForks):  # it failed whole
            return
        assert outcomes[0] is None
        own = {each for each, (session, _) in before.items() if session == id}
        self.erased |= {
            "redact": {secret},
            "delete": own - prompts,
            "delete_forks": own - prompts,  # a rollover keeps its system messages
            "user": set(before),
        }.get(name, set())
        live = {info.id for info in await self.stores[0].list_sessions()}
        live -= {id} if name == "clear" else set()
        self.said = {s: at for s, at in self.said.items() if at[0] in live and s not in self.erased}

    async def messages(self):
        store = self.stores[0]
        sessions = [await store.session(info.id) for info in await store.list_sessions()]
        return [e.message for each in sessions for e in await each.events() if e.kind == "message"]

    @invariant()
    def erased_text_is_nowhere_and_the_rest_is_whole(self):
        self.run(self.check())

    async def check(self):
        exported, yielded = {}, set()
        for number, info in enumerate(await self.stores[0].list_sessions()):
            handles = [await store.session(info.id) for store in self.stores]
            session = handles[number % len(handles)]
            exported[info.id] = await session.export()
            yielded |= secrets_in([(await each.context()).messages for each in handles])
            yielded |= secrets_in([hit.message.text for hit in await session.search("words")])
        stored = secrets_in(await every_row(self.engine))
        if self.url.get_backend_name() == "sqlite":
            stored |= secrets_in(file_bytes(Path(self.url.database)))

        self.copied = {
            (record["kind"], field): secrets
            for records in exported.values()
            for record in records[1:]
            for field in ("summary", "clips", "text")
            if (secrets := secrets_in(record.get(field)))
        }

        if held := secrets_in([records[0].get("entries") for records in exported.values()]):
            self.copied["entry", "value"] = held
        await self.stores[2].export_user("ann", whole := io.StringIO())
        assert secrets_in(whole.getvalue()) == secrets_in(exported)
        assert not (stored | yielded) & self.erased
        assert stored == secrets_in(exported)  # nothing is kept that no session shows
        for secret, (id, seq) in self.said.items():
            assert secret in secrets_in(exported[id][seq])


def test_the_law_of_erasure_holds_under_races(target):
    options = settings(
        max_examples=8,
        stateful_step_count=25,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    with asyncio.Runner() as runner:

        async def awaited(work):
            return await work

        run_state_machine_as_test(
            lambda: Machine(target, lambda work: runner.run(awaited(work))), settings=options
        )
