"""Adapters for agent frameworks, each a package with its own extra, and the parts they share."""

from sessions.integrations.checks import MissingExtra, async_store, require
from sessions.integrations.fitting import (
    fit_request,
    is_changed,
    is_shortened,
    model_for,
    needs_fitting,
    recovered,
    tokens_of_prompt,
)
from sessions.integrations.saving import count_resent, count_saved, is_spoken, save_new
from sessions.integrations.shown import Shown, as_openai, shown_in

__all__ = [
    "MissingExtra",
    "Shown",
    "as_openai",
    "async_store",
    "count_resent",
    "count_saved",
    "fit_request",
    "is_changed",
    "is_shortened",
    "is_spoken",
    "model_for",
    "needs_fitting",
    "recovered",
    "require",
    "save_new",
    "shown_in",
    "tokens_of_prompt",
]
