"""Fitting each request of a run, since the runner reads its session only once."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal, cast

from agents.run import CallModelData, ModelInputData

from sessions import Compressor, Counter, Model
from sessions.integrations import fit_request, is_changed
from sessions.integrations.limits import Limits
from sessions.integrations.openai_agents.requests import name_of, prompt_of, schemas_of
from sessions.integrations.openai_agents.session import session_of_run


def within_budget(
    budget: int | None = None,
    *,
    model: str | Model | None = None,
    reserve_for_output: int = 0,
    strategy: Literal["summarize", "drop-oldest"] = "summarize",
    summarizer: Compressor | None = None,
    counter: Counter | None = None,
) -> Callable[[CallModelData[Any]], Awaitable[ModelInputData]]:
    """A `RunConfig.call_model_input_filter` that fits every request to a budget and a model.

    Without a `model`, the agent's sets the rules. In a run with an `AgentsSession`, the request is
    that session's context, so its summaries are stored and written once. One filter serves any
    number of runs. A request that cannot be made to fit raises `ContextTooLarge`.

    In a run with no `AgentsSession`, with another filter of the history or a limit on items, or
    with `counter=` or `strategy="drop-oldest"`, it works alone and fits each request afresh.
    `summarizer=` replaces the session's compressor. It counts the instructions, function tools,
    handoffs, the output schema and the MCP tools that a server has listed.
    """
    limits = Limits(model, budget, reserve_for_output)

    async def fit(call: CallModelData[Any]) -> ModelInputData:
        given = call.model_data
        session = session_of_run(fit) if strategy == "summarize" and not counter else None
        if session and (context := await session.context_for(call, limits, summarizer)):
            return ModelInputData(cast("list[Any]", context.messages), given.instructions)
        prompt = prompt_of(given.instructions)
        fitted = await fit_request(
            [*prompt, *given.input],
            model=limits.model_for(name_of(call.agent.model)),
            budget=budget,
            reserve_for_output=reserve_for_output,
            tools=schemas_of(call.agent),
            format="responses",
            strategy=strategy,
            summarizer=summarizer,
            counter=counter,
        )
        if not is_changed(fitted):
            return given
        items: list[Any] = fitted.messages[len(prompt) :]
        return ModelInputData(input=items, instructions=given.instructions)

    return fit
