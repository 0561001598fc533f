"""Keeping attachments within what the model takes. One that can't be sent is named in text.

At a limit, the oldest are named until half of it is free. Cutting deep and rarely keeps most of
each request in the prompt cache. One that no request could hold is always named, and a mislabelled
image is sent as the type that its bytes show. A named one costs a budget only its name, but
`Compression.max_tokens` counts it whole, since that limit holds for all models.
"""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from math import ceil, inf
from operator import add, sub
from typing import NamedTuple

from msgspec.structs import replace

from sessions.messages.formats import Format
from sessions.messages.formats.base import as_words
from sessions.messages.parts import Media, Opaque, Part, Result, Text
from sessions.models import Rules
from sessions.tokens.media_file import MediaFile

_USABLE = 0.98  # of the limit on bytes; the rest is for escapes, notes and the call's options
LEFT_AFTER_CUT = 0.5  # of a limit. Each cut breaks the prompt cache, so they are made rarely.


class Weight(NamedTuple):
    """What one attachment takes of a request's limits."""

    bytes: int
    images: int = 0
    pages: int = 0
    large_images: int = 0  # these lower the limit on the number of images
    linked_files: int = 0  # only the provider knows their size

    def plus(self, other: "Weight") -> "Weight":
        return Weight(*map(add, self, other))


class AttachmentFilter:
    """Goes through a step's parts in order, and names the first `named` that could be sent."""

    def __init__(self, format: Format, rules: Rules, named: int) -> None:
        self._format, self._rules, self._named = format, rules, named
        self.weights: list[Weight] = []  # of those that could be sent

    def apply(self, parts: Sequence[Part], seq: int) -> list[Part]:
        return [self._part(part, seq) for part in parts]

    def _part(self, part: Part, seq: int) -> Part:
        if type(part) is Media:
            return self._media(part, seq)
        if type(part) is Result:
            content = tuple(self.apply(part.content, seq))
            return part if content == part.content else replace(part, content=content, edited=True)
        if type(part) is Opaque and part.media:
            notes = [each.text for each in self.apply(part.media, seq) if type(each) is Text]
            return Text("\n".join([as_words(part), *notes])) if notes else part
        return part

    def _media(self, media: Media, seq: int) -> Media | Text:
        rules, file = self._rules, MediaFile(media.data or b"")
        # Providers check an image's type against its bytes.
        if media.kind == "image" and (mime := file.image_type()) and mime != media.mime:
            media = replace(media, mime=mime, raw=None)
        takes = {"image": rules.images, "audio": rules.audio, "video": rules.video}
        is_empty = media.data is not None and not file.size
        if is_empty or not (takes.get(media.kind, rules.documents) and self._format.takes(media)):
            return Text(media.note)
        weight = _weight(media, file, rules)
        if weight is None or (weight.linked_files and seq <= rules.linked_files_after):
            return _note(media, seq, "It is too large to send")
        self.weights.append(weight)
        if len(self.weights) <= self._named:
            return _note(media, seq, "It is left out for lack of room")
        return media


def _note(media: Media, seq: int, reason: str) -> Text:
    return Text(f"{media.note} [{reason}: read_message with seq {seq} has it.]")


def _weight(media: Media, file: MediaFile, rules: Rules) -> Weight | None:
    """None if no request could hold it."""
    size = ceil(file.size / 3) * 4
    if size > _USABLE * rules.max_request_bytes:
        return None
    if media.kind != "image":
        pages = (file.read(0, 4) == b"%PDF" and rules.max_pages and file.pages()) or 0
        is_long = pages > (rules.max_pages or inf)
        return None if is_long else Weight(size, pages=pages, linked_files=int(not size))
    width, height = (size and file.pixels()) or (0, 0)
    side, patches = max(width, height), ceil(width / 32) * ceil(height / 32)
    is_within = side <= (rules.max_image_side or inf) and patches <= (
        rules.max_image_patches or inf
    )
    if size > rules.max_image_bytes or not is_within:
        return None
    return Weight(size, images=1, large_images=int(side > (rules.large_image_side or inf)))


def bytes_left(rules: Rules, text_bytes: int) -> float:
    return _USABLE * rules.max_request_bytes - text_bytes


class Cuts:
    """Decides which attachments to name, from a request's steps, oldest first.

    It repeats the choice that each earlier request made. So while the steps only grow at their
    end, what is named changes only when a limit is reached again.
    """

    def __init__(self, rules: Rules, text_bytes: int) -> None:
        self._rules, self.text_bytes = rules, text_bytes
        self._sent: deque[tuple[int, Weight]] = deque()  # each with its step's place
        self.total = Weight(0)  # of those
        self.named: Counter[int] = Counter()  # how many of its oldest, by a step's place
        self.last_cut = -1  # the place of the step whose arrival caused it

    def add(self, at: int, text_bytes: int, weights: Iterable[Weight]) -> None:
        self.text_bytes += text_bytes
        for weight in weights:
            self._sent.append((at, weight))
            self.total = self.total.plus(weight)
        if self._is_past(1):
            self.last_cut = at
            while self._is_past(LEFT_AFTER_CUT) and self._sent[0][0] < at:
                self._name_oldest()
            while self._is_past(1):  # the step's own go only as far as they must
                self._name_oldest()

    def _name_oldest(self) -> None:
        at, weight = self._sent.popleft()
        self.named[at] += 1
        self.total = Weight(*map(sub, self.total, weight))

    def _is_past(self, share: float) -> bool:
        return bool(self._sent) and is_past(self.total, share, self._rules, self.text_bytes)


def is_past(total: Weight, share: float, rules: Rules, text_bytes: int = 0) -> bool:
    """Whether attachments of that weight take more than that share of one of the limits."""
    most_images = min(rules.max_images, rules.max_images_if_large if total.large_images else inf)
    return (
        total.bytes > share * bytes_left(rules, text_bytes)
        or total.images > share * most_images
        or total.pages > share * (rules.max_pages or inf)
    )
