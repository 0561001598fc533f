"""For adapters that keep their framework's messages in the `openai` format."""

from sessions import Message
from sessions.messages.parts import Json


def as_openai(message: Message) -> Json:
    """One that was appended to the session directly, in another format, is written out as text."""
    if message.format == "openai":
        return message.payload
    role = "user" if message.role == "tool" else message.role
    return {"role": role, "content": message.transcript}
