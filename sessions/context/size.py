"""A request's size, and what a refusal of it says about the size of the next."""

from msgspec import Struct
from msgspec.structs import replace

from sessions.models import as_model, input_limit
from sessions.models.refusals import TooLong
from sessions.tokens.learned import Bill, Ceiling

_MARGIN = 0.9  # of a limit that the provider stated, for the error of our count
# Where it stated none: the shares of the refused request's size for the retry and for later ones.
_RETRY_SHARE, _LATER_SHARE = 0.5, 0.75
_LEAST_TOKENS, _LEAST_BYTES = 2_000, 500_000  # no guess at a limit is lower


class RequestSize(Struct, frozen=True):
    """What is needed of a request to learn from its bill or its refusal."""

    format: str
    model: str | None
    seq: int
    counted: int  # tokens, without what bills have taught
    bill: Bill  # that it was made under
    budget: int | None = None
    has_linked_files: bool = False
    bytes: int = 0  # only where it has attachments


def ceiling_after(refusal: TooLong, size: RequestSize) -> Ceiling:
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
