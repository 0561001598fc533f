"""What each model takes, and how its provider says that a request was too long. No network."""

from sessions.models.model import Model, as_model, input_limit, rules_for
from sessions.models.rules import Rules

__all__ = ["Model", "Rules", "as_model", "input_limit", "rules_for"]
