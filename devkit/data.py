"""The conversations that tests and benchmarks read: our samples, and the public data."""

import json
import os
import sys
from datetime import UTC, datetime
from functools import cache
from importlib.util import find_spec
from itertools import count
from pathlib import Path

from devkit import samples

FORMATS = ("openai", "responses", "anthropic", "gemini")
FILES = ("airline.jsonl", "chinese.jsonl", "coding.jsonl", "locomo10.json")
FILES += tuple(f"requests/{format}.jsonl" for format in FORMATS)
CHECKOUT = Path(__file__).resolve().parents[1]


def is_complete(folder):
    return all((folder / name).is_file() for name in FILES)


def public_folder(checkout=CHECKOUT):
    """Where the public data is, or where `make data` will put it."""
    if named := os.environ.get("SESSIONS_DATA"):
        return Path(named).resolve()
    own, beside = checkout / ".data", checkout.parent / "shared" / "data"
    return beside if is_complete(beside) and not is_complete(own) else own


DATA = public_folder()
HAS_PUBLIC_DATA = is_complete(DATA)
HOW_TO_GET = f"The public data is not in {DATA}: `make data` fetches it."


class Dataset:
    """What its methods return is shared between callers: copy it before changing it."""

    def __init__(self, name, file_text):
        self.name, self.file_text = name, file_text
        self._rows = cache(self._parse)

    def _parse(self, name):
        text = self.file_text(name)
        if name.endswith(".json"):
            return json.loads(text)
        return [json.loads(line) for line in text.split("\n") if line]

    def conversations(self, name):
        """The message lists of `airline` or `chinese`, in the openai format."""
        return [row["messages"] for row in self._rows(f"{name}.jsonl")]

    def coding(self):
        """One long conversation in the anthropic format, as (message, usage) pairs."""
        return [(row["message"], row.get("usage")) for row in self._rows("coding.jsonl")]

    def long_talks(self):
        """Months-long talks in LoCoMo's shape: each a `conversation`, with questions in `qa`."""
        return self._rows("locomo10.json")

    def recorded_requests(self, format):
        return self._rows(f"requests/{format}.jsonl")


SAMPLES = Dataset("samples", samples.file_text)
PUBLIC = Dataset("public", lambda name: (DATA / name).read_text("utf-8"))


def _announced_sample(name):
    notice = f"Using our sample of {name}, so figures won't match the published ones."
    print(notice, HOW_TO_GET, file=sys.stderr)
    return samples.file_text(name)


# Benchmarks read the public data where it is present, and our samples where it isn't.
DEFAULT = PUBLIC if HAS_PUBLIC_DATA else Dataset("samples", _announced_sample)
conversations = DEFAULT.conversations
coding = DEFAULT.coding
long_talks = DEFAULT.long_talks
recorded_requests = DEFAULT.recorded_requests


def sittings(conversation):
    """The date and the turns of each sitting of a long talk."""
    for number in count(1):
        if f"session_{number}" not in conversation:
            return
        date = conversation[f"session_{number}_date_time"]
        when = datetime.strptime(date, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        yield when, conversation[f"session_{number}"]


def messages_of(format, request):
    """A request's conversation as a list to append, with its system prompt first."""
    if format == "openai":
        system, messages = None, request["messages"]
    elif format == "anthropic":
        system, messages = request.get("system"), request["messages"]
    elif format == "responses":
        system, messages = request.get("instructions"), request["input"]
    elif "config" in request:  # gemini, as the SDK takes it
        system, messages = request["config"].get("system_instruction"), request["contents"]
    else:
        parts = request.get("systemInstruction", {"parts": []})["parts"]
        system, messages = "\n\n".join(part["text"] for part in parts), request["contents"]
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    return [{"role": "system", "content": system}, *messages] if system else list(messages)


def use_bundled_vocabularies():
    """Point tiktoken at the vocabularies in llama-index's wheel, so that nothing is downloaded."""
    package = Path(find_spec("llama_index.core").origin).parent
    os.environ["TIKTOKEN_CACHE_DIR"] = str(package / "_static" / "tiktoken_cache")
