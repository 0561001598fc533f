import json
import random
from pathlib import Path

import pytest

from devkit.build import output, reasoning
from sessions import Compression
from tests.cli.histories import HOSTILE, eventful, trip, user
from tests.support.rules import violations


async def all_about(store, id):
    """What can be seen of a session, at every point."""
    session = await store.session(id)
    info, events = await session.info(), await session.events()
    points = []
    for seq in range(info.seq + 1):
        context = await session.context(at=seq)
        points.append((context.messages, context.tokens, await session.state(at=seq)))
    described = [
        (e.seq, e.parent, e.created_at, e.message.payload, e.message.metadata, e.message.usage)
        if e.kind == "message"
        else e
        for e in events
    ]
    return (
        info.user_id,
        info.agent_id,
        info.format,
        info.metadata,
        info.created_at,
        described,
        points,
    )


def exported(cli, id, *options):
    assert cli("export", id, "--full", "-o", "full.jsonl", *options).status == 0
    return [json.loads(line) for line in Path("full.jsonl").read_bytes().splitlines()]


def save(records):
    Path("full.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in records))


@pytest.mark.parametrize("seed", range(4))
def test_an_imported_session_is_the_same_at_every_point(cli, library, seed):
    library(lambda store: eventful(store, seed, ("openai", "anthropic")[seed // 2]))
    exported(cli, f"s{seed}")

    assert cli("import", "full.jsonl", "--db", "other.db").status == 0

    def seen(store):
        return all_about(store, f"s{seed}")

    assert library(seen, "other.db") == library(seen)


def test_a_session_goes_to_postgresql_and_comes_back_unchanged(cli, library, postgres_url):
    library(lambda store: eventful(store, 1))
    records = exported(cli, "s1")

    assert cli("import", "full.jsonl", "--db", postgres_url).status == 0
    assert exported(cli, "s1", "--db", postgres_url) == records
    assert cli("import", "full.jsonl", "--id", "back").status == 0
    assert library(lambda s: all_about(s, "back")) == library(lambda s: all_about(s, "s1"))


def test_a_fork_takes_its_past_its_notes_and_its_own_keys_along(cli, library):
    async def forked(store):
        session = await store.new_session("first", state={"cart": 1})
        await session.append(user("One."), key="a")
        await session.append(user("Two."), key="b")
        fork = await session.fork(id="fork")
        await fork.update_metadata({"rating": 5}, seq=1)
        await fork.append(user("Three."), key="a")

    async def check(store):
        session = await store.session("fork")
        assert await session.append(user("Three, again."), key="a") == 3
        history = await session.history()
        assert [each.text for each in history] == ["One.", "Two.", "Three."]
        assert (history[0].metadata, await session.state()) == ({"rating": 5}, {"cart": 1})

    library(forked)
    Path("full.jsonl").write_text(json.dumps(exported(cli, "fork"), indent=2))  # as `jq -s` has it
    assert cli("import", "full.jsonl", "--db", "other.db").status == 0
    library(check, "other.db")


def test_bytes_and_any_string_survive(cli, library):
    async def odd(store):
        session = await store.new_session(
            "odd", format="gemini", user_id=HOSTILE, metadata={HOSTILE: b"\xff"}
        )
        media = {"inlineData": {"mimeType": "image/png", "data": b"\x89PNG"}}
        await session.append({"role": "user", "parts": [{"text": HOSTILE}, media]}, key=HOSTILE)
        await session.label(HOSTILE)
        await session.update_state({"$exact": HOSTILE}, remove=[HOSTILE])

    library(odd)
    exported(cli, "odd")
    assert cli("import", "full.jsonl", "--db", "other.db").status == 0
    assert library(lambda s: all_about(s, "odd"), "other.db") == library(
        lambda s: all_about(s, "odd")
    )


def test_redaction_still_reaches_an_imported_summary(cli, library):
    async def compressed(store):
        assert "peanuts" in (await (await trip(store)).compress()).summary

    async def redacted(store):
        await (await store.session("copy")).redact(4)

    library(compressed)
    exported(cli, "trip")
    cli("import", "full.jsonl", "--id", "copy")
    library(redacted)

    assert "peanuts" not in json.dumps(exported(cli, "copy"))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda r: r.pop(), ["header says 40"]),
        (lambda r: r.pop(5), ["line 6", "Event 5 must come next"]),
        (lambda r: r[0].update(sessions_archive=2), ["line 1", "newer version"]),
        (lambda r: r[0].update(format="fax"), ["line 1", "format"]),
        (lambda r: r[2].update(kind="spell"), ["line 3", "no known kind"]),
        (lambda r: r[2].update(payload={"role": "wizard"}), ["line 3", "role"]),
        (lambda r: [each.update(key="k") for each in r[2:4]], ["line 4", "same key"]),
        (lambda r: r[39].update(window=[[39], [99]]), ["line 40", "not on its branch"]),
        (lambda r: r[39].update(window=[[39], [5], [5]]), ["line 40", "twice"]),
        (lambda r: r[39].update(window=[[5]]), ["line 40", "summary"]),
        (lambda r: r.insert(2, {"$exact": [float("nan")]}), ["line 3", "damaged"]),
        (
            lambda r: r.insert(2, {"$exact": json.loads("[" * 600 + "]" * 600)}),
            ["line 3", "damaged"],
        ),
        (lambda r: r[40].update(to=40), ["line 41", "doesn't come before"]),
    ],
)
def test_a_damaged_export_is_refused_with_its_line(cli, library, damage, words):
    async def made(store):
        session = await trip(store)
        await session.rewind(await session.compress())

    library(made)
    records = exported(cli, "trip")
    damage(records)
    save(records)

    assert cli("import", "full.jsonl", "--db", "other.db").refused(*words)
    assert not Path("other.db").exists()


def test_whatever_is_accepted_after_random_damage_opens_and_gives_valid_requests(cli, library):
    library(lambda store: eventful(store, 0))
    whole, chance = exported(cli, "s0")[:61], random.Random(0)
    whole[0]["events"] = 60
    derived = [at for at, record in enumerate(whole) if record.get("kind") != "message"]

    def anything():
        seqs = chance.sample(range(40), 4)
        simple = [None, True, -1, seqs[0], 10**30, "", "x", {}, [], {"$exact": {"$bytes": 1}}]
        return chance.choice([*simple, seqs, [seqs], [[seq] for seq in seqs], [[seqs[0], ["x"]]]])

    async def used(store, id):
        session = await store.session(id, compression=Compression(max_tokens=300))
        for seq in derived:
            request = (await session.context(at=seq, format="anthropic")).request()
            assert not request["messages"] or not violations("anthropic", request)
            await session.state(at=seq)
        await session.events()
        await session.append(user("Go on."))

    accepted = 0
    for attempt in range(80):
        records = json.loads(json.dumps(whole))
        record = records[chance.choice(derived)]
        if "window" in record and attempt % 2:
            seqs = [seq for step in record["window"] for seq in step if seq != record["seq"]]
            chance.shuffle(seqs)
            record["window"] = [[record["seq"]]] * ("summary" in record) + [seqs[:1], seqs[2:]]
        else:
            record[chance.choice(list(record))] = anything()
        save(records)
        result = cli("import", "full.jsonl", "--id", attempt)
        if result.status:
            assert result.refused("full.jsonl, line")
        else:
            accepted += 1
            library(lambda store, id=str(attempt): used(store, id))
    assert 5 < accepted < 75


def test_an_empty_reply_stays_with_its_reasoning_in_a_checkpoint(cli, library):
    async def thoughtful(store):
        session = await store.new_session("s", format="responses")
        await session.append(*[user(f"I like town {n} and its old harbour.") for n in range(40)])
        await session.append(reasoning("1"), output("1", ""), output("2", "Lovely."))
        assert await session.compress()

    library(thoughtful)
    exported(cli, "s")

    assert cli("import", "full.jsonl", "--db", "other.db").status == 0

    def seen(store):
        return all_about(store, "s")

    assert library(seen, "other.db") == library(seen)


def test_an_owner_is_exported_deleted_and_imported_again_within_a_tenant(cli, library):
    async def fill(store):
        session = await store.scoped("acme").new_session("chat", user_id="ann")
        await session.append(user(HOSTILE))
        await session.fork(id="fork")

    library(fill)
    assert cli("namespaces").out == "acme\n"
    tenant = "--namespace", "acme"
    printed = cli("export-user", "ann", *tenant)
    assert "\x1b" not in printed.out and "2 sessions" in printed.err
    assert cli("export-user", "ann", "-o", "ann.jsonl", *tenant).status == 0
    assert cli("delete-user", "ann", *tenant, typed="n\n").status != 0
    assert cli("delete-user", "ann", "--yes", "--json", *tenant).json == {"deleted": 2}
    assert cli("namespaces", "--json").json == []

    assert cli("import", "ann.jsonl", *tenant).status == 0
    assert cli("export-user", "ann", *tenant).out == printed.out
