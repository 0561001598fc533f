"""What providers bill for attachments: images by pixels, documents by pages, sound by seconds.

A format doesn't say which model will read it. Where a provider's current models differ, the dearer
rule is used.
"""

from math import ceil

from sessions.messages.parts import FormatName, Media
from sessions.tokens.estimate import Estimate
from sessions.tokens.media_file import MediaFile

# A page is billed as its picture and its text.
PAGE_TOKENS = {"openai": 1_500, "responses": 1_500, "anthropic": 3_000, "gemini": 600}
AUDIO_TOKENS_A_SECOND = {"openai": 10, "responses": 10, "anthropic": 32, "gemini": 32}
VIDEO_TOKENS_A_SECOND = 300

# What stands in for a link, an uploaded file's id, or data that can't be read.
UNKNOWN_PIXELS = (1_600, 1_200)
UNKNOWN_PAGES = 2
UNKNOWN_SECONDS = {"audio": 60, "video": 20}
BYTES_A_PAGE = 100_000
BYTES_A_SECOND = {"audio": 4_000, "video": 60_000}

TEXT_SAMPLE = 2**16
TEXT_TYPES = ("json", "xml", "yaml", "javascript", "csv")


def media_tokens(media: Media, format: FormatName) -> int:
    file = MediaFile(media.data or b"")
    if media.kind == "image":
        width, height = (file.size and file.pixels()) or UNKNOWN_PIXELS
        if format == "anthropic":
            return _anthropic_image(width, height)
        if format == "gemini":
            return _gemini_image(width, height)
        return _openai_image(width, height, media.detail)
    if media.kind == "file":
        return _document(file, media.mime or "", format)
    seconds = (file.size and file.seconds()) or file.size / BYTES_A_SECOND[media.kind]
    rate = AUDIO_TOKENS_A_SECOND[format] if media.kind == "audio" else VIDEO_TOKENS_A_SECOND
    return ceil(seconds or UNKNOWN_SECONDS[media.kind]) * rate


def _document(file: MediaFile, mime: str, format: FormatName) -> int:
    head = file.read(0, TEXT_SAMPLE)
    is_pdf = head.startswith(b"%PDF")
    if head and not is_pdf and (mime.startswith("text/") or mime.endswith(TEXT_TYPES)):
        return Estimate().count(head.decode(errors="replace")) * file.size // len(head)
    pages = (is_pdf and file.pages()) or max(UNKNOWN_PAGES, file.size // BYTES_A_PAGE)
    return pages * PAGE_TOKENS[format]


def _anthropic_image(width: int, height: int) -> int:
    return min(_squares(width, height, 28, longest=2_576), 4_784) + 4


def _gemini_image(width: int, height: int) -> int:
    """Gemini 2 bills by the tile, and Gemini 3 the same for any size."""
    return max(258 * _squares(width, height, 768, longest=3_072), 1_120)


def _openai_image(width: int, height: int, detail: str | None) -> int:
    """GPT-4o and its kin bill by the 512 px tile, and later models by the 32 px patch."""
    if detail == "low":
        return max(85, ceil(1.2 * _squares(width, height, 32, longest=512)))
    shorter_is_768 = 768 * max(width, height) // min(width, height)
    tiles = _squares(width, height, 512, longest=min(2_048, shorter_is_768))
    patches = min(_squares(width, height, 32, longest=6_000), 2_500 if detail == "high" else 12_000)
    return max(85 + 170 * tiles, ceil(1.2 * patches))


def _squares(width: int, height: int, side: int, *, longest: int) -> int:
    """How many squares cover the image once it is scaled down to at most `longest` pixels."""
    actual = max(width, height, longest)
    return ceil(width * longest / actual / side) * ceil(height * longest / actual / side)
