"""Converts the makers' files of conversations. Each function returns the rows of one file."""

import json
from itertools import cycle

USAGE_FIELDS = {
    "input_tokens": "input",
    "cache_read_input_tokens": "cacheRead",
    "cache_creation_input_tokens": "cacheWrite",
    "output_tokens": "output",
}


def airline(file):
    """Every run of tau-bench's first 25 tasks."""
    return [{"messages": run["traj"]} for run in json.load(file) if run["task_id"] < 25]


def chinese(file):
    """KdConv's two speakers take turns, and the first becomes the user."""
    rows = []
    for talk in json.load(file):
        turns = zip(cycle(["user", "assistant"]), talk["messages"])
        rows.append({"messages": [{"role": role, "content": t["message"]} for role, t in turns]})
    return rows


def coding(file):
    """A session of the pi coding agent in the anthropic format, with its home folder renamed."""
    lines = file.read().replace(b"/Users/badlogic", b"/home/dev").splitlines()
    messages = [entry["message"] for entry in map(json.loads, lines) if entry["type"] == "message"]
    rows, previous_role = [], None
    for message in messages:
        role, blocks = message["role"], [anthropic_block(each) for each in message["content"]]
        if role == "toolResult":
            if previous_role != role:  # the results of parallel calls share one message
                rows.append({"message": {"role": "user", "content": []}})
            result = {"type": "tool_result", "tool_use_id": message["toolCallId"]}
            result |= {"content": blocks, "is_error": message["isError"]}
            rows[-1]["message"]["content"].append(result)
        else:
            rows.append({"message": {"role": role, "content": blocks}})
        if role == "assistant":
            usage = {ours: message["usage"][theirs] for ours, theirs in USAGE_FIELDS.items()}
            if any(usage.values()):
                rows[-1]["usage"] = usage
        previous_role = role
    return rows


def anthropic_block(block):
    if block["type"] == "toolCall":
        call = {"id": block["id"], "name": block["name"], "input": block["arguments"]}
        return {"type": "tool_use", **call}
    if block["type"] == "thinking":
        signature = block["thinkingSignature"]
        return {"type": "thinking", "thinking": block["thinking"], "signature": signature}
    return block
