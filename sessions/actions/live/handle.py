"""What a draft and a follower need of the Session that made them."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from sessions.actions.backend import Access
from sessions.actions.erasure.after_clear import refuse_old_seqs
from sessions.errors import InvalidArgument
from sessions.storage.live.hub import Hub


class Handle(NamedTuple):
    access: Callable[[], Awaitable[Access]]
    follow_clearing: Callable[[], Awaitable[bool]]

    async def open(self) -> tuple[Access, Hub]:
        access = await self.access()
        if access.backend.hub is None:
            raise InvalidArgument(
                "A draft or a follower outlasts a transaction, so it can't work through using(). "
                "Open the session from the Store itself."
            )
        return access, access.backend.hub

    async def has_moved_from(self, access: Access, **seqs: int | None) -> bool:
        """For a session that wasn't found: whether `clear()` has given it a new row."""
        await self.follow_clearing()
        if (await self.access()).log.record == access.log.record:
            return False
        refuse_old_seqs(access.log.record.name, (), seqs)
        return True
