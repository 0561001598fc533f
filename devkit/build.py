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


def turns(count, format="openai", words=8):
    """Small talk, in which every message names its turn."""
    return [
        message
        for n in range(count)
        for message in (
            user(f"question-{n}. " + "word " * words, format),
            assistant(f"answer-{n}. " + "word " * words, format),
        )
    ]


def thinking(text, *blocks):
    """An anthropic reply that opens with signed thinking."""
    thought = {"type": "thinking", "thinking": text, "signature": f"signed-{len(text)}"}
    return {"role": "assistant", "content": [thought, *blocks]}


def text(words):
    return {"type": "text", "text": words}


def reasoning(id):
    return {"type": "reasoning", "id": f"rs_{id}", "summary": [], "encrypted_content": "c2VhbGVk"}


def output(id, words):
    """An assistant message as the Responses API returns it."""
    content = [{"type": "output_text", "text": words, "annotations": []}]
    return {"type": "message", "id": f"msg_{id}", "role": "assistant", "content": content}


def tool(name, result, /, **arguments):
    """A call and its result, in the openai format."""
    function = {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)}
    call = {"id": "call", "type": "function", "function": function}
    text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call", "content": text},
    ]
