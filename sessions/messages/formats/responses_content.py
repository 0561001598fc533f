"""The parts of a message or of a tool's output, in the Responses API."""

from collections.abc import Sequence

from sessions.messages.formats import base, links
from sessions.messages.formats.base import Malformed, field, optional
from sessions.messages.parts import Json, Media, Opaque, Part, Role, Text


def read_content(content: object, key: str) -> tuple[Part, ...]:
    if type(content) is str:
        return (Text(content),)
    return tuple(map(read_part, base.objects(content, key)))


def read_part(raw: Json) -> Part:
    match kind := base.type_of(raw, "responses"):
        case "input_text" | "output_text" | "text":
            return Text(field(raw, "text", str), raw)
        case "refusal":
            return Text(field(raw, kind, str), raw)
        case "input_image" | "computer_screenshot":
            return links.linked(
                "image", optional(raw, "image_url"), raw, None, optional(raw, "detail")
            )
        case "input_file":
            data, name = optional(raw, "file_data"), optional(raw, "filename")
            if data and not data.startswith("data:"):
                return Media("file", None, data, name=name, raw=raw)
            return links.linked("file", data or optional(raw, "file_url"), raw, name)
        case "input_audio":
            if link := optional(raw, "audio_url"):
                return links.linked("audio", link, raw)
            audio = field(raw, kind, dict, raw)
            return Media("audio", f"audio/{audio.get('format')}", optional(audio, "data"), raw=raw)
        case "thinking":
            raise Malformed("it has a part of type 'thinking'")
    return base.opaque(kind, raw)


def written_content(role: Role, parts: Sequence[Part]) -> str | list[Json]:
    if (text := base.only_text(parts)) is not None:
        return text
    if role == "assistant" and all(part.raw is None for part in parts):
        return "\n\n".join(map(base.as_words, parts))
    return [written_part(role, part) for part in parts]


def written_part(role: Role, part: Part) -> Json:
    text_types = ("output_text", "refusal") if role == "assistant" else ("input_text",)
    if type(part) is Media:
        if role != "assistant" and (block := part.raw or _media(part)):
            return block
    elif part.raw and (type(part) is Opaque or part.raw["type"] in text_types):
        return base.without(part.raw, "parsed")
    block = {"type": text_types[0], "text": base.as_words(part)}
    return {**block, "annotations": []} if role == "assistant" else block


def _media(media: Media) -> Json | None:
    if links.is_image(media):
        detail = media.detail or "auto"
        return {"type": "input_image", "image_url": links.link_of(media), "detail": detail}
    if links.mime_of(media) != links.PDF or not (link := links.link_of(media)):
        return None
    if media.data:
        return {"type": "input_file", "filename": media.name or "document.pdf", "file_data": link}
    return {"type": "input_file", "file_url": link}
