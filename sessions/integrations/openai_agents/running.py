"""The run that is calling a session.

The runner tells a session nothing of its agent, model or input, so they are read from its frames on
the stack. Where there is no such frame, the session does without.
"""

import inspect
from typing import Any, NamedTuple

from agents import Agent, Handoff, ItemHelpers, RunConfig

from sessions.integrations.openai_agents.requests import name_of


class Run(NamedTuple):
    agent: Agent[Any]  # the one that it began with
    config: RunConfig

    @property
    def model_name(self) -> str | None:
        return name_of(self.config.model or self.agent.model)

    def sends_history_whole(self, own_filter: object = None) -> bool:
        """Whether each request is what the session gave, followed by what the run has stored."""
        config = self.config
        filters: list[object] = [config.session_input_callback]
        filters += [config.call_model_input_filter not in (None, own_filter)]
        if self.agent.handoffs:
            filters += [config.handoff_input_filter]
            filters += [h.input_filter for h in self.agent.handoffs if isinstance(h, Handoff)]
        return not (any(filters) or (self.agent.handoffs and config.nest_handoff_history))


def calling_run() -> Run | None:
    frame = inspect.currentframe()
    while frame:
        if "starting_agent" in frame.f_code.co_varnames:
            agent, config = map(frame.f_locals.get, ("starting_agent", "run_config"))
            if isinstance(agent, Agent) and isinstance(config, RunConfig):
                return Run(agent, config)
        frame = frame.f_back
    return None


def upcoming_items() -> list[Any]:
    """The run's input, which the runner stores only after it has read the session."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "prepare_input_with_session":
        frame = frame.f_back
    return ItemHelpers.input_to_new_input_list(frame.f_locals.get("input", [])) if frame else []


def users_text(items: list[Any]) -> str | None:
    said: list[Any] = [item.get("content") for item in items if item.get("role") == "user"]
    if said and isinstance(said[-1], list):
        return "\n".join(part["text"] for part in said[-1] if part.get("type") == "input_text")
    return str(said[-1]) if said else None
