"""What a request holds beside its input."""

from typing import Any

from agents import Agent, AgentOutputSchemaBase, FunctionTool, Handoff, handoff
from agents.agent_output import AgentOutputSchema

from sessions import Json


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


def schemas_of(agent: Agent[Any]) -> list[Json]:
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
