"""Finding lists of messages, whether they stand alone, in other lists, or inside objects."""

from collections.abc import Callable, Iterator
from itertools import chain, groupby
from typing import Any, NamedTuple

from sessions.errors import InvalidMessage
from sessions.importing.conversation import Conversation
from sessions.importing.json_records import Record
from sessions.importing.source import Source
from sessions.messages.parts import Json

_LISTS = ("messages", "input", "contents", "conversation", "conversations")
_WRAPPERS = ("request", "body")
CONVERSATION_IDS = (
    *("conversation_id", "session_id", "thread_id", "chat_id"),
    *("conversationId", "sessionId", "threadId", "chatId"),
)
_IDS = ("id", *CONVERSATION_IDS)


class MessageList(NamedTuple):
    around: Json  # the object that holds it
    key: str | None  # under which it stands there
    items: Any  # a list, unless the file is wrong or its reader knows better
    lines: list[int]  # of the items, where they are the file's outermost values

    def each(self, source: Source) -> Iterator[Any]:
        if not isinstance(self.items, list):
            raise InvalidMessage(f"Its {self.key!r} must be a list of messages.")
        for at, item in enumerate(self.items):
            if self.lines:
                source.line = self.lines[at]
            if not isinstance(item, dict):
                raise InvalidMessage(
                    'A message must be an object, like {"role": "user", "content": "Hi"}.'
                )
            yield item

    def conversation(self) -> Conversation:
        """An empty one, with the id and the title that stand around the list."""
        id = next((self.around[key] for key in _IDS if self.around.get(key) is not None), None)
        title = self.around.get("title")
        return Conversation(None if id is None else str(id), title, known_by="order")


def message_lists(source: Source) -> Iterator[MessageList]:
    """The file's values are all messages, or all conversations."""
    records = source.records()
    if (first := next(records, None)) is None:
        return
    if not _is_conversation(first.data):
        for _, group in groupby(chain([first], records), lambda record: record.list_number):
            yield from _by_conversation(list(group))
        return
    for record in chain([first], records):
        if not _is_conversation(record.data):
            raise InvalidMessage("This is not a whole conversation, as those before it are.")
        if _depth(record.data) > 2:
            raise InvalidMessage("These lists are nested too deeply to be messages.")
        yield from _lists_in(record.data)


def _by_conversation(records: list[Record]) -> Iterator[MessageList]:
    """The rows of an application's table of messages each name their conversation."""
    rows = [each.data if isinstance(each.data, dict) else {} for each in records]
    key = next((key for key in CONVERSATION_IDS if all(key in row for row in rows)), None)
    found: dict[str, MessageList] = {}
    for record in records:
        around = {key: record.data[key]} if key else {}
        listed = found.setdefault(str(around), MessageList(around, None, [], []))
        listed.items.append(record.data)
        listed.lines.append(record.line)
    yield from found.values()


def holds(record: Any, is_message: Callable[[Json], bool], *, within: int | None = 4) -> bool:
    """Whether this is such a message, or a conversation with any among its first few."""
    if not _is_conversation(record):
        return isinstance(record, dict) and is_message(record)
    if _depth(record) > 2 or (found := next(_lists_in(record), None)) is None:
        return False
    items = found.items[:within] if isinstance(found.items, list) else []
    return any(isinstance(item, dict) and is_message(item) for item in items)


def _lists_in(data: Any) -> Iterator[MessageList]:
    if isinstance(data, dict):
        request = _request(data)
        key = next(key for key in _LISTS if key in request)
        yield MessageList(request, key, request[key], [])
    elif data and all(isinstance(each, dict) and _is_conversation(each) for each in data):
        yield from chain.from_iterable(map(_lists_in, data))
    else:
        yield MessageList({}, None, data, [])


def _request(data: Json) -> Json:
    return next((data[key] for key in _WRAPPERS if isinstance(data.get(key), dict)), data)


def _is_conversation(data: Any) -> bool:
    if not isinstance(data, dict) or "role" in data or "call_id" in data:
        return isinstance(data, list)
    return not _request(data).keys().isdisjoint(_LISTS)


def _depth(data: Any) -> int:
    depth = 0
    while isinstance(data, list) and data:
        data, depth = data[0], depth + 1
    return depth
