import asyncio
import os
import time
from collections import OrderedDict
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from enum import IntEnum
from itertools import count
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devkit.build import user
from sessions import InvalidArgument, InvalidMessage, Store
from tests.support.chat import shown

strings = st.text(st.characters(exclude_categories=())) | st.sampled_from(
    ["$exact", "$bytes", "$text", "$:", '{"$exact":', "\x00", "\\u0000", "\ud83d", "\ud83d\ude00"]
)
finite = st.floats(allow_nan=False, allow_infinity=False)
storable = st.recursive(
    st.none() | st.booleans() | st.integers() | finite | strings | st.binary(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(strings, inner, max_size=4),
    max_leaves=12,
)
doubtful = st.recursive(
    st.floats()
    | st.decimals(allow_nan=False)
    | st.dates()
    | st.uuids()
    | st.builds(object)
    | storable,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner)
        | st.dictionaries(st.none() | st.integers() | strings, inner, max_size=3)
    ),
    max_leaves=6,
)


def test_any_value_is_stored_exactly_or_refused_clearly(target):
    writer, reader = Store(target), Store(target)

    async def check(value, must_fit):
        session = await writer.new_session()
        message, about = {**user("hi"), "extra": value}, {"value": value}
        try:
            await session.append(message, metadata=about)
        except (InvalidMessage, InvalidArgument) as error:
            assert not must_fit and "can't be stored exactly" in str(error)
            assert await session.events() == []
            return
        whole = value if isinstance(value, dict) else about
        await session.update_state(whole)
        await session.update_metadata(whole)
        cold = await reader.session(session.id)
        [stored] = await cold.history()
        # repr tells 1 from 1.0 and True, and shows the order of keys.
        found = stored.payload, stored.metadata, await cold.state(), cold.metadata
        assert repr(found) == repr((message, about, whole, whole))

    with asyncio.Runner() as runner:

        @settings(max_examples=120)
        @given(st.tuples(storable, st.just(True)) | st.tuples(doubtful, st.just(False)))
        def holds(case):
            runner.run(check(*case))

        holds()


@pytest.mark.parametrize(
    "value",
    [
        *((1,), {1}, {1: 2}, float("nan"), Decimal(1), UUID(int=1), bytearray(1), count()),
        *(10**5000, -(10**4299)),
    ],
    ids=lambda value: type(value).__name__,
)
async def test_what_json_would_change_is_refused(value):
    async with Store(":memory:") as store:
        with pytest.raises(InvalidMessage, match="can't be stored exactly"):
            await (await store.new_session()).append({**user("hi"), "extra": value})


async def test_subclasses_are_stored_as_the_plain_values_that_they_equal(session):
    ordered = OrderedDict(a=1, b=IntEnum("Level", "LOW").LOW)
    ordered.move_to_end("a")
    await session.append({**user("hi"), "extra": ordered})
    assert repr((await session.message(1)).payload["extra"]) == "{'b': 1, 'a': 1}"


@pytest.mark.parametrize("name", ["a\x00b", "\ud83d", "\\0041", "'; --%_", "😀" * 255])
async def test_any_string_can_be_an_id_an_owner_a_key_or_a_label(store, name):
    tenant = store.scoped(name)
    session = await tenant.new_session(name, user_id=name, agent_id=name)
    assert await session.append(user("hi"), key=name) == await session.append(user("hi"), key=name)
    await session.label(name)
    await session.rewind(name)

    [info] = await tenant.list_sessions(user_id=name, agent_id=name)
    assert (info.id, info.user_id, info.agent_id) == (name, name, name)


@pytest.fixture
def move_to():
    usual = os.environ.get("TZ")

    def move(zone):
        os.environ.update(TZ=zone) if zone else os.environ.pop("TZ", None)
        time.tzset()

    yield move
    move(usual)


async def test_times_name_the_same_instant_in_every_zone(session, target, move_to):
    """The test server is in a third zone."""
    given = datetime(2031, 3, 4, 5, 6, 7, 890123, timezone(timedelta(hours=9)))
    move_to("JST-9")
    before = datetime.now(UTC)
    await session.append(user("dated"), created_at=given)
    seq = await session.append(user("now"))
    after, context = datetime.now(UTC), await shown(session)

    move_to("MST7")
    async with Store(target) as store:
        there = await store.session("chat")
        dated, undated = await there.history()
        assert (dated.created_at, dated.created_at.tzinfo) == (given, UTC)
        assert before <= undated.created_at <= after
        assert before <= (await there.info()).updated_at <= after
        assert await shown(there) == context
        assert await there.append(user("not stale"), expect=seq) == 3
