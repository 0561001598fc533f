"""Tool definitions, in the target's shape."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sessions.errors import InvalidArgument
from sessions.messages.codec import encode, sendable
from sessions.messages.parts import FormatName, Json

_DECLARATIONS = ("functionDeclarations", "function_declarations")
_JSON_SCHEMA = ("parametersJsonSchema", "parameters_json_schema")
# Gemini's own schemas, as its SDK dumps them, and what JSON Schema calls each keyword.
_KEYWORDS = {
    **{
        f"{end}_{kind}": f"{end}{kind.title()}"
        for end in ("min", "max")
        for kind in ("items", "length", "properties")
    },
    "any_of": "anyOf",
    "additional_properties": "additionalProperties",
    "defs": "$defs",
    "ref": "$ref",
}
_GEMINI_ONLY = ("nullable", "propertyOrdering", "property_ordering")


class _Function(NamedTuple):
    name: str
    description: str | None
    schema: Json | None
    strict: bool | None


def checked_tools(given: object) -> list[Json]:
    """Plain copies of the definitions."""
    if isinstance(given, str | dict) or not isinstance(given, Iterable):
        raise InvalidArgument(f"tools must be a list, not {type(given).__name__}.")
    tools: list[Any] = sendable(encode(list(given), "tools")[1])
    if not all(isinstance(tool, dict) for tool in tools):
        raise InvalidArgument("Each of tools must be a definition: a dict or an SDK's object.")
    return tools


def converted(tools: list[Json], format: FormatName) -> list[Json]:
    """Function tools of another shape are rewritten. Any other tool is left as it is."""
    result: list[Json] = []
    declarations: list[Json] = []  # Gemini takes its functions as one tool
    for tool in tools:
        shape = _shape_of(tool)
        is_lone_declaration = shape == "gemini" and "name" in tool
        if shape is None or (shape == format and not is_lone_declaration):
            result.append(tool)
        elif format == "gemini":
            if not declarations:
                result.append({_DECLARATIONS[0]: declarations})
            declarations += (
                [tool] if shape == format else [_written(f, format) for f in _read(tool, shape)]
            )
        else:
            result += [_written(function, format) for function in _read(tool, shape)]
            if shape == "gemini" and not is_lone_declaration:  # one tool may also hold hosted ones
                others = {k: v for k, v in tool.items() if k not in _DECLARATIONS and v is not None}
                result += [others] if others else []
    return result


def _shape_of(tool: Json) -> FormatName | None:
    """None for a hosted tool, or anything else that is no function."""
    if isinstance(tool.get("function"), dict):
        return "openai" if "name" in tool["function"] else None
    if any(isinstance(tool.get(key), list) for key in _DECLARATIONS):
        return "gemini"
    if "name" not in tool:
        return None
    if tool.get("type") == "function":
        return "responses"
    if "input_schema" in tool:
        return "anthropic"
    is_declaration = "type" not in tool and not tool.keys().isdisjoint(
        ("parameters", *_JSON_SCHEMA)
    )
    return "gemini" if is_declaration else None


def _read(tool: Json, shape: FormatName) -> Iterator[_Function]:
    if shape != "gemini":
        inner = tool["function"] if shape == "openai" else tool
        schema = inner.get("input_schema" if shape == "anthropic" else "parameters")
        # Anthropic's strict schemas may have optional fields, which OpenAI's may not.
        strict = None if shape == "anthropic" else inner.get("strict")
        yield _Function(inner["name"], inner.get("description"), schema, strict)
        return
    for each in [tool] if "name" in tool else next(filter(None, map(tool.get, _DECLARATIONS)), []):
        if not isinstance(each, dict) or "name" not in each:
            raise InvalidArgument("Each of a tool's function declarations must have a name.")
        schema = next(filter(None, map(each.get, _JSON_SCHEMA)), None)
        schema = schema or _json_schema(each.get("parameters"))
        yield _Function(each["name"], each.get("description"), schema, None)


def _written(function: _Function, format: FormatName) -> Json:
    name, description, schema, strict = function
    tool: Json = {"name": name, **({"description": description} if description else {})}
    if format == "gemini":  # its `parameters` refuses much of JSON Schema
        return tool | ({_JSON_SCHEMA[0]: schema} if schema else {})
    schema = {
        "type": "object",
        **(schema if isinstance(schema, dict) and schema else {"properties": {}}),
    }
    if format == "anthropic":
        return {**tool, "input_schema": schema}
    if format == "responses":  # where strict is the default
        return {"type": "function", **tool, "parameters": schema, "strict": bool(strict)}
    tool |= {"parameters": schema, **({"strict": True} if strict else {})}
    return {"type": "function", "function": tool}


def _json_schema(schema: Any) -> Any:
    """A schema of Gemini's own kind, which has types in capitals and `nullable`."""
    if isinstance(schema, list):
        return [_json_schema(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    result: Json = {}
    for key, value in schema.items():
        key = str(_KEYWORDS.get(key, key))
        if key in ("properties", "$defs") and isinstance(value, dict):
            result[key] = {name: _json_schema(inner) for name, inner in value.items()}
        elif key in ("items", "anyOf", "additionalProperties"):
            result[key] = _json_schema(value)
        elif key == "type" and isinstance(value, str):
            result[key] = [value.lower(), "null"] if schema.get("nullable") else value.lower()
        elif key == "$ref" and isinstance(value, str):
            result[key] = value.replace("#/defs/", "#/$defs/")
        elif key not in _GEMINI_ONLY and value is not None:
            result[key] = value
    return result
