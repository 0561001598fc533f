"""New processes: a cold start, and commands at a usual size and at ten times that, on SQLite.

python -m benchmarks.command [--quick]
"""

import asyncio
import json
import os
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from benchmarks.timing import cap_memory, row, table
from sessions import Compression, Store
from sessions.cli import sample

MESSAGES, EXPORT_BYTES = 1_000, 50_000_000  # the usual sizes
COMMANDS = {
    "`context`, of 1,000 messages": "context chat --budget 8000",
    "`search`, with nothing indexed": "search chat allergic",
    "`why`": "why chat allergic to peanuts",
    "`report`": "report chat -o report.html",
    "`export --full`": "export chat --full -o chat.jsonl",
    "`import` of that": "import chat.jsonl --id copy",
    "`import` of 50 MB from ChatGPT": "import chatgpt.zip",
}
OURS, PEERS = "from sessions import Store", "from agents import SQLiteSession"


async def fill(path, size):
    """The demo's talk, over and over. Each text is made unique, since the report shares repeats."""
    turns = enumerate(islice(cycle(sample.MESSAGES[1:]), size - 1))
    messages = [{**m, "content": m["content"] and f"{m['content']} {n}"} for n, m in turns]
    async with Store(path, compression=Compression(max_tokens=16_000)) as store:
        await (session := await store.new_session("chat")).append(sample.MESSAGES[0])
        for start in range(0, len(messages), 50):
            await session.append(*messages[start : start + 50])


def write_chatgpt_export(path, size):
    def node(n):
        content = {"content_type": "text", "parts": [f"Message {n}. " + "Some more words. " * 115]}
        message = {"author": {"role": ("user", "assistant")[n % 2]}, "content": content}
        return {"parent": str(n - 1), "message": {**message, "create_time": 1_740_000_000 + n}}

    text = json.dumps({"id": "ID", "mapping": {str(n): node(n) for n in range(20)}})
    with (
        ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w") as file,
    ):
        for n in range(size // len(text)):
            file.write((("," if n else "[") + text.replace("ID", f"c{n}", 1)).encode())
        file.write(b"]")


def python(folder, *arguments):
    """Its milliseconds and its peak in MiB. Bytecode is cached, as an installed package's is."""
    environment = {
        **os.environ,
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "PYTHONPYCACHEPREFIX": str(folder.parent / "bytecode"),
        "PYTHONDONTWRITEBYTECODE": "",
        "SESSIONS_DB": "sessions.db",
    }
    start, command = time.perf_counter(), [sys.executable, *arguments]
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL) as child:
        _, status, used = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(arguments)} failed.")
    return (time.perf_counter() - start) * 1000, used.ru_maxrss / 1024


def measure(folder, scale):
    folder.mkdir()
    asyncio.run(fill(folder / "sessions.db", int(MESSAGES * scale)))
    write_chatgpt_export(folder / "chatgpt.zip", int(EXPORT_BYTES * scale))
    return [python(folder, "-m", "sessions", *command.split()) for command in COMMANDS.values()]


def main(folder, scale):
    measure(folder / "warm", 0.1)  # which writes the bytecode
    usual, tenfold = measure(folder / "usual", scale), measure(folder / "tenfold", 10 * scale)
    table("Command, and the usual size", "SQLite", "× 10", "Peak MiB at × 10")
    for title, (milliseconds, _), larger in zip(COMMANDS, usual, tenfold, strict=True):
        row(title, milliseconds, *larger)

    runs = [[python(folder / "warm", "-c", code)[0] for code in (OURS, PEERS)] for _ in range(6)]
    ours, peers = map(median, zip(*runs[1:], strict=True))
    table("A new process", f"`{OURS}`", f"`{PEERS}`", "Ratio")
    row("Cold start", ours, peers, peers / ours)


if __name__ == "__main__":
    cap_memory()
    with TemporaryDirectory() as temporary:
        main(Path(temporary), 0.1 if "--quick" in sys.argv else 1)
