"""Reading the files in which people save conversations."""

from sessions.cli.files.archives import is_archive, read_archive
from sessions.cli.files.shapes import conversations_in
from sessions.cli.files.source import Source

__all__ = ["Source", "conversations_in", "is_archive", "read_archive"]
