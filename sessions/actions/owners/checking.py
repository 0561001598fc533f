"""Checking an owner's export, a session at a time. The file may come from anywhere."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from sessions.actions.entries import encoded as encoded_entries
from sessions.errors import InvalidMessage
from sessions.limits import MAX_DRAFT_CHARS, check_name
from sessions.log.archive import Rebuilder, owners
from sessions.log.archive.owners import Annotation, Beside, Draft, Entry, Header, Source
from sessions.messages.codec import encode_object
from sessions.storage.erasure_statements import COPIED
from sessions.storage.tables import escape


@dataclass
class Member:
    """One session of an owner's export. `id` is None for a deleted one that its heirs need."""

    id: str | None
    user_id: str
    header: Header = field(repr=False)
    log: Rebuilder = field(repr=False)  # with the events that it inherits
    beside: list[Beside] = field(repr=False, default_factory=list)

    @property
    def inherited(self) -> int:
        return self.header.source_seq if self.header.forked_from else 0


def members_of(opening: Any, records: Iterable[Any]) -> Iterator[Member]:
    """It takes records up to the export's end. An error is about the last that was taken."""
    user_id = check_name("user_id", owners.read_opening(opening).user_id)
    member, ancestors, earlier = None, list[Member](), set[int]()
    for count, given in enumerate(records, 1):
        record = owners.read(given)
        if member and isinstance(record, Header | owners.End):
            yield member
            ancestors += [member] if member.header.has_forks else []
            earlier.add(member.header.number)
        if isinstance(record, owners.End):
            if record.records != count:
                raise InvalidMessage("This export has lost or gained lines. Export it again.")
            return
        if isinstance(record, Header):
            _check_header(record, earlier)
            member = Member(record.id, user_id, record, _inherited(record, ancestors))
        elif member is None:
            raise InvalidMessage("A session's header must come first.")
        elif record is None:
            member.log.add(given)
        else:
            _check(record, member, earlier)
            member.beside.append(record)
    raise InvalidMessage("This export is cut short. Export it again.")


def _check_header(header: Header, earlier: set[int]) -> None:
    for name in ("id", "agent_id"):
        if (value := getattr(header, name)) is not None:
            check_name(name, value)
    for name in ("metadata", "state"):
        encode_object(getattr(header, name), name)
    parents = [each for each in (header.forked_from, header.rolled_from) if each is not None]
    if header.number in {0, *earlier} or len(parents) > 1 or not earlier.issuperset(parents):
        raise InvalidMessage("This session repeats another, or precedes the one that it came from.")
    if (header.id is None) != bool(header.deleted):
        raise InvalidMessage("A session must have an id, unless it has been deleted.")


def _inherited(header: Header, ancestors: list[Member]) -> Rebuilder:
    """It also lets go of the sessions whose forks have all been read."""
    if not header.forked_from:
        if not header.rolled_from:
            ancestors.clear()
        return Rebuilder(escape)
    while ancestors and ancestors[-1].header.number != header.forked_from:
        ancestors.pop()
    if not ancestors:
        raise InvalidMessage("This fork doesn't follow the session that it came from.")
    return ancestors[-1].log.forked(header.source_seq)


def _check(record: Beside, member: Member, earlier: set[int]) -> None:
    if isinstance(record, Entry):
        encoded_entries({record.name: record.value})
    elif isinstance(record, Annotation):
        encode_object(record.metadata, "metadata")
    elif isinstance(record, Draft):
        if record.key is not None:
            check_name("key", record.key)
        if len(record.text) > MAX_DRAFT_CHARS or (record.after or 0) > record.seq:
            raise InvalidMessage("This draft is too long, or follows an event that came later.")
    elif isinstance(record, Source) and record.relation in COPIED:
        is_own = record.session == member.header.number and record.first < record.seq
        if not (is_own or record.session in earlier):  # or redacting it would never end
            raise InvalidMessage("This copy comes before its original.")
