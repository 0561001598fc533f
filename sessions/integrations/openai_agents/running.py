"""The run that is calling a session.

The runner tells a session nothing of its agent or model, so they are read from its frame on the
stack. Where there is no such frame, the session does without.
"""

import inspect
from typing import Any, NamedTuple

from agents import Agent, Handoff, RunConfig

from sessions.integrations.openai_agents.budget import name_of


class Run(NamedTuple):
    agent: Agent[Any]  # the one that it began with
    config: RunConfig

    @property
    def model_name(self) -> str | None:
        return name_of(self.config.model or self.agent.model)

    @property
    def sends_history_whole(self) -> bool:
        """Whether each request is what the session gave, followed by what the run has stored."""
        config = self.config
        filters: list[object] = [config.call_model_input_filter, config.session_input_callback]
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
