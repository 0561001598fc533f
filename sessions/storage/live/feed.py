"""What a process knows of one session that is being followed. All of its followers share it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from sessions.log.rows import Row
from sessions.messages.message import Message
from sessions.storage.live.drafts import StoredDraft

Page = list[tuple[Row, Message | None]]


class SeenDraft(NamedTuple):
    stored: StoredDraft
    lines: str = ""  # as stored. Followers open them, so the hub never waits for a key


@dataclass(eq=False)
class Feed:
    """It holds no queue: each follower has its own place in the log, so none waits for another."""

    key: int
    on_lapse: Callable[[], None]  # called when one of its drafts has lapsed
    followers: int = 0
    head: int = 0
    erasures: int = 0
    drafts: dict[int, SeenDraft] = field(default_factory=dict)
    is_gone: bool = False  # the session was deleted
    is_closed: bool = False  # the Store was
    is_announced: bool = False  # its writers will send notifications for a good while yet
    # How many fresh looks at the database have been asked for, and how many of those have been had.
    asked: int = 0
    answered: int = 0
    # The reads that are under way, by the seq that they follow and the count of erasures.
    reads: dict[tuple[int, int], asyncio.Task[Page]] = field(default_factory=dict)
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    def wake_followers(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()
