"""Where each file of the public data comes from, and what it must be once converted."""

import json
from collections.abc import Callable
from hashlib import sha256
from typing import NamedTuple
from urllib.request import urlopen

from devkit.download import conversations, recordings


class Source(NamedTuple):
    repository: str
    path: str  # under the repository's address
    terms: str
    convert: Callable  # from the open download to {file's name: its bytes}
    checksums: dict  # the start of each converted file's SHA-256


def json_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def request_files(archive):
    found = recordings.requests(archive, recordings.selection())
    return {f"requests/{format}.jsonl": json_lines(rows) for format, rows in found.items()}


SOURCES = (
    Source(
        "sierra-research/tau-bench",
        "raw/59a200c6d575d595120f1cb70fea53cef0632f6b/historical_trajectories/gpt-4o-airline.json",
        "MIT",
        lambda file: {"airline.jsonl": json_lines(conversations.airline(file))},
        {"airline.jsonl": "02c80fb67a136cb4"},
    ),
    Source(
        "thu-coai/KdConv",
        "raw/653db76432de09a004ba708a68f8bbd5500e6bec/data/travel/dev.json",
        "Apache-2.0",
        lambda file: {"chinese.jsonl": json_lines(conversations.chinese(file))},
        {"chinese.jsonl": "6a25312da4e70308"},
    ),
    Source(
        "badlogic/pi-mono",
        "raw/83378aad7e74a0e2bb8f37c007a9685fb4609d8a"
        "/packages/coding-agent/test/fixtures/large-session.jsonl",
        "MIT",
        lambda file: {"coding.jsonl": json_lines(conversations.coding(file))},
        {"coding.jsonl": "f565de64e466d7ce"},
    ),
    Source(
        "snap-research/LoCoMo",
        "raw/3eb6f2c585f5e1699204e3c3bdf7adc5c28cb376/data/locomo10.json",
        "CC BY-NC 4.0, so not for commercial use",
        lambda file: {"locomo10.json": file.read()},
        {"locomo10.json": "79fa87e90f040813"},
    ),
    Source(
        "pydantic/pydantic-ai",
        "archive/4fda38988f2939fa6ea9cdefcf120693e10ef491.tar.gz",
        "MIT",
        request_files,
        {
            "requests/openai.jsonl": "4f046e6ff6acfd2d",
            "requests/responses.jsonl": "027f21520360f912",
            "requests/anthropic.jsonl": "f76e00c1be58dc97",
            "requests/gemini.jsonl": "35c74d8ca9ba3806",
        },
    ),
)


def fetch(source, folder, server):
    url = f"{server}/{source.repository}/{source.path}"
    try:
        with urlopen(url, timeout=60) as download:
            files = source.convert(download)
    except Exception as error:  # a refusal, a broken connection, or some other content
        raise SystemExit(f"Could not fetch and convert {url}: {error!r}") from error
    for name, content in files.items():
        if not sha256(content).hexdigest().startswith(source.checksums[name]):
            raise SystemExit(f"{url} gave another {name} than expected, so it was not saved.")
    for name, content in files.items():
        partial = folder / f"{name}.partial"  # so that an interrupted write isn't taken for done
        partial.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content)
        partial.replace(folder / name)


def fetch_all(folder, sources=SOURCES, server="https://github.com"):
    """Fetches whatever the folder lacks."""
    for source in sources:
        if not all((folder / name).is_file() for name in source.checksums):
            print(f"Fetching from {source.repository} (licence: {source.terms})", flush=True)
            fetch(source, folder, server)
    print(f"The public data is in {folder}.")
