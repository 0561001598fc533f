"""What providers' answers have taught about a session's requests: their bills and refusals.

The fields of these structs are stored under their names.

A bill of up to 1.6 times our count is taken for another tokenizer, so it scales with new text until
the next usage. A larger one is taken for a fixed cost, which lasts until the next usage or
checkpoint. A fixed cost that no cut could fit in the budget is disregarded, so that nothing is
dropped in vain. If the request held a linked or uploaded file, the cost is put down to that file.
"""

from math import ceil
from typing import Annotated, TypeVar

from msgspec import Meta, Struct, convert
from msgspec.structs import replace

from sessions.messages.parts import Json

_REMEMBERED = 4  # pairs of format and model
_LIKELY_RATIO = 1.6  # up to here, a tokenizer explains a bill; past it, something hidden does
_MOST_RATIO = 3
_LEAST_GROWTH = 20  # tokens between two requests, for their bills to show the ratio


class Bill(Struct, frozen=True, omit_defaults=True):
    """A request is billed at `ratio` times our count, and `fixed` more."""

    format: str = ""  # empty in the first release's outlines
    model: str | None = None  # None where the request named none
    ratio: Annotated[float, Meta(ge=1)] = 1
    fixed: int = 0  # such as an output schema, or tools that the session was not told of
    counted: int = 0  # the request that this was learned from
    billed: int = 0
    # What `fixed` was when a request last held links or uploads, and that request's seq.
    with_files: int = 0
    files_through: int = 0

    def surplus(self, counted: int) -> int:
        """The tokens that will be billed beyond a count."""
        return max(0, ceil((self.ratio - 1) * counted + self.fixed - 1e-6))

    @property
    def hidden(self) -> int:
        """`fixed`, in tokens as our counter counts them."""
        return max(0, ceil(self.fixed / self.ratio))

    def after(self, counted: int, billed: int) -> "Bill":
        """What is believed once a request of that count has been billed."""
        ratio, grown = self.ratio, counted - self.counted
        average = (billed + 1) / max(counted, 1)  # rounded up, as a short request says little
        if billed <= counted:  # a smaller bill never lowers a count
            return replace(self, ratio=1, fixed=0, counted=counted, billed=billed)
        if average <= _LIKELY_RATIO:
            ratio = average
        elif self.counted and grown >= _LEAST_GROWTH:
            slope = (billed - self.billed) / grown
            ratio = max(slope, 1) if 0 < slope <= _MOST_RATIO else ratio
        ratio = min(ratio, average)
        fixed = round(billed - ratio * counted)
        return replace(self, ratio=ratio, fixed=fixed, counted=counted, billed=billed)


class Ceiling(Struct, frozen=True, omit_defaults=True):
    """What a refusal of too long a request showed."""

    format: str
    model: str | None = None
    budget: int | None = None  # the refused request's
    tokens: int | None = None  # as billed
    bytes: int | None = None
    retry_tokens: int | None = None  # as counted, and only until the model has replied

    def binds(self, model: str | None, budget: int | None) -> bool:
        """Where no model is named, a larger budget is taken to mean a larger model."""
        is_raised = budget is not None and self.budget is not None and budget > self.budget
        return model == self.model and not (model is None and is_raised)


_Lesson = TypeVar("_Lesson", Bill, Ceiling)


class Learned(Struct, frozen=True, omit_defaults=True):
    """Each list has the newest last."""

    bills: tuple[Bill, ...] = ()
    ceilings: tuple[Ceiling, ...] = ()

    def bill(self, format: str, model: str | None) -> Bill | None:
        """A bill for an unnamed model holds for any in its format."""
        for bill in reversed(self.bills):
            if bill.format in (format, "") and bill.model in (model, None):
                return bill
        return None

    def newest_bill(self, format: str) -> Bill:
        """For whichever model was last used in that format."""
        return next((b for b in reversed(self.bills) if b.format in (format, "")), NO_BILL)

    def ceiling(self, format: str, model: str | None) -> Ceiling | None:
        for ceiling in reversed(self.ceilings):
            if ceiling.format == format and ceiling.model in (model, None):
                return ceiling
        return None

    def after_reply(self, format: str, extra: Json) -> "Learned":
        """`extra` is what was stored beside the reply."""
        bills = self.bills
        if "bill" in extra:
            bills = _with(bills, convert(extra["bill"], Bill))
        elif "surplus" in extra:  # as the first release stored it
            bills = _with(bills, Bill(format, fixed=extra["surplus"]))
        return Learned(bills, tuple([replace(c, retry_tokens=None) for c in self.ceilings]))

    def after_refusal(self, body: Json) -> "Learned":
        bills = _with(self.bills, convert(body["bill"], Bill)) if "bill" in body else self.bills
        return Learned(bills, _with(self.ceilings, convert(body["ceiling"], Ceiling)))

    def after_checkpoint(self) -> "Learned":
        """A fixed cost may have been that of something which the checkpoint removed."""
        bills = [replace(bill, fixed=0, counted=0, billed=0) for bill in self.bills]
        return Learned(tuple(bills), self.ceilings)


def _with(known: tuple[_Lesson, ...], new: _Lesson) -> tuple[_Lesson, ...]:
    key = new.format, new.model
    others: list[_Lesson] = [k for k in known if k.format and (k.format, k.model) != key]
    others.append(new)
    return tuple(others[-_REMEMBERED:])


NO_BILL, NOTHING_LEARNED = Bill(), Learned()
