"""Telling whether one of ADK's session objects is out of date."""

import re
from typing import NamedTuple, Self

from google.adk import sessions as adk

from sessions import SessionInfo


class Revision(NamedTuple):
    """What one of ADK's session objects has seen.

    It is kept where ADK's own services keep theirs, since ADK carries that between copies.
    """

    seq: int
    erasures: int  # when it was read

    @classmethod
    def of(cls, info: SessionInfo) -> Self:
        return cls(info.seq, info.erasures)

    @classmethod
    def marked_on(cls, session: adk.Session) -> Self | None:
        found = re.fullmatch(r"(\d+)/(\d+)", session._storage_update_marker or "")  # noqa: SLF001
        return cls(int(found[1]), int(found[2])) if found else None

    def mark(self, session: adk.Session) -> None:
        session._storage_update_marker = f"{self.seq}/{self.erasures}"  # noqa: SLF001
