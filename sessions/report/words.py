"""Messages as a person reads them."""

from sessions import Message


def in_words(message: Message) -> str:
    """The transcript, after any reasoning."""
    thoughts = [f"[reasoning] {text}" for text in message.reasoning]
    return "\n".join([*thoughts, message.transcript]).rstrip("\n")


def plain(text: str) -> str:
    """For finding a text whatever its letter case and line breaks."""
    return " ".join(text.lower().split())
