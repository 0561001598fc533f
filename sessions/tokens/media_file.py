"""Reads an attachment's pixel size, page count or duration, decoding only what that takes."""

import base64
import io
import re
from contextlib import suppress
from typing import Any

MOST_READ = 2**19  # bounds the time spent on a damaged file, which a parser may search to its end
_IMAGE_STARTS = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8",
    "image/webp": rb"(?s)RIFF....WEBP",
}


class MediaFile:
    """Base64 text or bytes. Whatever cannot be read from them is None."""

    def __init__(self, data: str | bytes) -> None:
        if isinstance(data, str) and "\n" in data[:100]:
            data = data.replace("\n", "").replace("\r", "")
        self._data = data
        self.size = len(data)
        if isinstance(data, str):
            self.size = (len(data) - data[-2:].count("=")) * 3 // 4

    def read(self, start: int, size: int) -> bytes:
        """Those bytes, or none if the text there is not base64."""
        if isinstance(self._data, bytes):
            return self._data[start : start + size]
        group, skip = divmod(start, 3)
        text = self._data[4 * group : 4 * (group + (skip + size + 2) // 3)]
        with suppress(ValueError):  # either alphabet is taken, with or without its padding
            return base64.urlsafe_b64decode(text + "=" * (-len(text) % 4))[skip : skip + size]
        return b""

    def image_type(self) -> str | None:
        """The MIME type that its first bytes show, among those that most providers take."""
        head = self.read(0, 12)
        return next((mime for mime, start in _IMAGE_STARTS.items() if re.match(start, head)), None)

    def pixels(self) -> tuple[int, int] | None:
        import imagesize

        width, height = imagesize.get(self._open(), exif_rotation=False)
        return (int(width), int(height)) if width >= 1 and height >= 1 else None

    def pages(self) -> int | None:
        from pypdf import PdfReader

        with suppress(Exception):  # a damaged file can raise nearly anything
            root: Any = PdfReader(self._open(), strict=True).root_object
            return max(1, int(root["/Pages"]["/Count"]))
        return None

    def seconds(self) -> float | None:
        from tinytag import TinyTag, TinyTagException

        with suppress(TinyTagException, OSError):
            return TinyTag.get(file_obj=self._open(), tags=False).duration
        return None

    def _open(self) -> io.BufferedReader:
        return io.BufferedReader(_Reader(self))


class _Reader(io.RawIOBase):
    def __init__(self, attachment: MediaFile) -> None:
        self._attachment = attachment
        self._position = 0
        self._allowance = MOST_READ

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._attachment.size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._allowance <= 0:
            raise OSError("too much of the attachment was read")
        data = self._attachment.read(self._position, min(len(buffer), self._allowance))
        buffer[: len(data)] = data
        self._position += len(data)
        self._allowance -= len(data)
        return len(data)
