"""How each provider writes a reply, a stream and an error. `provider.py` serves these."""

import base64
import json
import re

OVERFLOW = {
    "openai": "This model's maximum context length is less than your messages resulted in.",
    "responses": "Your input exceeds the context window of this model.",
    "anthropic": "prompt is too long: more tokens than the maximum",
    "gemini": "The input token count exceeds the maximum number of tokens allowed.",
}


def error(format, failure):
    overflow = failure.code == "context_length_exceeded"
    message = OVERFLOW[format] if overflow else failure.message
    kind = {400: "invalid_request_error", 429: "rate_limit_error"}.get(failure.status, "api_error")
    if format == "anthropic":
        return {"type": "error", "error": {"type": kind, "message": message}}
    if format == "gemini":
        status = {400: "INVALID_ARGUMENT", 429: "RESOURCE_EXHAUSTED"}.get(failure.status, "UNKNOWN")
        return {"error": {"code": failure.status, "message": message, "status": status}}
    return {"error": {"message": message, "type": kind, "param": None, "code": failure.code}}


def reply(request, scripted, number):
    write = {"openai": _openai, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini}
    prompt = request.tokens if scripted.prompt_tokens is None else scripted.prompt_tokens
    body = write[request.format](scripted, number, prompt, len(scripted.text) // 4 + 1)
    return {**body, "model": request.body["model"]} if "model" in request.body else body


def _signature(number):
    return base64.b64encode(b"\xff\xfe signature %d" % number).decode()


def _openai(reply, number, prompt, output):
    refused = reply.stop == "refusal"
    message = {
        "role": "assistant",
        "content": None if refused else reply.text or None,
        "refusal": (reply.text or "I can't help with that.") if refused else None,
        "annotations": [],
    }
    for at, (name, arguments) in enumerate(reply.calls):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": f"call_{number}_{at}", "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(call)
    finish = "length" if reply.stop == "length" else "tool_calls" if reply.calls else "stop"
    usage = {"prompt_tokens": prompt, "completion_tokens": output, "total_tokens": prompt + output}
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": 0,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": usage,
    }


def _responses(reply, number, prompt, output):
    items, done = [], {"status": "completed"}
    if reply.reasoning:
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        sealed = {"summary": summary, "encrypted_content": _signature(number)}
        items.append({"type": "reasoning", "id": f"rs_{number}", **sealed})
    if reply.text or reply.stop == "refusal":
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        if reply.stop == "refusal":
            part = {"type": "refusal", "refusal": reply.text or "I can't help with that."}
        message = {"id": f"msg_{number}", "role": "assistant", "content": [part]}
        items.append({"type": "message", **message, **done})
    for at, (name, arguments) in enumerate(reply.calls):
        ids = {"id": f"fc_{number}_{at}", "call_id": f"call_{number}_{at}"}
        call = {"name": name, "arguments": json.dumps(arguments)}
        items.append({"type": "function_call", **ids, **call, **done})
    if reply.stop == "length":
        done = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    usage = {"input_tokens": prompt, "output_tokens": output, "total_tokens": prompt + output}
    return {"id": f"resp_{number}", "object": "response", "output": items, "usage": usage, **done}


def _anthropic(reply, number, prompt, output):
    blocks = []
    if reply.reasoning:
        signature = _signature(number)
        blocks.append({"type": "thinking", "thinking": reply.reasoning, "signature": signature})
    if reply.text:
        blocks.append({"type": "text", "text": reply.text})
    for at, (name, arguments) in enumerate(reply.calls):
        call = {"id": f"toolu_{number}_{at}", "name": name, "input": arguments}
        blocks.append({"type": "tool_use", **call})
    normal = "tool_use" if reply.calls else "end_turn"
    return {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "content": blocks,
        "stop_reason": {"end": normal, "length": "max_tokens"}.get(reply.stop, reply.stop),
        "stop_sequence": None,
        "usage": {"input_tokens": prompt, "output_tokens": output},
    }


def _gemini(reply, number, prompt, output):
    parts = [{"text": reply.reasoning, "thought": True}] if reply.reasoning else []
    parts += [{"text": reply.text}] if reply.text else []
    for at, (name, arguments) in enumerate(reply.calls):
        signed = {} if at else {"thoughtSignature": _signature(number)}
        parts.append({"functionCall": {"name": name, "args": arguments}, **signed})
    finish = {"end": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}[reply.stop]
    content = {"role": "model", "parts": parts} if parts else {"role": "model"}
    return {
        "candidates": [{"content": content, "finishReason": finish, "index": 0}],
        "usageMetadata": {
            "promptTokenCount": prompt,
            "candidatesTokenCount": output,
            "totalTokenCount": prompt + output,
        },
    }


def stream(request, body):
    """A whole reply as server-sent events, a word at a time."""
    if request.format == "anthropic":
        return [f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in _anthropic_events(body)]
    chunks = _openai_chunks(body, (request.body.get("stream_options") or {}).get("include_usage"))
    return [*(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks), "data: [DONE]\n\n"]


def _words(text):
    return re.findall(r"\S+\s*|\s+", text or "")


def _openai_chunks(body, with_usage):
    [choice] = body["choices"]
    message, head = choice["message"], {**body, "object": "chat.completion.chunk", "usage": None}
    deltas = [{"role": "assistant"}]
    deltas += [{key: word} for key in ("content", "refusal") for word in _words(message[key])]
    for at, call in enumerate(message.get("tool_calls", [])):
        opening = {**call, "function": {**call["function"], "arguments": ""}}
        rest = [{"function": {"arguments": w}} for w in _words(call["function"]["arguments"])]
        deltas += [{"tool_calls": [{"index": at, **piece}]} for piece in [opening, *rest]]
    for delta in [*deltas, {}]:
        finish = None if delta else choice["finish_reason"]
        yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
    if with_usage:
        yield {**head, "choices": [], "usage": body["usage"]}


def _anthropic_events(body):
    yield {"type": "message_start", "message": {**body, "content": [], "stop_reason": None}}
    for index, block in enumerate(body["content"]):
        if block["type"] == "tool_use":
            opening, pieces = {**block, "input": {}}, _words(json.dumps(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        else:
            keys = [key for key in block if key != "type"]
            opening = block | dict.fromkeys(keys, "")
            deltas = [{"type": f"{k}_delta", k: word} for k in keys for word in _words(block[k])]
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": body["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": body["usage"]}
    yield {"type": "message_stop"}
