"""ChatGPT's conversations.json. Each conversation maps ids to the nodes of a tree.

Custom instructions become a system message, and what the model sent to a tool becomes a call.
"""

from collections.abc import Iterator
from typing import Any

from sessions.importing import parts
from sessions.importing.conversation import Conversation, parents_first
from sessions.importing.source import Source
from sessions.messages.parts import Json, Part, Reasoning, Role, text_of

TITLE = "a ChatGPT export"


def recognises(record: Any) -> bool:
    return isinstance(record, dict) and isinstance(record.get("mapping"), dict)


def read(source: Source) -> Iterator[Conversation]:
    for chat in source:
        nodes = chat["mapping"]
        id = chat.get("conversation_id") or chat.get("id")
        conversation = Conversation(id, chat.get("title"), started=chat.get("create_time"))
        thoughts: dict[str, list[Part]] = {}  # they are nodes of their own, before their reply
        for key in parents_first({key: nodes[key].get("parent") for key in _oldest_first(nodes)}):
            parent, message = nodes[key].get("parent"), nodes[key].get("message")
            conversation.go_to(parent)
            role, said = _read(message, source) if message else ("assistant", [])
            said = thoughts.get(parent, []) + said if role == "assistant" else said
            if all(type(part) is Reasoning for part in said):
                thoughts[key] = said
                conversation.add([], id=key)
                continue
            conversation.say(
                role,
                said,
                name=message["author"].get("name") if role == "user" else None,
                id=key,
                time=message.get("create_time"),
                model=role == "assistant" and (message.get("metadata") or {}).get("model_slug"),
            )
        if chat.get("current_node") in conversation:
            conversation.go_to(chat["current_node"])
        yield conversation


def _oldest_first(nodes: Json) -> list[str]:
    """A node lists its children in the order in which they were made."""
    listed = [child for node in nodes.values() for child in node.get("children") or ()]
    return [key for key in dict.fromkeys([*listed, *nodes]) if key in nodes]


def _read(message: Json, source: Source) -> tuple[Role, list[Part]]:
    author, content = message["author"], message.get("content") or {}
    if author["role"] not in parts.ROLES:
        source.pass_over("messages", author["role"])
        return "assistant", []
    role, said = parts.role_of(author["role"]), list(_content(content, source))
    if content.get("content_type") == "user_editable_context":  # the custom instructions
        return "system", said
    if role == "tool":
        return role, [parts.result(None, author.get("name"), tuple(said))]
    if role == "assistant" and (recipient := message.get("recipient") or "all") != "all":
        return role, [parts.call(None, recipient, text_of(said))]
    for file in (message.get("metadata") or {}).get("attachments") or ():
        if not (file.get("mime_type") or "").startswith("image"):  # images are among the parts
            said.append(parts.media(file.get("mime_type"), name=file.get("name")))
    return role, said


def _content(content: Json, source: Source) -> Iterator[Part]:
    match kind := content.get("content_type"):
        case "thoughts":
            for each in content["thoughts"]:
                yield Reasoning(each.get("content") or each.get("summary") or "")
        case "user_editable_context":
            yield parts.text(content.get("user_profile"))
            yield parts.text(content.get("user_instructions"))
        case _ if "parts" in content:
            yield from (_part(part) for part in content["parts"] or () if part)
        case _ if said := content.get("text") or content.get("result"):
            yield parts.text(said)
        case _:
            source.pass_over("messages", kind)


def _part(part: Any) -> Part:
    if isinstance(part, str) or "text" in part:  # what was spoken has a transcript
        return parts.text(part if isinstance(part, str) else part["text"])
    kind = part.get("content_type") or ""
    sort = next((sort for sort in ("image", "audio") if sort in kind), None)
    return parts.media(sort, name=part.get("asset_pointer"))
