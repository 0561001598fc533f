"""The stored form of a sealed value, as far as it can be read without a key.

    header ciphertext [| remains [| visible]]

The header is a mark and the data key's id. The remains are what an erasure leaves of the value,
sealed by themselves, so that erasing needs no key. What is visible is JSON that holds no text.
"""

from sessions.errors import EncryptionError

MARK = "\x7f\\~"  # no JSON, escaped name or entry's name begins so
HEADER = len(MARK) + 16  # characters
JOINT = "|"


def is_sealed(stored: str) -> bool:
    return stored.startswith(MARK)


def header_of(key_id: int) -> str:
    return f"{MARK}{key_id:016x}"


def key_id_of(header: str) -> int:
    """A damaged header gives 0, which no key has."""
    digits = header[len(MARK) :]
    is_whole = digits < "8" and len(digits) == 16 and not digits.strip("0123456789abcdef")
    return int(digits, 16) if is_whole else 0


def tail_of(remains: str = "", visible: str = "") -> str:
    return f"{JOINT}{remains}{JOINT}{visible}".rstrip(JOINT)


def remains_of(sealed: str | None) -> str:
    """Empty if it has none."""
    return (sealed or "").partition(JOINT)[2].partition(JOINT)[0]


def visible_of(stored: str) -> str:
    """The JSON that can be read without a key, which of a plain value is all."""
    if not is_sealed(stored):
        return stored
    return stored.partition(JOINT)[2].partition(JOINT)[2] or "{}"


def damaged(place: str) -> EncryptionError:
    return EncryptionError(
        f"The encrypted value at {place} was changed, or moved there from another place, so it "
        "can't be opened. Restore it from a backup, or delete its session."
    )
