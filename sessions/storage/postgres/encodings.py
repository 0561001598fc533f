"""JSON for a database that is not in UTF-8: other characters go as JSON's own escapes.

Our JSON never escapes those otherwise, so reading can undo exactly this.
"""

import json
import re
from typing import Any

_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_ESCAPES = re.compile(r"\\\\|(?:\\u(?!00[0-7])[0-9a-f]{4}){1,1000}(?:\\ud[c-f][0-9a-f]{2})?")


def escaped(value: Any) -> Any:
    """A statement's arguments, however they are nested."""
    if isinstance(value, list | tuple):
        return [escaped(each) for each in value]
    return _NOT_ASCII.sub(lambda run: json.dumps(run[0])[1:-1], value) if _is_json(value) else value


def unescaped(rows: list[Any]) -> list[Any]:
    def read(found: re.Match[str]) -> str:
        return found[0] if found[0] == "\\\\" else str(json.loads(f'"{found[0]}"'))

    return [tuple(_ESCAPES.sub(read, v) if _is_json(v) else v for v in row) for row in rows]


def _is_json(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(('{"', "[", '"'))
