"""Reading the attachments of as much of a window as a request may show."""

from msgspec.structs import replace

from sessions.context.lazy_window import LazyWindow
from sessions.log.attachments import KEY, are_lacking, characters
from sessions.log.snapshot import Snapshot
from sessions.messages.steps import StoredStep
from sessions.storage import attachments
from sessions.storage.driver import Runner


async def filled(db: Runner, snapshot: Snapshot, reach: int) -> Snapshot:
    """The snapshot with its attachments' bytes. Steps that lack theirs are dropped from the window
    if they lie beyond the last `reach` characters.
    """
    window = _within(snapshot.window, reach)
    lacking = [
        m for step in (*window.prompt, *window.steps) for m in step.messages if KEY in m.extra
    ]
    whole = {message.seq: message for message in await attachments.filled(db, lacking)}

    def step_of(step: StoredStep) -> StoredStep:
        if not are_lacking([step]):
            return step
        return StoredStep.of([whole.get(m.seq, m) for m in step.messages], step.clips)

    prompt, steps = (tuple(map(step_of, each)) for each in (window.prompt, window.steps))
    return replace(snapshot, window=replace(window, prompt=prompt, steps=steps), lacks_bytes=False)


def _within(window: LazyWindow, reach: int) -> LazyWindow:
    total = 0
    for keep, step in enumerate(reversed(window.steps[window.tail :])):
        if total > reach and are_lacking([step]):
            return window.trimmed(keep)
        total += sum(map(characters, step.messages))
    return window
