"""The model that a request is for."""

import re
from dataclasses import KW_ONLY, dataclass, fields
from functools import lru_cache
from typing import Any, get_args

from msgspec.structs import replace

from sessions.errors import InvalidArgument
from sessions.limits import MAX_MODEL_NAME_CHARS, check_count, check_text
from sessions.models import table
from sessions.models.families import BY_FORMAT, FAMILIES
from sessions.models.rules import ReasoningRule, Rules, SystemRule

_CHOICES = {"system": get_args(SystemRule), "reasoning": get_args(ReasoningRule)}
_COUNTS = ("input_tokens", "max_images", "max_image_bytes", "max_request_bytes", "max_pages")
_NOT_RULES = ("name", "input_tokens", "sets_budget")


@dataclass(frozen=True, slots=True)
class Model:
    """A model that the table lacks or has wrong. What is left as None is looked up by `name`.

    With `sets_budget=False`, the model sets the rules but its input limit is no budget.

    - `input_tokens`: the input limit. For a model that you serve, the server's setting decides it.
    - `images`, `audio`, `video`, `documents`: if false, they are replaced by their names.
    - `max_images`, `max_image_bytes`, `max_request_bytes`, `max_pages`: limits on one request.
      Bytes are those of the base64 that is sent.
    - `tools`: if false, calls and results are sent as text.
    - `extra_fields`: if false, each message is rewritten with only the standard fields.
    - `alternates`: a short placeholder is put between two messages of the same side.
    - `system`: where the system role may stand. It is "anywhere", "after_user" (at the start, or
      between the user and the model), "directives" (the same, but only for messages that change
      tools or settings), "leading", "one" (one message at the start) or "none".
    - `reasoning`: what becomes of old reasoning. It is "kept", "required" (a reply with calls gets
      a blank one if it has none), "refused", "bound" (left out once the history before it changes)
      or "signed" (the same, but only for Claude's).
    """

    name: str
    _: KW_ONLY
    input_tokens: int | None = None
    images: bool | None = None
    audio: bool | None = None
    video: bool | None = None
    documents: bool | None = None
    tools: bool | None = None
    alternates: bool | None = None
    extra_fields: bool | None = None
    system: SystemRule | None = None
    reasoning: ReasoningRule | None = None
    max_images: int | None = None
    max_image_bytes: int | None = None
    max_request_bytes: int | None = None
    max_pages: int | None = None
    sets_budget: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise InvalidArgument("A model's name must be a non-empty string.")
        check_text("A model's name", self.name, MAX_MODEL_NAME_CHARS)
        for name, value in self.stated().items():
            if name in _COUNTS:
                check_count(name, value, least=1)
            elif name in _CHOICES:
                if value not in _CHOICES[name]:
                    choices = ", ".join(_CHOICES[name])
                    raise InvalidArgument(f"{name} must be one of {choices}, not {value!r}.")
            elif name != "name" and not isinstance(value, bool):
                raise InvalidArgument(f"{name} must be True or False, not {value!r}.")

    def resolved(self, format: str = "openai") -> "Model":
        """The same model, with what was left as None filled in for that format."""
        if format not in BY_FORMAT:
            raise InvalidArgument(f"format must be one of {', '.join(BY_FORMAT)}, not {format!r}.")
        return _resolved(self, format)

    def stated(self) -> dict[str, Any]:
        """The keywords that make an equal one."""
        values = ((each.name, getattr(self, each.name), each.default) for each in fields(self))
        return {name: value for name, value, default in values if value is not default}


def as_model(given: object) -> Model:
    if isinstance(given, Model):
        return given
    if isinstance(given, str):
        return _named(given)
    raise InvalidArgument(f"model must be a name or a Model, not {type(given).__name__}.")


def input_limit(model: Model, *, looks_further: bool = True) -> int | None:
    """The most tokens that a prompt may have, if that is known."""
    return model.input_tokens or table.limit_of(_key(model), looks_further=looks_further)


@lru_cache(256)
def rules_for(format: str, model: Model | None) -> Rules:
    """The format's rules, then the table's, then the families', then what the caller stated."""
    rules = BY_FORMAT[format]
    if model is None:
        return rules
    name = _key(model)
    found: dict[str, Any] = table.media_of(name)
    for family in FAMILIES:
        if family.format in (None, format) and re.search(family.pattern, name):
            found |= family.rules
    found |= {key: value for key, value in model.stated().items() if key not in _NOT_RULES}
    for kind in ("audio", "video"):  # a format that can't carry one has the last word
        found[kind] = getattr(rules, kind) and found.get(kind, True)
    return replace(rules, **found)


@lru_cache(256)
def _resolved(model: Model, format: str) -> Model:
    rules = rules_for(format, model)
    found = {f.name: getattr(rules, f.name) for f in fields(model) if f.name not in _NOT_RULES}
    limit = input_limit(model, looks_further=model.sets_budget)
    return Model(model.name, input_tokens=limit, sets_budget=model.sets_budget, **found)


_named = lru_cache(256)(Model)


def _key(model: Model) -> str:
    return model.name.lower().strip()
