"""Events from their stored fields, quickly: ADK reads all of a session's on every turn.

They were valid when they were stored, so only what JSON changed is validated again.
"""

from functools import cache
from typing import Any, TypeVar

from google.adk.events import Event
from google.genai.types import Content, FunctionCall, FunctionResponse, Part
from pydantic import BaseModel, TypeAdapter

from sessions import Json

M = TypeVar("M", bound=BaseModel)

_AS_STORED = {"id", "invocation_id", "author", "timestamp", "branch", "model_version", "content"}
_INNER: dict[str, tuple[type[BaseModel], set[str]]] = {
    "function_call": (FunctionCall, {"id", "name", "args"}),
    "function_response": (FunctionResponse, {"id", "name", "response"}),
}
_DEFAULTS: dict[type, Json] = {
    cls: vars(cls()) for cls in (Event, Content, Part, FunctionCall, FunctionResponse)
}


def event_from(stored: Json) -> Event:
    fields = {"actions": {}, "node_info": {}, **stored, "content": _content(stored["content"])}
    for name in fields.keys() - _AS_STORED:
        if name in _DEFAULTS[Event]:
            fields[name] = _validator(name)(fields[name])
        else:  # from another version of ADK
            del fields[name]
    return _unchecked(Event, fields)


@cache
def _validator(name: str) -> Any:
    annotation: Any = Event.model_fields[name].annotation
    return TypeAdapter(annotation).validator.validate_python


def _content(fields: Json | None) -> Content | None:
    if fields is None:
        return None
    if len(fields) != 2 or not fields.get("parts") or "role" not in fields:
        return Content.model_validate(fields)
    return _unchecked(Content, {"role": fields["role"], "parts": list(map(_part, fields["parts"]))})


def _part(fields: Json) -> Part:
    if len(fields) == 1:
        [(name, value)] = fields.items()
        if name == "text":
            return _unchecked(Part, fields)
        if name in _INNER and value and value.keys() <= _INNER[name][1]:
            return _unchecked(Part, {name: _unchecked(_INNER[name][0], value)})
    return Part.model_validate(fields)


def _unchecked(cls: type[M], fields: Json) -> M:
    """Set the model's slots directly, as unpickling does. `model_construct` is far slower."""
    model, set_slot = cls.__new__(cls), object.__setattr__
    set_slot(model, "__dict__", {**_DEFAULTS[cls], **fields})
    set_slot(model, "__pydantic_fields_set__", set(fields))
    set_slot(model, "__pydantic_extra__", None)
    set_slot(model, "__pydantic_private__", None)
    return model
