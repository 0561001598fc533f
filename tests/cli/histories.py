"""Sessions for the command to work on."""

import random
from contextlib import suppress

from sessions import ClipToolResults, Compression, EventNotFound, Summary, Truncate
from sessions.cli import sample

HOSTILE = (
    "\x1b]0;title\x07\x1b[2J\x9b31m \r\u202e [bold]x[/bold] [/nope] :smile: {{ 7*7 }} \x00 \ud800 "
    "</script><script>document.title='hacked'</script>"
    "<img src=x onerror=\"document.title='hacked'\">"
)


def user(text):
    return {"role": "user", "content": text}


async def trip(store):
    """The demo's conversation, never compressed, as `trip`."""
    session = await store.new_session("trip", user_id="ann")
    await session.append(*sample.MESSAGES)
    return session


async def eventful(store, seed, format="openai"):
    """A session with every kind of event, in a seeded order."""
    chance = random.Random(seed)
    session = await store.new_session(
        f"s{seed}",
        user_id="ann",
        agent_id="travel",
        metadata={"title": "Lisbon"},
        state={"step": 0},
        format=format,
        compression=Compression(max_tokens=700),
    )
    for number, message in enumerate(sample.MESSAGES * 2):
        usage = {"prompt_tokens": 900} if number % 20 == 2 else None
        seq = await session.append(
            message, format="openai", key=f"k{number}", pin=chance.random() < 0.03, usage=usage
        )
        if chance.random() < 0.4:
            await _change(session, seq, chance, redacts=seed % 2)
    return session


async def _change(session, seq, chance, *, redacts):
    changes = [
        lambda: session.rewind(chance.randint(1, seq), summarize=chance.random() < 0.5),
        lambda: session.label(f"l{seq}"),
        lambda: session.update_state({f"v{seq % 3}": seq}, remove=["step"]),
        lambda: session.recall("allergic to peanuts"),
        lambda: session.compress(chance.choice([Summary(), Truncate(), ClipToolResults(30)])),
        lambda: session.update_metadata({"rating": seq}, seq=seq),
        lambda: session.append({"role": "system", "content": "Be brief."}),
        *[lambda: session.redact(chance.randint(1, seq))] * redacts,
    ]
    with suppress(EventNotFound):  # what was picked to be redacted is no message
        await chance.choice(changes)()
