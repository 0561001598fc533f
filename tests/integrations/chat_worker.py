"""One worker of the example service, whose model says a piece and then never ends."""

import asyncio
import sys

import uvicorn

from devkit import encrypting
from examples.chat_service import create_app
from sessions import Store
from sessions.storage.live import drafts


async def stalling(request):
    yield "The night train"
    await asyncio.Event().wait()


if __name__ == "__main__":
    encrypting.as_the_parent_does()
    drafts.LEASE = 1
    app = create_app(Store(sys.argv[1]), stalling, {"a": "ada"}.get)
    uvicorn.run(app, fd=int(sys.argv[2]), log_config=None, ws="none")
