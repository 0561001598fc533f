"""Messages in every provider's format, and the steps that they make. Nothing here does I/O."""

from sessions.messages.formats import get_format

__all__ = ["get_format"]
