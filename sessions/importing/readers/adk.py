"""Google ADK's sessions, saved in snake_case by Python or in camelCase by its server."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic.alias_generators import to_camel

from sessions.importing import parts
from sessions.importing.conversation import Conversation
from sessions.importing.source import Source
from sessions.messages.parts import Json, Part, Reasoning

TITLE = "an ADK session"

_camel = cache(to_camel)


def recognises(record: Any) -> bool:
    if not (isinstance(record, dict) and isinstance(events := record.get("events"), list)):
        return False
    has_author = any(isinstance(event, dict) and "author" in event for event in events[:1])
    return has_author or bool(_get(record, "app_name"))


def read(source: Source) -> Iterator[Conversation]:
    for session in source:
        conversation = Conversation(
            session.get("id"),
            user_id=_get(session, "user_id"),
            agent_id=_get(session, "app_name"),
            state=session.get("state") or session.get("context") or {},
        )
        before: dict[str, str | None] = {}  # the event that each invocation came after
        last = None
        for number, event in enumerate(session["events"]):
            before.setdefault(_get(event, "invocation_id"), last)
            undone = _get(event.get("actions") or {}, "rewind_before_invocation_id")
            if undone and undone in before:
                conversation.go_to(before[undone])
            last = event.get("id") or f"{conversation.id}:{number}"
            _add(conversation, last, event, source)
        yield conversation


def _add(conversation: Conversation, id: str, event: Json, source: Source) -> None:
    content = {} if event.get("partial") else event.get("content") or {}
    if not content.get("parts"):
        source.pass_over("events with no message, or only a piece of one")
    is_users = (content.get("role") or event["author"]) == "user"
    counts = _get(event, "usage_metadata") or {}
    output = [_get(counts, f"{kind}_token_count") or 0 for kind in ("candidates", "thoughts")]
    conversation.say(
        "user" if is_users else "assistant",
        [each for part in content.get("parts") or () for each in _part(part, source)],
        name=None if event["author"] == "user" else event["author"],
        id=id,
        time=event.get("timestamp"),
        model=_get(event, "model_version"),
        usage=parts.usage(
            _get(counts, "prompt_token_count"),
            sum(output),
            _get(counts, "cached_content_token_count"),
        ),
        metadata={"branch": event["branch"]} if event.get("branch") else None,
    )


def _part(part: Json, source: Source) -> Iterator[Part]:
    called = _get(part, "function_call") or _get(part, "function_response")
    if called and called["name"] == "adk_request_credential":
        source.pass_over("requests for credentials")  # ADK keeps these from the model too
    elif part.get("text") is not None:
        yield Reasoning(part["text"]) if part.get("thought") else parts.text(part["text"])
    elif _get(part, "function_call"):
        yield parts.call(called.get("id"), called["name"], called.get("args"))
    elif called:
        yield parts.result(called.get("id"), called["name"], called.get("response"))
    elif file := _get(part, "inline_data") or _get(part, "file_data"):
        mime, url = _get(file, "mime_type"), _get(file, "file_uri")
        yield parts.media(mime, url=url, data=file.get("data"))
    elif code := _get(part, "executable_code"):
        yield parts.call(None, "code_execution", {"code": code.get("code")})
    elif ran := _get(part, "code_execution_result"):
        yield parts.result(None, "code_execution", ran.get("output"))
    else:
        source.pass_over("parts", next((key for key in part if part[key] is not None), "none"))


def _get(data: Json, key: str) -> Any:
    return data[key] if key in data else data.get(_camel(key))
