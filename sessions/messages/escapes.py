"""Resolving JSON's escapes in text that holds JSON, such as a tool's arguments or result."""

import json
import re


def _runs_of(letters: str) -> re.Pattern[str]:
    escape = rf"\\(?:u[0-9a-fA-F]{{4}}|[{letters}])"
    # With the first one written out, the search skips straight from backslash to backslash.
    return re.compile(f"({escape}(?:{escape}){{0,999}})")


ANY = _runs_of(r'"\\/bfnrt')
WITHIN_STRINGS = _runs_of(r"\\/nrt")  # not a quote's, so that strings still end where they did


def resolved(text: str, escapes: re.Pattern[str]) -> str:
    pieces = escapes.split(text)
    if len(pieces) > 1:  # one call decodes them all, since a call for each is far slower
        pieces[1::2] = json.loads('["' + '","'.join(pieces[1::2]) + '"]')
    return "".join(pieces)
