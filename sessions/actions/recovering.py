"""Learning from a provider's refusal how small the next request must be."""

from msgspec.structs import replace

from sessions.actions.backend import Access
from sessions.actions.billing import learned_from, size_of_request
from sessions.actions.recording import checked_context
from sessions.compression.compile_budget import Compiled
from sessions.context.result import Context
from sessions.context.size import ceiling_after
from sessions.errors import InvalidArgument
from sessions.log import rows, writing
from sessions.log.snapshot import Snapshot
from sessions.log.writing import Written
from sessions.messages.codec import stored_form
from sessions.messages.parts import Json
from sessions.models.refusals import too_long
from sessions.storage.session_log import SessionLog


async def recover(access: Access, error: object, context: Context | None) -> bool:
    if not isinstance(error, BaseException):
        raise InvalidArgument(f"recover() takes an exception, not {type(error).__name__}.")
    if context is not None and not isinstance(context, Compiled):
        context = checked_context(access.log.record, context)
    if not (refusal := too_long(error)):
        return False
    if context and context._options.counts:
        size = context._size
    else:
        if context:
            access = replace(access, format=access.renderers[context.format].format)
        size = await size_of_request(access, None, None)
        size = replace(context._size, counted=size.counted, bill=size.bill) if context else size
    if isinstance(context, Compiled):  # its budget and its seqs were the list's own
        size = replace(size, budget=None, has_linked_files=False)
    body: Json = {"ceiling": stored_form(ceiling_after(refusal, size))}
    if refusal.prompt:  # the provider's own count, which is as good as a bill
        body["bill"] = stored_form(learned_from(size, refusal.prompt))

    async def build(log: SessionLog, head: Snapshot) -> Written:
        return writing.event(head, rows.REFUSAL, body)

    await access.backend.writer.write(access.log, build)
    return True
