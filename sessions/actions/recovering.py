"""Learning from a provider's refusal how small the next request must be."""

from msgspec.structs import replace

from sessions.actions.backend import Access
from sessions.actions.billing import learned_from, size_of_request
from sessions.actions.recording import checked_context
from sessions.context.result import Context, RequestSize
from sessions.errors import InvalidArgument
from sessions.log import rows, writing
from sessions.log.snapshot import Snapshot
from sessions.log.writing import Written
from sessions.messages.codec import stored_form
from sessions.messages.parts import Json
from sessions.models import as_model, input_limit
from sessions.models.refusals import TooLong, too_long
from sessions.storage.session_log import SessionLog
from sessions.tokens.learned import Ceiling

_MARGIN = 0.9  # of a limit that the provider stated, for the error of our count
# Where it stated none: the share of the refused request that the retry may take, and later ones.
_RETRY_SHARE, _LATER_SHARE = 0.5, 0.75
_LEAST_TOKENS, _LEAST_BYTES = 2_000, 500_000  # no guess at a limit is lower


async def recover(access: Access, error: object, context: Context | None) -> bool:
    if not isinstance(error, BaseException):
        raise InvalidArgument(f"recover() takes an exception, not {type(error).__name__}.")
    if context is not None:
        checked_context(access.log.record, context)
    if not (refusal := too_long(error)):
        return False
    if context and context._options.counts:
        size = context._size
    else:
        size = await size_of_request(access, None, None)
        size = replace(size, format=context.format, model=context.model) if context else size
    body: Json = {"ceiling": stored_form(_ceiling(refusal, size))}
    if refusal.prompt:  # the provider's own count, which is as good as a bill
        body["bill"] = stored_form(learned_from(size, refusal.prompt))

    async def build(log: SessionLog, head: Snapshot) -> Written:
        return writing.event(head, rows.REFUSAL, body)

    await access.backend.writer.write(access.log, build)
    return True


def _ceiling(refusal: TooLong, size: RequestSize) -> Ceiling:
    ceiling = Ceiling(size.format, size.model, size.budget)
    if refusal.in_bytes and size.bytes:
        return replace(ceiling, bytes=max(int(_RETRY_SHARE * size.bytes), _LEAST_BYTES))
    expected = size.counted + size.bill.surplus(size.counted)
    limit, billed = refusal.limit, refusal.prompt or expected
    if not limit and size.model:
        limit = input_limit(as_model(size.model), looks_further=False)
    if limit and limit < billed:
        share, later = _MARGIN * limit / billed, _MARGIN * limit
        share = share if refusal.prompt else share * _LATER_SHARE  # `billed` is then a guess
    else:
        share, later = _RETRY_SHARE, max(_LATER_SHARE * billed, _LEAST_TOKENS)
    return replace(ceiling, tokens=int(later), retry_tokens=max(int(share * size.counted), 1))
