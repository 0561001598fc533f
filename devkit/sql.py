"""Reading a database directly."""

from sqlalchemy import text

from sessions.storage.location import Location


async def scalar(target, query, *, commit=False):
    engine = Location(target, create=False, pool_size=1, timeout=30).engine()
    try:
        async with engine.begin() if commit else engine.connect() as connection:
            return await connection.scalar(text(query))
    finally:
        await engine.dispose()
