"""The command's keys. They never come from an argument, which other users of a machine can read."""

import os
import re
from base64 import urlsafe_b64decode
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import sessions

_HEX, _BASE64 = re.compile(r"[0-9a-fA-F]{64}"), re.compile(r"[A-Za-z0-9+/_-]{43}=?")
_FUNCTION = re.compile(r"[\w.]+:[\w.]+")
_RAW = 32  # bytes
_LARGEST_FILE = 2**16


def from_environment() -> "sessions.Encryption | None":
    """The current key comes first, and any previous ones after it."""
    text, file = os.environ.get("SESSIONS_KEY"), os.environ.get("SESSIONS_KEY_FILE")
    if text and file:
        raise sessions.InvalidArgument("Set SESSIONS_KEY or SESSIONS_KEY_FILE, not both.")
    if file:
        data = _read(file)
        is_utf16 = data.startswith((BOM_UTF16_LE, BOM_UTF16_BE))  # as PowerShell's `>` writes
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
        if len(data) == _RAW and not all(map(_FUNCTION.fullmatch, _words(text))):
            return _encryption(data)
    elif text is None and file is None:
        return None
    elif not text:  # such as a secret that failed to load, and the command would write plain text
        raise sessions.InvalidArgument(
            f"SESSIONS_KEY{'_FILE' if text is None else ''} is set, but empty. Give it a key, or "
            "unset it to work without one."
        )
    source = "SESSIONS_KEY_FILE" if file else "SESSIONS_KEY"
    return _encryption(*(_key(each, source) for each in _words(text)))


def _encryption(current: Any, *previous: Any) -> "sessions.Encryption":
    try:
        return sessions.Encryption(current, previous=previous)
    except ImportError as error:  # it names the extra to install
        raise sessions.InvalidArgument(str(error)) from None


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split() or [""]


def _read(file: str) -> bytes:
    try:
        with Path(file).open("rb") as opened:
            return opened.read(_LARGEST_FILE)
    except OSError as error:  # without its name, in case a key was put there by mistake
        raise sessions.InvalidArgument(
            f"The file that SESSIONS_KEY_FILE names can't be read: {error.strerror}."
        ) from None


def _key(text: str, source: str) -> Any:
    if _HEX.fullmatch(text):
        return bytes.fromhex(text)
    if _BASE64.fullmatch(text):
        return urlsafe_b64decode(text + "=")  # which takes either alphabet
    if not _FUNCTION.fullmatch(text):
        raise sessions.InvalidArgument(
            f"{source} must give 32 bytes in hex or base64, as from `openssl rand -hex 32`, or a "
            "key service as module:function."
        )
    try:
        return resolve_name(text)
    except (ImportError, AttributeError, ValueError) as error:
        raise sessions.InvalidArgument(
            f"The key service that {source} names can't be imported ({type(error).__name__}). "
            "Check its name and PYTHONPATH."
        ) from None
