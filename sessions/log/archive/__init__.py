"""A whole session as plain records: what happened, and nothing that is derived from it."""

from sessions.log.archive.rebuilding import Rebuilder
from sessions.log.archive.records import MARK, VERSION, read_header, record_of

__all__ = ["MARK", "VERSION", "Rebuilder", "read_header", "record_of"]
