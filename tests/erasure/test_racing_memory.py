"""An erasure that comes while memory is choosing what to quote."""

from devkit.build import user
from sessions import Store
from tests.recall.support import QUESTION, Concepts, asked, burying


async def test_nothing_is_kept_of_what_a_message_asked_about_if_it_is_erased_meanwhile(target):
    class Erasing(Concepts):
        async def embed(self, texts):
            if QUESTION in texts and QUESTION not in self.seen:
                await session.redact(seq)
            return super().embed(texts)

    async with Store(target, embedder=Erasing()) as store:
        session = await burying(store)
        seq = await session.append(user(QUESTION))

        assert (await session.prepare()).recalled

        assert (await session.message(seq)).erased
        assert not any(moment.has_quotation for moment in await session.timeline())


async def test_an_earlier_erasure_does_not_keep_a_choice_from_being_stored(target):
    async with Store(target) as store:
        session = await burying(store)
        await session.redact(await session.append(user("Never mind this.")))
        await session.rewind(undo=2)
        await session.compress()
        await session.pin((await session.history(limit=1))[0].seq)

        for each in (session, await session.fork()):
            chosen = (await asked(each)).recalled
            assert chosen and (await each.context()).recalled == chosen
