"""Small conversations, and plain views of what a session holds."""

from devkit.build import assistant, user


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


async def pop(session):
    """Rewind past the newest message, and return it."""
    for message in await session.history(limit=1):
        await session.rewind(message.seq - 1)
        return message
    return None
