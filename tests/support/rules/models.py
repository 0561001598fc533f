"""What particular models refuse, beyond the rules of their format."""

import json
import re
from itertools import pairwise

from tests.support.rules.limits import images_in

BLIND = re.compile(r"o3-mini|gpt-3\.5|deepseek-reasoner|gemma-2")


def rejections(format, request):
    model = request.get("model", "")
    if BLIND.search(model) and next(
        images_in(request.get("messages") or request.get("input")), None
    ):
        yield "image for a model without vision"
    if format == "responses" and model.startswith("gpt-4"):
        yield from ("reasoning for a model without it" for i in request["input"] if "summary" in i)
    if format == "gemini" and "gemini-2" in model:
        for turn in request["contents"]:
            results = [part.get("functionResponse", {}) for part in turn["parts"]]
            yield from ("media in a function response" for each in results if each.get("parts"))
    if format == "openai":
        yield from _chat(model, request["messages"])


def _chat(model, messages):
    roles = [message["role"] for message in messages]
    calls = [call for message in messages for call in message.get("tool_calls") or []]
    if "gemma" in model:
        spoken = roles[1:] if roles[:1] == ["system"] and "gemma-3" in model else roles
        if spoken != [("user", "assistant")[at % 2] for at in range(len(spoken))]:
            yield "roles don't alternate"
    if "mistral" in model:
        if "system" in roles[1:] or "developer" in roles:
            yield "system message after the first"
        if {("tool", "user"), ("user", "user"), ("assistant", "assistant")} & set(pairwise(roles)):
            yield "roles don't alternate"
        if not all(re.fullmatch("[A-Za-z0-9]{9}", call["id"]) for call in calls):
            yield "call id is not nine letters or digits"
        if len(list(images_in(messages))) > 8:
            yield "more than eight images"
    if model == "deepseek-reasoner":
        calling = [message for message in messages if message.get("tool_calls")]
        yield from ("calls without reasoning" for m in calling if "reasoning_content" not in m)
    if model.startswith("gpt-") and "thinking_blocks" in json.dumps(list(map(list, messages))):
        yield "another server's reasoning"
