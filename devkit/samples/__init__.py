"""Conversations of our own, in the shapes of the public data's files.

A model wrote their sentences and labelled their questions, and seeded generators combine them.
They repeat themselves more than people do, so figures measured on them are not for publishing.
"""

import json
from functools import cache

from devkit.samples import airline, chinese, coding, long_talk, requests


@cache
def file_text(name):
    """The sample that stands in for the public file of this name."""
    if name == "locomo10.json":
        return json.dumps([long_talk.talk(seed) for seed in range(4)])
    if name == "airline.jsonl":
        rows = [{"messages": airline.conversation(seed)} for seed in range(20)]
    elif name == "chinese.jsonl":
        rows = [{"messages": chinese.conversation(seed)} for seed in range(30)]
    elif name == "coding.jsonl":
        rows = coding.log(tasks=24)
    else:
        format = name.removeprefix("requests/").removesuffix(".jsonl")
        rows = [requests.row(format, seed) for seed in range(16)]
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
