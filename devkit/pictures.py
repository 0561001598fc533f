"""Images of a chosen size, and messages that hold them."""

import base64
import io
from functools import cache

from PIL import Image


@cache
def _encoded(width, height, kind):
    Image.new("L", (width, height)).save(file := io.BytesIO(), kind)
    return file.getvalue()


def picture(width=1280, height=800, *, size=0, mark=0, kind="PNG"):
    """As base64. It is padded to `size` bytes, and `mark` tells it from others."""
    data = _encoded(width, height, kind) + b"mark %08d" % mark
    return base64.b64encode(data.ljust(size, b"\0")).decode()


def image(data, format="openai", mime="image/png"):
    url = f"data:{mime};base64,{data}"
    return {
        "openai": {"type": "image_url", "image_url": {"url": url}},
        "responses": {"type": "input_image", "image_url": url, "detail": "auto"},
        "anthropic": {
            "type": "image",
            "source": {"type": "base64", "media_type": mime, "data": data},
        },
        "gemini": {"inlineData": {"mimeType": mime, "data": data}},
    }[format]


def showing(*pictures, format="openai"):
    """A user's message with these images."""
    key = "parts" if format == "gemini" else "content"
    return {"role": "user", key: [image(data, format) for data in pictures]}


def screenshot(id, data, format="openai"):
    """A tool's result that is an image."""
    block = image(data, format)
    if format == "openai":
        return {"role": "tool", "tool_call_id": id, "content": [block]}
    if format == "responses":
        return {"type": "function_call_output", "call_id": id, "output": [block]}
    if format == "anthropic":
        return {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": id, "content": [block]}],
        }
    response = {"id": id, "name": "look_up", "response": {"output": "Done."}, "parts": [block]}
    return {"role": "user", "parts": [{"functionResponse": response}]}
