"""Messages as a person reads them."""

from sessions.messages import get_format
from sessions.messages.message import Message
from sessions.messages.parts import FormatName, Json, Reasoning, Role


def read_payload(payload: Json, format: FormatName) -> tuple[Role, str]:
    role, parts = get_format(format).read(payload)
    return role, in_words(Message(0, role, format, parts, payload, 0, {}))


def in_words(message: Message) -> str:
    thoughts = [f"[reasoning] {part.text}" for part in message.parts if type(part) is Reasoning]
    return "\n".join([*thoughts, message.transcript]).rstrip("\n")
