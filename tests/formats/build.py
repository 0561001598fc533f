"""The same few messages in each format, written by hand so that tests don't rely on conversion."""

import json


def user(text, format="openai"):
    if format == "gemini":
        return {"role": "user", "parts": [{"text": text}]}
    return {"role": "user", "content": text}


def assistant(text, format="openai"):
    if format == "gemini":
        return {"role": "model", "parts": [{"text": text}]}
    return {"role": "assistant", "content": text}


def system(text):
    return {"role": "system", "content": text}


def calls(*ids, format="openai", arguments=None):
    """One reply that calls a tool once for each id. A list, since in responses it is several."""
    arguments = {"city": "Oslo"} if arguments is None else arguments
    function = {"name": "look_up", "arguments": json.dumps(arguments)}
    if format == "openai":
        made = [{"id": id, "type": "function", "function": function} for id in ids]
        return [{"role": "assistant", "content": None, "tool_calls": made}]
    if format == "responses":
        return [{"type": "function_call", "call_id": id, **function} for id in ids]
    if format == "anthropic":
        made = [{"type": "tool_use", "id": id, "name": "look_up", "input": arguments} for id in ids]
        return [{"role": "assistant", "content": made}]
    made = [{"functionCall": {"id": id, "name": "look_up", "args": arguments}} for id in ids]
    made[0]["thoughtSignature"] = "c2lnbmVk"
    return [{"role": "model", "parts": made}]


def result(id, text, format="openai"):
    if format == "openai":
        return {"role": "tool", "tool_call_id": id, "content": text}
    if format == "responses":
        return {"type": "function_call_output", "call_id": id, "output": text}
    if format == "anthropic":
        block = {"type": "tool_result", "tool_use_id": id, "content": text}
        return {"role": "user", "content": [block]}
    response = {"id": id, "name": "look_up", "response": {"output": text}}
    return {"role": "user", "parts": [{"functionResponse": response}]}
