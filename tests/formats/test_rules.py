"""The validity check that the other tests rely on: it passes what providers took, and no more."""

import pytest

from devkit.build import assistant, calls, result, system, user
from devkit.data import FORMATS, recorded_requests
from tests.support.marks import needs_data
from tests.support.rules import violations

HI = user("Hi")
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": []}
IMAGE = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
TEXT = {"type": "text", "text": "Hi"}
UNSIGNED_CALL = {"role": "model", "parts": [{"function_call": {"name": "look_up"}}]}


def found(format, messages, extra=(), **options):
    key = {"responses": "input", "gemini": "contents"}.get(format, "messages")
    return " | ".join(violations(format, {key: messages, **dict(extra)}, **options))


def loop(format, id="a", text="Rain"):
    return [user("Hi", format), *calls(id, format=format), result(id, text, format)]


def said(role, *parts):
    return {"role": role, "content": list(parts)}


def parts(*given):
    return {"role": "user", "parts": list(given)}


@needs_data
@pytest.mark.parametrize("format", FORMATS)
def test_every_request_that_the_provider_itself_accepted_passes(format):
    for row in recorded_requests(format):
        if row["first_party"]:
            assert violations(format, {**row["request"], "model": row["model"]}, sending=True) == []


@pytest.mark.parametrize("format", FORMATS)
def test_faults_that_all_providers_refuse_are_found(format):
    opening, call, answer = loop(format)

    assert not found(format, loop(format), strict=True, sending=True)
    assert "call with no result" in found(format, [opening, call])
    assert "call with no result" in found(format, [opening, call, opening])
    assert "result with no call" in found(format, [opening, answer])
    assert "result with no call" in found(format, [opening, call, answer, answer])
    assert "unknown role" in found(format, [{**opening, "role": "narrator"}])
    assert "not UTF-8" in found(format, [user("\ud83d", format)])
    assert "malformed" in found(format, ["Hi"])
    assert "no messages" in found(format, [], sending=True)


@pytest.mark.parametrize("format", FORMATS)
def test_the_common_rules_are_stricter(format):
    opens_with_model = [assistant("Hi", format), user("Hi", format)]

    assert not found(format, opens_with_model)
    assert "open with the user" in found(format, opens_with_model, strict=True)
    assert "blank text" in found(format, [user(" ", format)], strict=True)


@pytest.mark.parametrize("format", ["openai", "responses", "anthropic"])
def test_results_out_of_call_order_are_tolerated_but_not_strictly(format):
    answers = [result(id, "Rain", format) for id in "ba"]
    messages = [HI, *calls("a", "b", format=format), *answers]

    assert not found(format, messages)
    assert "out of call order" in found(format, messages, strict=True)


@pytest.mark.parametrize("format", ["anthropic", "gemini"])
def test_ending_with_the_model_is_refused_only_when_sending(format):
    messages = [user("Hi", format), assistant("Hello", format)]

    assert not found(format, messages, strict=True)
    assert "ends with the model" in found(format, messages, sending=True)


REJECTIONS = [
    ("openai", "empty content", [said("user")]),
    ("openai", "neither content nor calls", [HI, assistant(None)]),
    ("openai", "empty tool_calls", [HI, {**assistant("Hi"), "tool_calls": []}]),
    ("openai", "over 40", loop("openai", "a" * 41)),
    ("openai", "image_url part in a tool", loop("openai", text=[IMAGE])),
    ("openai", "image_url part in a assistant", [HI, said("assistant", IMAGE)]),
    ("responses", "over 64", loop("responses", "a" * 65)),
    ("responses", "without the item that followed", [HI, REASONING, HI]),
    ("responses", "without the item that followed", [HI, REASONING, assistant("No id")]),
    ("responses", "status on a reasoning", [HI, {**REASONING, "status": "completed"}]),
    ("responses", "no encrypted_content", [HI, REASONING], {"store": False}),
    ("responses", "input_text part", [HI, said("assistant", {"type": "input_text", "text": "a"})]),
    ("anthropic", "unknown role", [{"role": "developer", "content": "Hi"}]),
    ("anthropic", "model without it", [HI, system("Hi")], {"model": "claude-sonnet-5"}),
    ("anthropic", "not between", [system("Hi"), HI]),
    ("anthropic", "blank text", [said("user", {"type": "text", "text": " \n"})]),
    ("anthropic", "empty content", [said("user")]),
    ("anthropic", "text ahead", [*loop("anthropic")[:2], HI, loop("anthropic")[2]]),
    ("anthropic", "forbidden characters", loop("anthropic", "a.b")),
    ("anthropic", "repeated call id", [HI, *calls("a", "a", format="anthropic")]),
    ("anthropic", "not an object", [HI, *calls("a", format="anthropic", arguments="x")]),
    ("anthropic", "without a signature", [HI, said("assistant", {**THINKING, "signature": ""})]),
    ("anthropic", "without its thinking", loop("anthropic"), {"thinking": {"type": "enabled"}}),
    ("anthropic", "document block", [HI, said("assistant", {"type": "document"})]),
    ("anthropic", "citations on user", [said("user", {**TEXT, "citations": [{}]})]),
    ("anthropic", "input_audio block", [said("user", {"type": "input_audio"})]),
    ("anthropic", "unknown field name", [{**HI, "name": "Ann"}]),
    ("anthropic", "more than 4", [said("user", {**TEXT, "cache_control": {"ttl": "1h"}})] * 5),
    ("gemini", "does not follow the user", loop("gemini")[1:]),
    ("gemini", "empty content", [parts()]),
    ("gemini", "no data", [parts({"thoughtSignature": "c2ln"})]),
    ("gemini", "unknown field type", [parts(TEXT)]),
    ("gemini", "without a name", [parts({"functionResponse": {"response": {}}})]),
    ("gemini", "other parts", [parts({"functionResponse": {"name": "f"}}, {"text": "Hi"})]),
    ("gemini", "no signature", [user("Hi", "gemini"), UNSIGNED_CALL], {"model": "gemini-3-pro"}),
]


@pytest.mark.parametrize("case", REJECTIONS, ids=lambda case: f"{case[0]}: {case[1]}")
def test_each_providers_own_rejections_are_found(case):
    format, expected, *request = case

    assert expected in found(format, *request)
