"""Small conversations, and plain views of what a session holds."""

from sqlalchemy import text

from sessions.storage.location import Location
from tests.formats.build import assistant, user


def small_talk(turns, start=0):
    return [
        message
        for n in range(start, start + turns)
        for message in (
            user(
                f"Question {n}: what should I see on day {n} of the trip, and how do I get there?"
            ),
            assistant(f"Answer {n}: walk along the river to gate {n}, then take the tram uphill."),
        )
    ]


async def payloads(session, **options):
    return [message.payload for message in await session.history(**options)]


async def texts(session, **options):
    return [message.text for message in await session.history(**options)]


async def shown(session, **options):
    return (await session.context(**options)).messages


async def scalar(target, query):
    engine = Location(target, create=False, pool_size=1, timeout=30).engine()
    try:
        async with engine.connect() as connection:
            return await connection.scalar(text(query))
    finally:
        await engine.dispose()
