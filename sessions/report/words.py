"""Messages as a person reads them."""

from sessions import Context, Item, Json, Message, parse_message


def in_words(message: Message) -> str:
    """The transcript, after any reasoning."""
    thoughts = [f"[reasoning] {text}" for text in message.reasoning]
    return "\n".join([*thoughts, message.transcript]).rstrip("\n")


def everything_in(context: Context) -> list[tuple[Item, Json]]:
    """Its messages with their items. A system prompt that is sent apart from them comes first."""
    listed, prompt = list(zip(context.items, context.messages, strict=True)), context.system_prompt
    if not prompt or context.format not in ("anthropic", "gemini"):
        return listed
    for item, payload in listed[:1]:  # a model with no system role has it as its first message
        if item.seq is None and parse_message(payload, context.format).text.endswith(prompt):
            return listed
    item = Item(None, context.tokens.system, False)
    return [(item, {"role": "system", "content": prompt}), *listed]


def normalized(text: str) -> str:
    """For finding a text whatever its letter case and line breaks."""
    return " ".join(text.lower().split())
