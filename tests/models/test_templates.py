"""Requests for open models, against their real chat templates and Mistral's own validator."""

import json
import re
from importlib.metadata import distribution
from pathlib import Path

import pytest
from jinja2.sandbox import ImmutableSandboxedEnvironment
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.protocol.instruct.validator import ValidationMode, get_validator
from mistral_common.tokens.tokenizers.base import TokenizerVersion

from devkit.build import assistant, calls, result, system, turns, user
from devkit.pictures import picture, screenshot
from sessions import recall_tools

TEMPLATES = {
    "gemma-2-9b-it": "gemma",
    "google/gemma-3-27b-it": "gemma3",
    "gemma3:4b": "gemma3",
    "gemma-4-31b-it": "gemma4",
    "mistralai/Mistral-7B-Instruct-v0.2": "mistral",
    "mistralai/Mistral-7B-Instruct-v0.3": "mistral_7b_v0_3",
    "open-mistral-nemo": "mistral_nemo",
    "mistral-medium-3-5": "mistral_medium_3_5",
    "mistral-large-4": "mistral_large_4",
    "CohereLabs/aya-expanse-8b": "cohere",
    "Qwen/Qwen3.5-9B": "qwen3_5_think",
    "qwen3.6-27b": "qwen3_6",
    "openai/gpt-oss-20b": "gptoss",
    "zai-org/GLM-4.7": "glm4_7",
    "deepseek-v4-flash": "deepseekv4_1_flash",
}
WORDS = [
    "Summary",
    "RESULT-1",
    "RESULT-2",
    *(f"RULE-{n}" for n in "123"),
    *(f"SAID-{n}" for n in "12345"),
]


@pytest.fixture
async def awkward(holding):
    """Everything that makes one side speak twice, or puts a system message out of place."""
    session = await holding(
        [system("RULE-1"), {"role": "developer", "content": "RULE-2"}, *turns(40)]
    )
    await session.compress()
    [cut_off] = calls("call_with_a_long_id", "b")
    cut_off["tool_calls"][1]["function"]["arguments"] = '{"city": "Os'
    await session.append(
        {**user("SAID-1"), "name": "Ada"},
        user("SAID-2"),
        {**assistant("SAID-3"), "annotations": [], "refusal": None, "reasoning_content": "Hm."},
        cut_off,
        result("call_with_a_long_id", "RESULT-1"),
        system("RULE-3"),
        result("nobody", "RESULT-2"),
    )
    await session.append(
        {"role": "model", "parts": [{"functionCall": {"name": "look_up"}}]}, format="gemini"
    )
    await session.append(user("SAID-4"), assistant("Well."), user("SAID-5"))
    return session


def rendered(template, messages):
    """As vLLM does: it parses each call's arguments, and gives the template an empty content."""

    def refuse(reason):
        raise ValueError(reason)

    for message in messages:
        message["content"] = message.get("content") or ""
        for call in message.get("tool_calls", ()):
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    environment = ImmutableSandboxedEnvironment(extensions=["jinja2.ext.loopcontrols"])
    environment.globals.update(raise_exception=refuse, strftime_now=lambda _: "")
    environment.filters["tojson"] = lambda value, **_: json.dumps(value)
    source = Path(distribution("trl").locate_file(f"trl/chat_templates/{template}.jinja"))
    return environment.from_string(source.read_text(encoding="utf-8")).render(
        messages=messages, bos_token="", eos_token="", add_generation_prompt=True
    )


@pytest.mark.parametrize(("model", "template"), TEMPLATES.items())
async def test_a_models_own_template_renders_all_of_the_request(awkward, model, template):
    context = await awkward.context(model=model, budget=4_000)

    prompt = rendered(template, context.messages)

    assert [word for word in WORDS if word not in prompt] == []
    assert context.messages[-1]["content"] == "SAID-5" and "Ada: SAID-1" in prompt
    for budget in range(80, context.tokens.total, 90):
        rendered(template, (await awkward.context(model=model, budget=budget)).messages)


async def test_without_the_model_that_template_refuses_it(awkward):
    with pytest.raises(ValueError, match="alternate"):
        rendered("gemma3", (await awkward.context()).messages)


@pytest.mark.parametrize(
    ("model", "version"),
    [("open-mistral-nemo", "v3"), ("mistral-large-2411", "v7"), ("mistral-small-latest", "v13")],
)
async def test_mistrals_validator_accepts_the_request(awkward, model, version):
    await awkward.append({**calls("c")[0], "content": "Looking."}, screenshot("c", picture(8, 8)))
    validator = get_validator(TokenizerVersion(version), ValidationMode.serving)

    for budget in (800, 1_000, 1_400, 9_000):
        context = await awkward.context(model=model, budget=budget, tools=recall_tools("anthropic"))
        validator.validate_request(
            ChatCompletionRequest.from_openai(model=model, **context.request())
        )


async def test_ids_of_our_own_suit_mistral_even_when_no_model_is_named(awkward):
    [call] = (await awkward.context()).messages[-5]["tool_calls"]

    assert re.fullmatch("[A-Za-z0-9]{9}", call["id"])
