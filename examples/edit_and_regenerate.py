"""A chat product's edit and regenerate buttons, and its "‹ 2/3 ›" switcher: one call each."""

import asyncio

from sessions import Session, Store


def user(text: str) -> dict[str, str]:
    return {"role": "user", "content": text}


def assistant(text: str) -> dict[str, str]:
    return {"role": "assistant", "content": text}


async def show(title: str, session: Session) -> None:
    print(f"\n{title}")
    for message in await session.history():
        seqs = [each.seq for each in await session.alternatives(message.seq)]
        switcher = f"  ‹ {seqs.index(message.seq) + 1}/{len(seqs)} ›" if len(seqs) > 1 else ""
        print(f"  {message.role}: {message.text}{switcher}")


async def main() -> None:
    async with Store(":memory:") as store:
        session = await store.new_session()
        question = await session.append(user("Name my bakery."))
        answer = await session.append(assistant("Crumbs."))
        await session.append(user("And a slogan?"), assistant("Leave nothing but."))
        await show("The conversation", session)

        # Regenerate: ask the model again from the same point. Until the new reply is stored,
        # nothing has changed, and the key makes a double click harmless.
        context = await session.context(at=question)
        print(f"\nThe model is sent {context.messages}")
        await session.append(assistant("The Daily Knead."), after=question, key="click-1")
        await show("After regenerating", session)

        # Edit: continue from just before the message.
        await session.append(user("Name my bookshop."), after=question - 1, key="click-2")
        await session.append(assistant("Spine Tinglers."))
        await show("After editing", session)

        # Switch: each alternative knows where its branch ended.
        first, _ = await session.alternatives(answer)
        await session.rewind(first.tip)
        await show("After switching back to the first answer", session)


asyncio.run(main())
