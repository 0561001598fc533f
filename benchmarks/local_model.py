"""OpenAICompressor against a real model behind llama.cpp. It needs `llama-server` on the PATH.

    hf download HuggingFaceTB/SmolLM2-1.7B-Instruct --local-dir smollm2
    python llama.cpp/convert_hf_to_gguf.py smollm2 --outtype q8_0 --outfile smollm2.gguf
    python -m benchmarks.local_model smollm2.gguf [CASE ...]

It prints each summary, to be read, with what it took.
"""

import asyncio
import socket
import subprocess
import time
from argparse import ArgumentParser
from contextlib import asynccontextmanager, suppress

from openai import APIConnectionError, AsyncOpenAI, InternalServerError

from devkit.build import assistant, user
from devkit.data import conversations
from sessions import Compression, CompressionError, Model, OpenAICompressor, Store, Summary

WINDOW = 4_096
MODEL = Model("local", input_tokens=WINDOW)
CLEAN_UP = [
    user("We are cleaning up the database shop_prod. Drop the table orders_2023."),
    assistant("Understood. I will drop orders_2023 once I have checked what depends on it."),
    user("I take that back. Drop no tables: the auditors still need them."),
    assistant("All right, I will leave every table in place."),
    user("The checkout page is slow. Can you find out why?"),
    assistant(
        "The query for a customer's orders scans the whole table, because the column customer_id "
        "has no index. It takes 4.2 seconds on average, and runs on every visit to the page."
    ),
    user("Add the index, but never deploy on a Friday. The ticket is OPS-4417."),
    assistant(
        "I added the index ix_orders_customer in migration 0042. On staging the query now takes "
        "30 milliseconds. It is not in production yet, as today is Friday."
    ),
    user("Good. We also need to renew the certificate for shop.example before 30 June."),
    assistant("Noted. I have not started on the certificate. Shall I do that next?"),
    user("Let me ask Priya first, since she manages the domain and has the registrar's password."),
    assistant("Of course. I will wait until you have heard from her."),
    user("Thanks. What else is open?"),
]
CASES = ("quoted", "live", "airline")


@asynccontextmanager
async def serving(gguf):
    """A client of a new server."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --ctx-size {WINDOW} --threads 1 --parallel 1"
    command = ["llama-server", "--model", gguf, "--seed", "1", "--log-disable", *options.split()]
    client = AsyncOpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none", timeout=None)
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


async def run(store, client, case):
    compressor = OpenAICompressor(client, MODEL.name, max_output_tokens=300)
    messages = CLEAN_UP
    if case == "airline":
        messages = next(c[1:] for c in conversations(case) if 4_000 < len(str(c[1:])) < 5_000)
    compression = Compression(
        threshold=1_000, ratio=0.2, strategy=Summary(300), compressor=compressor, timeout=1_800
    )
    session = await store.new_session(compression=compression)
    await session.append(*messages)
    if case == "live":
        request = (await session.prepare(model=MODEL)).request()
        reply = await client.chat.completions.create(model=MODEL.name, max_tokens=40, **request)
        await session.append(reply.choices[0].message)
    started = time.monotonic()
    try:
        checkpoint = await session.compress()
    except CompressionError as error:
        print(f"## {case}: {error}\n", flush=True)
        return
    print(f"## {case}: {checkpoint.tokens_before:,} -> {checkpoint.tokens_after:,} tokens")
    for usage in checkpoint.usage:
        cached = usage.get("prompt_tokens_details", {}).get("cached_tokens")
        print(f"{usage['prompt_tokens']} in, {cached} cached, {usage['completion_tokens']} out")
    print(f"{time.monotonic() - started:.0f} s\n{checkpoint.summary}\n", flush=True)


async def main(gguf, cases):
    async with serving(gguf) as client, Store(":memory:") as store:
        for case in cases or CASES:
            await run(store, client, case)


if __name__ == "__main__":
    parser = ArgumentParser(description="OpenAICompressor against a model behind llama.cpp.")
    parser.add_argument("gguf", help="the model's file")
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}")
    asyncio.run(main(**vars(parser.parse_args())))
