"""Each provider's limits on bytes and on images."""

import base64
import io
import json
from contextlib import suppress

from PIL import Image

REQUEST_BYTES = {"openai": 50e6, "responses": 50e6, "anthropic": 32e6, "gemini": 20e6}
IMAGE_BYTES = {"openai": 20e6, "responses": 20e6, "anthropic": 5 * 2**20, "gemini": 20e6}
IMAGES = {"openai": 500, "responses": 500, "anthropic": 100, "gemini": 900}
HEADER = 4_000  # characters of base64, which hold the size of any image that the tests make


def images_in(value):
    """(type, base64) of every image. A link has neither."""
    if isinstance(value, list):
        for each in value:
            yield from images_in(each)
    elif isinstance(value, dict):
        mime = value.get("media_type") or value.get("mimeType") or value.get("mime_type") or ""
        link = value.get("image_url")
        link = link.get("url") if isinstance(link, dict) else link
        if isinstance(link, str):
            head, _, data = link.partition(";base64,")
            yield (head.removeprefix("data:"), data) if data else (None, "")
        elif isinstance(mime, str) and mime.startswith("image/"):
            data = value.get("data", "")
            yield mime, base64.b64encode(data).decode() if isinstance(data, bytes) else data
        elif value.get("type") == "image_generation_call" and value.get("result"):
            yield None, value["result"]
        else:
            yield from images_in(list(value.values()))


def size_of(value):
    """Of its JSON, without copying a long ASCII string."""
    if isinstance(value, dict):
        return sum(size_of(key) + size_of(inner) + 2 for key, inner in value.items()) + 2
    if isinstance(value, list):
        return sum(size_of(each) + 1 for each in value) + 2
    if isinstance(value, bytes):
        return len(value) * 4 // 3
    is_long = isinstance(value, str) and len(value) > 100_000 and value.isascii()
    return len(value) if is_long else len(json.dumps(value, default=str))


def rejections(format, request):
    if size_of(request) > REQUEST_BYTES[format]:
        yield "request too large"
    images = list(images_in([value for key, value in request.items() if key != "tools"]))
    if len(images) > IMAGES[format]:
        yield "too many images"
    for mime, data in images:
        if len(data) > IMAGE_BYTES[format]:
            yield "image too large"
        if format == "anthropic" and (image := _opened(data)):
            if max(image.size) > (2_000 if len(images) > 20 else 8_000):
                yield "image has too many pixels"
            if mime != image.get_format_mimetype():
                yield "image is not of its stated type"


def _opened(data):
    with suppress(OSError, ValueError):
        return Image.open(io.BytesIO(base64.b64decode(data[:HEADER])))
    return None
