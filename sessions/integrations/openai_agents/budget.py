"""Fitting each request of a run, since the runner reads its session only once."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal

from agents import Agent, AgentOutputSchemaBase, FunctionTool, Handoff, handoff
from agents.agent_output import AgentOutputSchema
from agents.run import CallModelData, ModelInputData

from sessions import Compressor, Counter, compile_budget


def within_budget(
    budget: int,
    *,
    reserve_for_output: int = 0,
    strategy: Literal["summarize", "drop-oldest"] = "summarize",
    summarizer: Compressor | None = None,
    counter: Counter | None = None,
) -> Callable[[CallModelData[Any]], Awaitable[ModelInputData]]:
    """A `RunConfig.call_model_input_filter` that fits every request to a token budget.

    It keeps no state and stores nothing, so one filter serves any number of runs. A request that
    fits is left as it is, and one that cannot be made to fit raises `ContextTooLarge`.
    """

    async def fit(call: CallModelData[Any]) -> ModelInputData:
        given = call.model_data
        # `system_prompt=` would replace the system messages that the input may begin with.
        prompt = [{"role": "system", "content": given.instructions}] if given.instructions else []
        fitted = await compile_budget(
            [*prompt, *given.input],
            budget=budget,
            reserve_for_output=reserve_for_output,
            tools=_schemas(call.agent),
            format="responses",
            strategy=strategy,
            summarizer=summarizer,
            counter=counter,
            clip=True,
        )
        items = fitted.request()["input"]
        if not (fitted.omitted or fitted.summary or any(item.clipped for item in fitted.items)):
            return given
        shown = [item for item, of in zip(items, fitted.items, strict=True) if of.seq != 1]
        return ModelInputData(input=shown if prompt else items, instructions=given.instructions)

    return fit


def _schemas(agent: Agent[Any]) -> list[dict[str, Any]]:
    """What the request holds beside its input, as function tools, to be counted."""
    handoffs = [each if isinstance(each, Handoff) else handoff(each) for each in agent.handoffs]
    described: list[tuple[str, str | None, dict[str, Any]]] = [
        *(
            (tool.name, tool.description, tool.params_json_schema)
            for tool in agent.tools
            if isinstance(tool, FunctionTool)
        ),
        *((each.tool_name, each.tool_description, each.input_json_schema) for each in handoffs),
        *(
            (tool.name, tool.description, tool.model_dump(by_alias=True)["inputSchema"])
            for server in agent.mcp_servers
            for tool in server.cached_tools or ()
        ),
    ]
    if (output := agent.output_type) is not None:
        schema = output if isinstance(output, AgentOutputSchemaBase) else AgentOutputSchema(output)
        if not schema.is_plain_text():
            described.append((schema.name(), None, schema.json_schema()))
    return [
        {"type": "function", "name": name, "description": text or "", "parameters": parameters}
        for name, text, parameters in described
    ]
