"""Every database that a release wrote must open whole in every later one."""

import json
import sqlite3
from contextlib import closing
from unittest.mock import ANY

import pytest
from sqlalchemy import make_url
from sqlalchemy.exc import DBAPIError

from devkit.build import user
from devkit.sql import scalar
from sessions import Store
from sessions.log.rows import KINDS
from tests.released.later_tables import ENCRYPTION
from tests.released.write import HERE, contents
from tests.support.rules import assert_valid

pytestmark = pytest.mark.one_server  # tests/citus distributes a released database


@pytest.fixture(params=sorted(path.stem for path in HERE.glob("*.jsonl")))
def revision(request):
    return request.param


def restore(target, revision, request):
    url = make_url(target)
    engine = url.get_backend_name()
    script = (HERE / f"{revision}.{engine}.sql").read_text(encoding="utf-8")
    if engine == "sqlite":
        with closing(sqlite3.connect(url.database)) as db:
            db.executescript(script)
    else:
        request.getfixturevalue("cluster").restore(script, target)


@pytest.fixture
async def store(target, revision, request):
    restore(target, revision, request)
    async with Store(target) as opened:
        yield opened


def only(fields, of):
    """A later release may show more fields than were recorded."""
    if not isinstance(fields, dict) or not fields:
        return of
    return {name: only(inner, of[name]) for name, inner in fields.items()}


async def test_it_reads_as_it_did_when_it_was_written(store, target, revision):
    expected = dict(map(json.loads, (HERE / f"{revision}.jsonl").read_text().splitlines()))
    async with Store(target, encryption=ENCRYPTION) as encrypted:
        found = await contents(store, encrypted)

    assert found.keys() == expected.keys()
    for name, fields in expected.items():
        assert only(fields, found[name]) == fields, name
        assert found[name].get("state") == fields.get("state"), name


async def test_its_sessions_carry_on(store):
    main, fork = await store.session("main", user_id="ann"), await store.session("fork of fork")
    assert {event.kind for event in await main.events()} == set(KINDS[:6])
    assert await main.append(user("again"), key="first") == 2
    assert (await main.search("QX7731"))[0].message.seq == 2

    await main.rewind("clipped")
    await main.append(user("Years later."))
    await main.compress()
    await fork.redact(2)

    assert (await main.message(2)).erased
    assert (await (await store.session("rollover")).context()).summary is None
    assert_valid("openai", (await main.context()).request(), strict=True, sending=True)
    assert await store.delete_user("ann") == 5


async def test_it_counts_in_usage_previews_and_alternatives(store):
    main = await store.session("main")
    page, [info] = (
        await main.history(alternatives=True),
        await store.list_sessions(user_id="ann", preview=True, limit=1),
    )
    last = (await (await store.session(info.id)).history())[-1]

    assert (
        (await main.usage()).input_tokens == (await store.usage(user_id="ann")).input_tokens == 900
    )
    assert info.preview and last.text.startswith(info.preview)
    assert list(map(dict, page)) == [dict(each, alternatives=ANY) for each in await main.history()]
    assert max(len(message.alternatives) for message in page) > 1


async def test_a_process_of_the_first_release_can_no_longer_write(store, target):
    """It reads this before any change under the lock, and names the column in every other."""
    with pytest.raises(DBAPIError, match="erasures"):
        await scalar(target, "SELECT head, erasures, erased_through FROM sessions_sessions")
