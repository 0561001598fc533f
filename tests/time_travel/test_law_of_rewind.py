"""After `rewind(x)`, a session behaves exactly as if it had stopped just after `x`.

The model is naive: for every seq it keeps a whole copy of what was true then, and of the calls
that led there. Making those calls on a new session, with no rewind or fork, gives the session
that "had stopped", and with it what later compression must do.
"""

import asyncio
from dataclasses import dataclass, field, replace
from itertools import count

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from devkit.build import assistant, calls, result, system, user
from sessions import Compression, Store, Truncate
from tests.support.chat import payloads, pop

AUTOMATIC = Compression(
    threshold=12, compressor=lambda messages: f"- from {messages[-1].text[:12]}"
)
BY_HAND = replace(AUTOMATIC, enabled=False)
WORDS = "and then some more words, so that a summary is shorter than what it replaces"
picks = st.integers(0, 10_000)


@dataclass(frozen=True)
class Then:
    """All that is true just after one event."""

    messages: tuple = ()  # of (seq, payload)
    state: dict = field(default_factory=dict)
    checkpoints: tuple = ()
    calls: tuple = ()  # of async functions of a session
    shown: tuple = ()


class Machine(RuleBasedStateMachine):
    def __init__(self, target, run):
        super().__init__()
        self.run, self.numbers = run, count()
        self.stores = [Store(target, compression=AUTOMATIC) for _ in range(2)]
        self.scratch = Store(":memory:", compression=BY_HAND)
        self.id = run(self.stores[0].new_session()).id
        self.logs = {self.id: [Then()]}  # each is indexed by seq
        self.side = 0

    def teardown(self):
        for store in (*self.stores, self.scratch):
            self.run(store.close())

    @property
    def log(self):
        return self.logs[self.id]

    @property
    def session(self):
        return self.run(self.stores[self.side].session(self.id))

    def record(self, call, **changes):
        now = self.log[-1]
        shown = tuple(self.run(self.session.context(at=len(self.log))).messages)
        self.log.append(replace(now, calls=(*now.calls, call), shown=shown, **changes))

    def record_checkpoints(self, strategy=None):
        for event in self.run(self.session.events(after=len(self.log) - 1)):
            assert event.kind == "checkpoint"
            made = (*self.log[-1].checkpoints, event.seq)
            self.record(lambda session: session.compress(strategy), checkpoints=made)

    def message(self, kind):
        text = f"note{next(self.numbers)} {WORDS}"
        tools = {"call": calls("a")[0], "result": result("a", text)}
        return {"user": user(text), "reply": assistant(text), "system": system(text), **tools}[kind]

    @rule(
        kinds=st.lists(
            st.sampled_from(["user", "reply"] * 2 + ["call", "result", "system"]), min_size=1
        ),
        times=st.sampled_from([1, 1, 4]),
        pin=st.sampled_from([False] * 7 + [True]),
        after=st.none() | st.none() | picks,
    )
    def append(self, kinds, times, pin, after):
        messages = [self.message(kind) for kind in kinds * times]
        after = after and after % len(self.log)
        last = self.run(self.session.append(*messages, pin=pin, after=after))
        if last - len(messages) == len(self.log):
            self.log.append(self.log[after])
        elif after is not None:
            assert self.log[after].messages == self.log[-1].messages
        for message in messages:
            stored = (*self.log[-1].messages, (len(self.log), message))
            self.record(lambda session, m=message: session.append(m, pin=pin), messages=stored)
        assert last == len(self.log) - 1
        self.record_checkpoints()

    @rule(strategy=st.sampled_from([None, Truncate(keep=3)]))
    def compress(self, strategy):
        self.run(self.session.compress(strategy))
        self.record_checkpoints(strategy)

    @rule(key=st.sampled_from("abc"), removed=st.sampled_from("abc"))
    def update_state(self, key, removed):
        values = {key: next(self.numbers)}
        self.run(self.session.update_state(values, remove=[removed]))
        state = {k: v for k, v in self.log[-1].state.items() if k != removed} | values
        self.record(lambda session: session.update_state(values, remove=[removed]), state=state)

    @rule(pick=picks)
    def rewind(self, pick):
        to = pick % len(self.log)
        rewind = self.run(self.session.rewind(to))
        left = [pair for pair in self.log[-1].messages if pair not in self.log[to].messages]
        assert [(m.seq, m.payload) for m in self.run(rewind.abandoned())] == left
        self.log.append(self.log[to])

    @rule(times=st.integers(1, 4))
    def pop(self, times):
        for _ in range(times):
            popped = self.run(pop(self.session))
            newest = self.log[-1].messages[-1:]
            assert newest == (((popped.seq, popped.payload),) if popped else ())
            if popped:
                self.log.append(self.log[popped.seq - 1])

    @rule(pick=picks)
    def fork(self, pick):
        at = pick % len(self.log)
        fork = self.run(self.session.fork(at))
        self.logs[fork.id], self.id = self.log[: at + 1], fork.id

    @rule(pick=picks, reopens=st.booleans())
    def change_store_and_session(self, pick, reopens):
        self.side, self.id = 1 - self.side, list(self.logs)[pick % len(self.logs)]
        if reopens:
            self.run(self.stores[self.side].close())

    @rule(budget=st.integers(50, 600))
    def compare_with_a_session_that_never_went_back(self, budget):
        async def compare(session):
            straight = await self.scratch.new_session()
            for call in self.log[-1].calls:
                await call(straight)
            assert await observed(session, budget) == await observed(straight, budget)

        self.run(compare(self.session))

    @invariant()
    def the_session_is_as_the_model_says(self):
        async def check(session, now):
            assert await payloads(session) == [payload for _, payload in now.messages]
            for limit in (1, 3, 20):
                newest = [(m.seq, m.payload) for m in await session.history(limit=limit)]
                assert newest == list(now.messages[-limit:])
            assert await session.state() == now.state
            assert tuple(each.seq for each in await session.checkpoints()) == now.checkpoints
            assert tuple((await session.context()).messages) == now.shown

        self.run(check(self.session, self.log[-1]))


async def observed(session, budget):
    context, plan = await session.context(budget=budget), await session.compress(dry_run=True)
    return (
        (context.messages, context.tokens, context.omitted),
        [(hit.message.text, hit.score) for hit in await session.search("note3 note20")],
        await session.metrics(),
        plan and (plan.summary, plan.tokens_after, plan.messages_removed),
    )


def test_the_law_of_rewind_holds_through_two_stores(target):
    options = settings(
        max_examples=20, stateful_step_count=40, suppress_health_check=list(HealthCheck)
    )
    with asyncio.Runner() as runner:

        async def awaited(work):
            return await work

        run_state_machine_as_test(
            lambda: Machine(target, lambda work: runner.run(awaited(work))), settings=options
        )
