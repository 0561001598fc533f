"""One Store, shared by threads, with no async code."""

from concurrent.futures import ThreadPoolExecutor

from sessions import Compression
from sessions.blocking import Store

store = Store("chat.db", compression=Compression(threshold=20))


def model(messages):
    """Stands in for `client.chat.completions.create(...)`."""
    return {"role": "assistant", "content": f"Noted. I was sent {len(messages)} messages."}


def converse(user):
    session = store.new_session(user_id=user)
    for day in range(1, 31):
        session.append({"role": "user", "content": f"On day {day} I walked {day * 700} steps."})
        session.append(model(**session.prepare(budget=4_000).request()))
    return session


with store, ThreadPoolExecutor() as threads:
    for session in threads.map(converse, ["ada", "bob", "eve"]):
        stored, shown = len(session.history()), len(session.context().messages)
        print(f"{session.user_id}: {stored} messages stored, {shown} in the context")

    print("Taken back:", session.rewind(undo=1).abandoned()[0].text)
