"""The same conversations in English and Chinese, model-written and model-labelled.

A line is `speaker: English | Chinese`, or `tool: arguments -> result | the same in Chinese`, and a
blank line ends a conversation. In talk, [this] is a fact to keep, and <this> is a figure that
belongs to the last {subject}. `held_out.txt` is for scoring only: develop on the other file.
"""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from devkit.build import tool

LANGUAGES = ("English", "Chinese")
_MARKED = re.compile(r"([\[{<])(.+?)[\]}>]")


@dataclass
class Script:
    talks: list = field(default_factory=list)
    with_tools: list = field(default_factory=list)
    facts: list = field(default_factory=list)
    subjects: dict = field(default_factory=dict)  # of each figure


def script(name, language):
    found, subject = Script(), None
    for block in Path(__file__).with_name(f"{name}.txt").read_text("utf-8").split("\n\n"):
        messages = []
        for line in block.splitlines():
            speaker, both = line.split(": ", 1)
            text = both.split(" | ")[LANGUAGES.index(language)]
            if speaker not in ("user", "assistant"):
                arguments, result = text.split(" -> ")
                messages += tool(speaker, result, **json.loads(arguments))
                continue
            messages.append({"role": speaker, "content": _MARKED.sub(r"\2", text)})
            for mark, words in _MARKED.findall(text):
                if mark == "[":
                    found.facts.append(words)
                elif mark == "{":
                    subject = words
                else:
                    found.subjects[words] = subject
        has_tools = any(message["role"] == "tool" for message in messages)
        (found.with_tools if has_tools else found.talks).append(messages)
    return found
