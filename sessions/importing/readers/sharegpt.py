"""ShareGPT's shape, in which many data sets come: turns of "from" and "value"."""

import json
from collections.abc import Iterator
from typing import Any

from sessions.importing import parts
from sessions.importing.conversation import Conversation
from sessions.importing.lists import holds, message_lists
from sessions.importing.source import Source

TITLE = "ShareGPT conversations"


def recognises(record: Any) -> bool:
    return holds(record, lambda turn: "from" in turn and "value" in turn)


def read(source: Source) -> Iterator[Conversation]:
    for found in message_lists(source):
        conversation = found.conversation()
        conversation.say("system", [parts.text(found.around.get("system"))])
        for turn in found.each(source):
            value = turn["value"]
            if turn["from"] == "function_call":  # as LLaMA-Factory writes one, or several
                asked = json.loads(value) if isinstance(value, str) else value
                listed = asked if isinstance(asked, list) else [asked]
                calls = [parts.call(None, each["name"], each.get("arguments")) for each in listed]
                conversation.say("assistant", calls)
            elif (role := parts.role_of(turn["from"])) == "tool":
                conversation.say(role, [parts.result(None, None, value)])
            else:
                conversation.say(role, [parts.text(value)], name=turn.get("name"))
        yield conversation
