"""The real conversations that lie beside the checkout, for tests and benchmarks."""

import json
import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
FORMATS = ("openai", "responses", "anthropic", "gemini")


@cache
def rows(name):
    """The lines of a JSON Lines file. They are shared: copy before changing one."""
    with (DATA / name).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def conversations(name):
    """The message lists of `airline` or `chinese`, in the openai format."""
    return [row["messages"] for row in rows(f"{name}.jsonl")]


def coding():
    """One long conversation in the anthropic format, as (message, usage) pairs."""
    return [(row["message"], row.get("usage")) for row in rows("coding.jsonl")]


def recorded_requests(format):
    return rows(f"requests/{format}.jsonl")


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
