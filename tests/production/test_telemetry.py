import json
import logging

from devkit.build import user
from sessions import Compression, SessionsError, Store
from tests.production.tools import as_logged, python
from tests.support.chat import small_talk

SECRET = "ZX-4711-QUOKKA"

# In a process of its own, since a tracer provider can be set only once.
TRACED = f"""
import asyncio, json, sys
from sessions import CompressionError, Compression, Store

def failing(messages):
    raise ValueError(messages[0].text)

async def main():
    store = Store(":memory:", compression=Compression(compressor=failing))
    session = await store.new_session("chat")
    said = [{{"role": "user", "content": "{SECRET} " * 50}}] * 10
    await session.append(*said)
    assert "opentelemetry" not in sys.modules

    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    await session.context()
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    with trace.get_tracer("application").start_as_current_span("request"):
        await session.context()
        try:
            await session.compress()
        except CompressionError:
            await session.append(*said * 5)
    print(json.dumps([json.loads(span.to_json()) for span in exporter.get_finished_spans()]))

asyncio.run(main())
"""


def test_spans_nest_under_the_applications_and_hold_no_text():
    done = python("-c", TRACED)
    assert done.returncode == 0, done.stderr
    spans = json.loads(done.stdout)
    names = {span["context"]["span_id"]: span["name"] for span in spans}

    assert [(s["name"], names[s["parent_id"]], s["status"]["status_code"]) for s in spans[:-1]] == [
        ("sessions.context", "request", "UNSET"),
        ("sessions.compress", "request", "ERROR"),
        ("sessions.compress", "sessions.append", "UNSET"),
        ("sessions.append", "request", "UNSET"),
    ]
    attributes = {"gen_ai.conversation.id": "chat", "error.type": "CompressionError"}
    assert spans[1]["attributes"] == attributes
    assert SECRET not in done.stdout + done.stderr


async def test_no_logger_at_any_level_is_given_message_text(target, caplog):
    def failing(messages):
        raise ValueError(SECRET)

    for name in (None, "sqlalchemy", "sqlalchemy.engine", "sqlalchemy.pool"):
        caplog.set_level(logging.DEBUG, name)
    async with Store(target, compression=Compression(threshold=10, compressor=failing)) as store:
        session = await store.new_session(metadata={"title": SECRET}, state={"card": SECRET})
        await session.append(user(SECRET), *small_talk(10))
        await session.recall(SECRET)
        await session.redact(1)

    assert {r.levelname for r in caplog.records if r.name == "sessions"} == {"INFO", "WARNING"}
    assert SECRET not in caplog.text


async def test_a_refusal_quotes_none_of_what_was_refused(session):
    for bad in (
        SECRET,
        [user(SECRET)],
        {"content": SECRET},
        {"role": "user", "content": {SECRET: SECRET}},
        {"role": "user", "parts": [{"text": SECRET}]},
        {**user(SECRET), "extra": {SECRET}},
    ):
        try:
            await session.append(bad)
        except SessionsError as error:
            assert SECRET not in as_logged(error)
    assert await session.events() == []
