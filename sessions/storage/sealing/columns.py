"""The types that mark a column as holding content, which `Driver.run` seals and opens."""

from collections.abc import Mapping
from copy import copy
from typing import TYPE_CHECKING, Any, NoReturn

from sqlalchemy import (
    BindParameter,
    ColumnElement,
    Dialect,
    LargeBinary,
    Text,
    TypeDecorator,
    bindparam,
    type_coerce,
)

from sessions.encryption import envelope
from sessions.errors import EncryptionError
from sessions.messages.codec import decode, dump

if TYPE_CHECKING:
    from sessions.encryption.data_key import DataKey

DERIVED = "_derived"  # a key of a session's metadata that any erasure drops: it can be rebuilt
IDS_ONLY = "#"  # begins the name of an entry that stays readable, and so keeps its order
KEYED = "k"  # ends the digest of an encrypted attachment
ERASED_EXTRA = '{"erased":true}'
_LEFT_BY_ERASURE = {"metadata": "{}", "state": "{}", "extra": ERASED_EXTRA}  # by column's label


class Sealed(TypeDecorator[Any]):
    """A value is bound to `label` and to its row's `place` columns, the session's first.

    A write to a session that is still plain makes it encrypted, unless `adopts` is false.
    """

    impl: Any = Text
    cache_ok = True
    is_lenient = False  # a value that can't be opened is read as `Unopened`

    def __init__(self, label: str, place: tuple[str, ...], *, adopts: bool = True) -> None:
        super().__init__()
        self.label, self.place, self.adopts = label, place, adopts

    def seal(self, key: "DataKey", value: Any, place: str) -> Any:
        return key.seal_text(value, place)

    def open(self, key: "DataKey", stored: Any, place: str) -> Any:
        return key.open_text(stored, place) or None  # a NULL that has remains is sealed as ""

    def header(self, stored: Any, first_of_place: Any) -> str | None:
        """None for a plain value."""
        return stored[: envelope.HEADER] if stored.startswith(envelope.MARK) else None

    def may_be_plain(self, stored: Any) -> bool:
        """Even in an encrypted session. An erasure writes these, and may have no key."""
        return bool(stored == _LEFT_BY_ERASURE.get(self.label))


class SealedMetadata(Sealed):
    """A session can be listed and erased without it."""

    cache_ok = is_lenient = True

    def seal(self, key: "DataKey", value: str, place: str) -> str:
        remains = without_derived(value)
        tail = "" if remains == value else envelope.tail_of(key.seal_text(remains, place))
        return key.seal_text(value, place, tail)


class SealedName(Sealed):
    """It can be looked up, but has no order."""

    cache_ok = True

    def seal(self, key: "DataKey", value: str, place: str) -> str:
        return key.seal_name(value, place)

    def open(self, key: "DataKey", stored: str, place: str) -> str:
        return key.open_name(stored, place)

    def may_be_plain(self, stored: str) -> bool:
        return False


class SealedEntryName(SealedName):
    """It sorts by its bytes, whatever the database's collation."""

    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> Text:
        return Text(collation="C" if dialect.name == "postgresql" else None)

    def seal(self, key: "DataKey", value: str, place: str) -> str:
        return value if self.may_be_plain(value) else key.seal_name(value, place)

    def may_be_plain(self, stored: str) -> bool:
        return stored.startswith(IDS_ONLY)


class SealedBytes(Sealed):
    impl = LargeBinary
    cache_ok = True

    def seal(self, key: "DataKey", value: bytes, place: str) -> bytes:
        return key.seal_bytes(value, place)

    def open(self, key: "DataKey", stored: bytes, place: str) -> bytes:
        return key.open_bytes(stored, place)

    def header(self, stored: bytes, first_of_place: Any) -> str | None:
        return super().header(stored[: envelope.HEADER].decode("latin-1"), first_of_place)


class SealedFile(SealedBytes):
    """A plain file may begin with any bytes, so its digest says whether it is sealed."""

    cache_ok = True

    def header(self, stored: bytes, first_of_place: str) -> str | None:
        is_sealed = first_of_place.endswith(KEYED)
        return stored[: envelope.HEADER].decode("latin-1") if is_sealed else None

    def may_be_plain(self, stored: bytes) -> bool:
        return True  # an encrypted message names only keyed digests


class Unopened(str):
    error: EncryptionError


class Unreadable(Mapping[str, Any]):
    """In place of a session's metadata that could not be opened. Any use of it says why."""

    def __init__(self, error: EncryptionError) -> None:
        self.error = error

    def __repr__(self) -> str:
        return "<encrypted>"

    def _refuse(self, *_: object) -> NoReturn:
        raise self.error.with_traceback(None)

    __getitem__ = __iter__ = __len__ = _refuse


def without_derived(metadata: str) -> str:
    """What an erasure leaves of a session's metadata, sealed or plain."""
    if envelope.is_sealed(metadata):
        return envelope.remains_of(metadata) or metadata
    if DERIVED not in metadata or DERIVED not in (values := decode(metadata)):
        return metadata
    del values[DERIVED]
    return dump(values)


def param_for(column: ColumnElement[Any], name: str, *, adopts: bool = True) -> BindParameter[Any]:
    """A parameter that is sealed as this column is. Its place must be among the values."""
    sealed: Any = copy(column.type)
    sealed.adopts = adopts
    return bindparam(name, type_=sealed)


def as_stored(column: ColumnElement[Any]) -> ColumnElement[str]:
    """The column's text, unopened."""
    return type_coerce(column, Text)
