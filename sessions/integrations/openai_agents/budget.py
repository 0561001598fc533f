"""Fitting each request of a run, since the runner reads its session only once."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal

from agents import Agent, AgentOutputSchemaBase, FunctionTool, Handoff, handoff
from agents.agent_output import AgentOutputSchema
from agents.run import CallModelData, ModelInputData

from sessions import Compressor, Counter, Json, Model
from sessions.integrations import fit_request, is_changed, model_for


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

    Without a `model`, the agent's sets the rules. The filter keeps no state and stores nothing, so
    it serves any number of runs. A request that fits is left as it is, and one that cannot be made
    to fit raises `ContextTooLarge`.
    """

    async def fit(call: CallModelData[Any]) -> ModelInputData:
        given = call.model_data
        prompt = prompt_of(given.instructions)
        fitted = await fit_request(
            [*prompt, *given.input],
            model=model_for(model, name_of(call.agent.model), budget),
            budget=budget,
            reserve_for_output=reserve_for_output,
            tools=_schemas(call.agent),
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


def prompt_of(instructions: str | None) -> list[Json]:
    """To go before the input. `system_prompt=` would replace the input's own system messages."""
    return [{"role": "system", "content": instructions}] if (instructions or "").strip() else []


def name_of(model: object) -> str | None:
    """The SDK takes a name, or an object that has its name as `model`."""
    name = model if isinstance(model, str) else getattr(model, "model", None)
    return name.removeprefix("litellm/") if isinstance(name, str) else None


def function_tools(agent: Agent[Any]) -> list[Json]:
    return [
        _function(tool.name, tool.description, tool.params_json_schema)
        for tool in agent.tools
        if isinstance(tool, FunctionTool)
    ]


def _schemas(agent: Agent[Any]) -> list[Json]:
    """What the request holds beside its input, as function tools, to be counted."""
    handoffs = [each if isinstance(each, Handoff) else handoff(each) for each in agent.handoffs]
    schemas = [
        *function_tools(agent),
        *(_function(h.tool_name, h.tool_description, h.input_json_schema) for h in handoffs),
        *(
            _function(tool.name, tool.description, tool.model_dump(by_alias=True)["inputSchema"])
            for server in agent.mcp_servers
            for tool in server.cached_tools or ()
        ),
    ]
    if (output := agent.output_type) is not None:
        schema = output if isinstance(output, AgentOutputSchemaBase) else AgentOutputSchema(output)
        if not schema.is_plain_text():
            schemas.append(_function(schema.name(), None, schema.json_schema()))
    return schemas


def _function(name: str, description: str | None, parameters: Json) -> Json:
    return {
        "type": "function",
        "name": name,
        "description": description or "",
        "parameters": parameters,
    }
