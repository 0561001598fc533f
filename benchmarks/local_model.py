"""OpenAICompressor against a real model behind llama.cpp. It needs `llama-server` on the PATH.

    python -m benchmarks.local_model MODEL.gguf [--quick] [--show]

The server's window is smaller than the conversations, so they have to be split.
docs/model-compressors.md says how to get the model.
"""

import asyncio
import socket
import subprocess
from argparse import ArgumentParser
from collections import Counter
from contextlib import asynccontextmanager, suppress

from openai import APIConnectionError, AsyncOpenAI, DefaultAsyncHttpxClient, InternalServerError

from devkit.data import conversations
from sessions import Compression, KeyFacts, OpenAICompressor, Store, Summary
from sessions.compression.keyfacts.terms import identifiers

WINDOW = 2_048
MAX_TOKENS = 2_000
CONVERSATIONS = 2


@asynccontextmanager
async def serving(gguf, replies, show):
    """A client of a new server. Each reply's ending and text are added to `replies`."""

    async def note(response):
        if response.request.method == "POST":
            await response.aread()
            if response.is_success:
                (choice,) = response.json()["choices"]
                replies.append((choice["finish_reason"], choice["message"]["content"]))
            else:
                replies.append((response.json()["error"]["type"], ""))
            if show:
                print(f"[{replies[-1][0]}] {replies[-1][1][:1_000]}", flush=True)

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --ctx-size {WINDOW} --threads 1 --parallel 1"
    command = ["llama-server", "--model", gguf, "--seed", "1", "--log-disable", *options.split()]
    client = AsyncOpenAI(
        base_url=f"http://127.0.0.1:{port}/v1",
        api_key="none",
        timeout=None,
        http_client=DefaultAsyncHttpxClient(event_hooks={"response": [note]}),
    )
    with subprocess.Popen(command) as server:
        try:
            async with client:
                await until_ready(server, client)
                yield client
        finally:
            server.terminate()


async def until_ready(server, client):
    while server.poll() is None:
        with suppress(APIConnectionError, InternalServerError):
            return await client.models.list()
    raise SystemExit("llama-server could not start. Check the model's path.")


async def compressed(store, compressor, messages):
    """The automatic checkpoint for a whole conversation, and the identifiers that it replaced."""
    compression = Compression(
        max_tokens=MAX_TOKENS, strategy=Summary(), compressor=compressor, timeout=1_800
    )
    session = await store.new_session(compression=compression)
    await session.append(*messages)
    (checkpoint,) = await session.checkpoints()
    shown = {item.seq for item in (await session.context()).items}
    gone = [m.transcript for m in await session.history() if m.seq not in shown and m.seq > 1]
    return checkpoint, set(identifiers("\n".join(gone)))


async def main(gguf, quick, show):
    replies = []
    chosen = [c for c in conversations("airline") if 9_000 < len(str(c[1:])) < 14_000]
    async with serving(gguf, replies, show) as client, Store(":memory:") as store:
        for messages in chosen[: 1 if quick else CONVERSATIONS]:
            replies.clear()
            checkpoint, had = await compressed(store, OpenAICompressor(client, "local"), messages)
            offline, _ = await compressed(store, KeyFacts(), messages)
            own = "" if checkpoint.fallback else replies[-1][1]
            kept = [
                len(had & set(identifiers(text)))
                for text in (own, checkpoint.summary, offline.summary)
            ]
            print(
                f"{checkpoint.tokens_before:,} -> {checkpoint.tokens_after:,} tokens;",
                f"replies {dict(Counter(ending for ending, _ in replies))};",
                "of {} identifiers the model kept {}, the summary {}, KeyFacts {};".format(
                    len(had), *kept
                ),
                f"fallback: {checkpoint.fallback}",
                flush=True,
            )
            if show:
                print(checkpoint.summary, end="\n\n", flush=True)


if __name__ == "__main__":
    parser = ArgumentParser(description="OpenAICompressor against a model behind llama.cpp.")
    parser.add_argument("gguf", help="the model's file")
    parser.add_argument("--quick", action="store_true", help="one conversation")
    parser.add_argument("--show", action="store_true", help="print replies and summaries")
    asyncio.run(main(**vars(parser.parse_args())))
