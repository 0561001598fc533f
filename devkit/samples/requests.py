"""Requests in each format, shaped like the recorded ones. No provider has seen or billed them."""

import json

from devkit import build
from devkit.samples import airline


def rewritten(message, format, call_id):
    """An openai message as a list of messages in the format."""
    if message["role"] == "tool":
        return [build.result(call_id, message["content"], format)]
    if message.get("tool_calls"):
        arguments = json.loads(message["tool_calls"][0]["function"]["arguments"])
        calls = build.calls(call_id, format=format, arguments=arguments)
        if format == "anthropic":
            return [build.thinking("The records will tell me.", *calls[0]["content"])]
        return calls
    make = build.user if message["role"] == "user" else build.assistant
    return [make(message["content"], format)]


def row(format, seed):
    """The start of a support chat, up to one of the points where the model is asked to reply."""
    prompt, *chat = airline.conversation(seed)
    ends = [at for at, message in enumerate(chat) if message["role"] == "assistant"]
    messages = []
    for at, message in enumerate(chat[: ends[seed % 9]]):
        messages += rewritten(message, format, f"call_{at // 2 + at % 2}")
    policy = prompt["content"]
    request = {
        "openai": {"messages": [prompt, *messages]},
        "responses": {"instructions": policy, "input": messages},
        "anthropic": {"system": policy, "messages": messages},
        "gemini": {"systemInstruction": {"parts": [{"text": policy}]}, "contents": messages},
    }[format]
    unrecorded = {"first_party": False, "flags": [], "prompt_tokens": None, "response": None}
    return {"model": "sample", "request": request, **unrecorded}
