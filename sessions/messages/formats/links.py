"""Attachments as data URLs, links and base64."""

import mimetypes
import re
from base64 import b64encode
from typing import Any

from sessions.messages.parts import Json, Media, MediaKind

IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")
PDF = "application/pdf"
_DATA_URL = re.compile(r"data:[\w.+-]+/[\w.+;=-]+;base64,")


def embedded(value: Any) -> Media | None:
    """The attachment that a value is: a data URL, or data beside its type."""
    if isinstance(value, str) and _DATA_URL.match(value):
        return linked(kind_of(value[5:100]), value, None)
    if isinstance(value, dict) and isinstance(data := value.get("data"), str | bytes):
        mime = value.get("media_type") or value.get("mime_type") or value.get("mimeType")
        if isinstance(mime, str) and value.get("type") != "text":
            return Media(kind_of(mime), mime, data)
    return None


def kind_of(mime: str | None) -> MediaKind:
    kinds: dict[str, MediaKind] = {"image": "image", "audio": "audio", "video": "video"}
    return kinds.get((mime or "").partition("/")[0], "file")


def linked(
    kind: MediaKind,
    link: str | None,
    raw: Json | None,
    name: str | None = None,
    detail: str | None = None,
) -> Media:
    """An attachment given as a URL or a data URL. Without either, it is an uploaded file."""
    if link and link.startswith("data:"):
        head, _, data = link.partition(",")
        mime = head[5:].partition(";")[0] or None
        return Media(
            kind, mime, data if head.endswith(";base64") else None, None, name, raw, detail
        )
    return Media(kind, None, None, link, name, raw, detail)


def mime_of(media: Media) -> str | None:
    path = (media.name or media.url or "").partition("?")[0]
    return media.mime or mimetypes.types_map.get("." + path.rpartition(".")[2].lower())


def base64_of(media: Media) -> str:
    """In the standard alphabet, padded, and on one line."""
    if isinstance(media.data, bytes):
        return b64encode(media.data).decode()
    text = (media.data or "").replace("\n", "").replace("\r", "")
    text = text.replace("-", "+").replace("_", "/")  # Gemini's SDK writes the URL-safe alphabet
    return text + "=" * (-len(text) % 4)


def link_of(media: Media) -> str | None:
    """A URL that any provider can read: the data itself, or a public address."""
    if media.data:
        return f"data:{mime_of(media)};base64,{base64_of(media)}"
    url = media.url or ""
    is_private = url.startswith("https://generativelanguage.googleapis.com/")
    return url if url.startswith(("https://", "http://")) and not is_private else None


def is_image(media: Media) -> bool:
    """Whether OpenAI and Anthropic take it as an image."""
    is_known = mime_of(media) in IMAGE_TYPES or not (media.data or mime_of(media))
    return media.kind == "image" and is_known and link_of(media) is not None
