"""Resolving JSON's escapes in text that holds JSON, such as a tool's arguments or result."""

import json
import re

ANY = re.compile(r'((?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt]){1,1000})')
# Without the escape of a quote, so that the JSON's strings still end where they did.
WITHIN_STRINGS = re.compile(r"((?:\\u[0-9a-fA-F]{4}|\\[\\/nrt]){1,1000})")


def resolved(text: str, escapes: re.Pattern[str]) -> str:
    pieces = escapes.split(text)
    if len(pieces) > 1:  # one call decodes them all, since a call for each is far slower
        pieces[1::2] = json.loads('["' + '","'.join(pieces[1::2]) + '"]')
    return "".join(pieces)
