"""Fitting a request that a framework built to the model that it is for."""

from dataclasses import replace
from functools import lru_cache
from sys import maxsize
from typing import Any

from sessions import Compiled, Estimate, Model, Session, compile_budget, is_too_long

_PROMPT_FRAMING = 4  # tokens that a message takes beside its text
_UNNAMED = Model("unknown", sets_budget=False)


def model_for(given: str | Model | None, name: object, budget: int | None) -> str | Model | None:
    """The `model=` for an adapter's calls: the one that it was given, or else its framework's.

    A framework's name sets the rules and no budget.
    """
    if given is None:
        is_named = isinstance(name, str) and name.strip()
        return _for_framework(str(name), sets_budget=False) if is_named else None
    if not isinstance(given, str | Model):
        return given  # the session's call refuses it, and names the cause
    model = _for_framework(given, sets_budget=True)
    is_unknown = budget is None and isinstance(given, str) and not model.resolved().input_tokens
    return given if is_unknown else model  # it refuses an unknown name too


@lru_cache(256)
def _for_framework(given: str | Model, *, sets_budget: bool) -> Model:
    """How the system prompt, calls and a provider's own fields are sent is the framework's job."""
    model = Model(given, sets_budget=sets_budget) if isinstance(given, str) else given
    is_strict = replace(model, sets_budget=False).resolved().system in ("one", "none")
    return replace(
        model, tools=True, extra_fields=True, system="leading" if is_strict else model.system
    )


def tokens_of_prompt(text: str | None) -> int:
    """For the reserve, since a framework sends its instructions beside any stored system prompt."""
    return Estimate().count(text) + _PROMPT_FRAMING if text else 0


def needs_fitting(model: str | Model | None, budget: int | None, *, has_media: bool) -> bool:
    """False where fitting a request would change nothing, so that its time can be spared."""
    if budget is not None or has_media or isinstance(model, str):
        return True
    return model is not None and (model.sets_budget or bool(model.resolved().alternates))


async def fit_request(
    messages: list[Any], *, model: str | Model | None, **options: Any
) -> Compiled:
    """`compile_budget`, for any request of a run. It raises `ContextTooLarge` if none fits."""
    has_limit = model is not None or options.get("budget") is not None
    options = {"strategy": "summarize", "clip": True, **options}
    fitted = await compile_budget(messages, model=model if has_limit else _UNNAMED, **options)
    if not fitted.fits:
        fitted.request()  # raises, with the figures
    return fitted


def is_changed(fitted: Compiled) -> bool:
    """Whether fitting did more than the repairs that a framework makes by itself."""
    for item, message in zip(fitted.items, fitted.messages, strict=True):
        is_added_turn = item.seq is None and message.get("role") in ("assistant", "model")
        if is_added_turn or fitted.is_rewritten(item.seq or 0):
            return True
    return is_shortened(fitted)


def is_shortened(fitted: Compiled) -> bool:
    """If so, no record of the session's context describes the request."""
    return bool(fitted.omitted or fitted.summary or any(item.clipped for item in fitted.items))


async def recovered(
    session: Session | None, error: BaseException, messages: list[Any], **options: Any
) -> Compiled | None:
    """A shorter request, if a provider refused these messages as too long and there is one.

    It is for a request with messages that are not stored yet. The session learns of the refusal
    too, for later runs. `options` are those of `compile_budget`, without a budget.
    """
    if not is_too_long(error):
        return None
    refused = await compile_budget(messages, budget=maxsize, **options)
    if session:
        await session.recover(error, context=refused)
    budget = refused.budget_after(error)
    shorter = await compile_budget(
        messages, budget=budget, strategy="summarize", clip=True, **options
    )
    return shorter if shorter.fits else None
