"""A new chat knows what an old one said, until the old one is deleted.

The model is scripted, so that this runs offline. Like a real one, it sees only the request.
"""

import asyncio
import json
import re

from sessions import Memory, Store

QUESTION = "What was that hotel you found for me in Porto?"


def model(messages):
    hotel = re.search(r"Hotel [A-Z]\w+", json.dumps(messages))
    return {"role": "assistant", "content": f"It was {hotel[0]}." if hotel else "I don't know."}


async def ask(store, user_id, chat_id):
    session = await store.session(chat_id, create=True, user_id=user_id)
    await session.append({"role": "user", "content": QUESTION})
    context = await session.prepare()
    reply = model(context.messages)
    print(f"{user_id}, in {chat_id}: {reply['content']}")
    return context


async def main():
    async with Store(":memory:", memory=Memory(scope="user")) as store:
        march = await store.new_session("march", user_id="ann")
        await march.append(
            {"role": "user", "content": "Find me somewhere quiet to stay in Porto."},
            {"role": "assistant", "content": "Hotel Torel is small, and looks over the river."},
        )

        context = await ask(store, "ann", "june")
        print(context.quotation)
        assert {hit.session_id for hit in context.recalled} == {"march"}

        assert not (await ask(store, "bob", "july")).recalled

        await store.delete_session("march")
        assert "Torel" not in json.dumps((await ask(store, "ann", "august")).messages)


asyncio.run(main())
