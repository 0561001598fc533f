"""The wrapped data keys: one for each owner, and one for each session that has none."""

import json
import secrets
from collections.abc import Collection, Iterable
from hashlib import sha256
from itertools import starmap
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import (
    ClauseElement,
    LargeBinary,
    bindparam,
    delete,
    select,
    text,
    update,
)

from sessions.storage.clauses import (
    IN_NAMESPACE,
    Statement,
    Values,
    constant,
    int_param,
    is_at_or_below,
    namespace_values,
    text_param,
)
from sessions.storage.settling import settle
from sessions.storage.tables import keys, sessions, unescape

if TYPE_CHECKING:
    from sessions.storage.driver import Driver, Runner

_OWN_BITS = 32  # of a key's id. The rest are its shard, so a sealed value says where its key is
_PAGE = 200
_IN_A_NAME = str.maketrans({"/": "%2F", "%": "%25"})


class Owner(NamedTuple):
    """As stored."""

    namespace: str
    user_id: str | None

    @property
    def as_given(self) -> tuple[str, str | None]:
        """For a key service. No two namespaces are written alike, or they would share keys."""
        names = (unescape(name).translate(_IN_A_NAME) for name in self.namespace.split("/")[1:])
        return "/".join(names), self.user_id and unescape(self.user_id)

    @property
    def text(self) -> str:
        return json.dumps(self)

    @property
    def shard(self) -> int:
        return int.from_bytes(sha256(self.text.encode()).digest()[:4]) >> 1

    def new_id(self) -> int:
        """Never that of a key that was destroyed or rolled back, which a process may still hold."""
        if self.user_id is None:
            return secrets.randbelow(2**63 - 1) + 1
        return self.shard << _OWN_BITS | secrets.randbits(_OWN_BITS)


class Wrapped(NamedTuple):
    id: int
    namespace: str
    user_id: str | None
    data: bytes

    @property
    def owner(self) -> Owner:
        return Owner(self.namespace, self.user_id)


k, s = keys.c, sessions.c
_columns = select(k.id, k.namespace, k.user_id, k.wrapped)
_in_shard = k.shard == int_param("shard")
_this = _in_shard & (k.id == int_param("id"))
_owners = (
    _in_shard & (k.namespace == text_param("namespace")) & (k.user_id == text_param("user_id"))
)

_any = Statement(lambda: select(k.id).limit(constant(1)))
_by_id = Statement(lambda: _columns.where(_this))
_hold = Statement(lambda: _columns.where(_owners).with_for_update(read=True, key_share=True))
_take = Statement(lambda: _columns.where(_this).with_for_update(skip_locked=True))
_any_session = Statement(
    lambda: (
        select(s.namespace, s.user_id)
        .where(IN_NAMESPACE, s.user_id == text_param("user_id"))
        .limit(constant(1))
    )
)
_drop_owners = Statement(lambda: delete(keys).where(_owners).returning(k.id))
_drop = Statement(lambda: delete(keys).where(_this).returning(k.id))
_rewrap = Statement(
    lambda: update(keys).where(_this).values(wrapped=bindparam("data", type_=LargeBinary))
)
_add = Statement(
    lambda: text(
        f"INSERT INTO {keys.name} (shard, id, namespace, user_id, wrapped) "
        "VALUES (:shard, :id, :namespace, :user_id, :data) ON CONFLICT DO NOTHING RETURNING id"
    )
)


@Statement
def _page() -> ClauseElement:
    found = _columns.where(
        k.shard >= int_param("shard"), k.id > int_param("id"), is_at_or_below(k.namespace)
    )
    return found.order_by(k.shard, k.id).limit(constant(_PAGE))


async def any_exist(db: "Runner") -> bool:
    return bool(await db.run(_any, [{}]))


async def read(db: "Runner", ids: Iterable[int]) -> list[Wrapped]:
    found = await db.run(_by_id, asked := [*map(_place, ids)])
    if db.is_distributed and len(found) < len(asked):  # a session can be seen before its key
        await settle(db, [each["shard"] for each in asked])
        found = await db.run(_by_id, asked)
    return list(starmap(Wrapped, found))


async def hold(db: "Runner", owner: Owner) -> Wrapped | None:
    """The owner's key, which nobody can destroy until this transaction ends."""
    found = await db.run(_hold, [{"shard": owner.shard, **owner._asdict()}])
    return Wrapped(*found[0]) if found else None


async def add(db: "Runner", key: Wrapped) -> bool:
    """False if its owner has one already."""
    return bool(await db.run(_add, [{**_place(key.id), **key._asdict()}]))


async def page_after(db: "Runner", namespace: str, id: int) -> list[Wrapped]:
    """Of that namespace and those below it, by id."""
    asked = {**_place(id), **namespace_values(namespace)}
    return list(starmap(Wrapped, await db.run(_page, [asked])))


async def rewrap(changed: Iterable[Wrapped], db: "Runner") -> None:
    await db.run(_rewrap, [{**_place(key.id), "data": key.data} for key in changed])


async def drop_of_owner(db: "Runner", owner: Owner) -> list[int]:
    return [id for (id,) in await db.run(_drop_owners, [{"shard": owner.shard, **owner._asdict()}])]


async def drop(db: "Runner", ids: Collection[int]) -> list[int]:
    return [id for (id,) in await db.run(_drop, [*map(_place, ids)])]


async def unused(db: "Driver", ids: Collection[int]) -> list[int]:
    """Those of these keys whose owners have no session, and can't add one until this commits."""
    if not ids or db.is_distributed or await db.misses_newer_commits():
        return []  # it might not see a session that has just been added
    free = list(starmap(Wrapped, await db.run(_take, [*map(_place, sorted(ids))])))
    used = await db.run(_any_session, [key._asdict() for key in free])
    owners = set(starmap(Owner, used))
    return [key.id for key in free if key.owner not in owners]


def _place(id: int) -> Values:
    return {"shard": id >> _OWN_BITS, "id": id}
