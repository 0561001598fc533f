"""Reading the files in which people save conversations."""

from sessions.cli.files.archives import is_archive, read_archive
from sessions.cli.files.shapes import Conversation, conversations_in
from sessions.cli.files.source import Source

__all__ = ["Conversation", "Source", "conversations_in", "is_archive", "read_archive"]
