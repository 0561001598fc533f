from tests.formats.conftest import format, holding

__all__ = ["format", "holding"]
