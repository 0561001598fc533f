"""Hypothesis strategies for histories of well-formed messages in any order, sensible or not."""

from hypothesis import strategies as st

from devkit import build
from devkit.data import FORMATS

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg=="
DATA_URL = f"data:image/png;base64,{PNG}"
IMAGES = {
    "openai": {"type": "image_url", "image_url": {"url": DATA_URL}},
    "responses": {"type": "input_image", "image_url": DATA_URL, "detail": "auto"},
    "anthropic": {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": PNG},
    },
    "gemini": {"inlineData": {"mimeType": "image/png", "data": PNG}},
}

# One for each set of rules, each in a format that serves it.
MODELS = [
    *(
        ("openai", name)
        for name in ("gpt-5", "o3-mini", "deepseek-reasoner", "mistral-large-latest")
    ),
    *(
        ("openai", name)
        for name in ("gemma-3-27b-it", "gemma-2-27b-it", "anthropic/claude-opus-5.5")
    ),
    *(("responses", name) for name in ("gpt-5", "gpt-4o")),
    *(("anthropic", name) for name in ("claude-sonnet-4-5", "claude-opus-4-8", "claude-opus-5-5")),
    *(("gemini", name) for name in ("gemini-2.5-flash", "gemini-3-flash-preview")),
]

texts = st.sampled_from(["Hi", "A longer remark. " * 9, "旅行", "a\x00b", "\ud83d", "", " \n"])
ids = st.sampled_from(["a", "b", "a", "b", "c", "call_3n0", "x.y:z", "long" * 20, ""])


def said(role, format, parts):
    if format == "gemini":
        return {"role": "model" if role == "assistant" else role, "parts": parts}
    return {"role": role, "content": parts}


def _openai(words, id):
    custom = {"id": id, "type": "custom", "custom": {"name": "run", "input": words}}
    broken = {"id": id, "type": "function", "function": {"name": "", "arguments": "{"}}
    return [
        {"role": "developer", "content": words},
        {"role": "assistant", "content": None, "refusal": words},
        {"role": "assistant", "content": words, "tool_calls": []},
        {"role": "assistant", "content": words, "reasoning_content": "Hm."},
        {"role": "assistant", "content": words, "tool_calls": [custom, broken]},
        {"role": "assistant", "content": [], "function_call": {"name": "look_up"}},
        {"role": "function", "name": "look_up", "content": words},
        {"role": "tool", "tool_call_id": id, "content": [build.text(words), IMAGES["openai"]]},
        {"role": "tool", "tool_call_id": id, "content": None},
        {"role": "user", "name": "Ada", "content": [build.text(words)]},
        {"role": "user", "name": "Ada L", "content": words},
        {"role": "assistant", "content": words, "thinking_blocks": [{"signature": "c2ln"}]},
    ]


def _responses(words, id):
    return [
        build.reasoning(id),
        build.output(id, words),
        {**build.calls(id, format="responses")[0], "id": "fc_1"},
        {"type": "custom_tool_call", "call_id": id, "name": "run", "input": words},
        {"type": "shell_call", "call_id": id, "action": {"commands": ["ls"]}},
        {"type": "function_call_output", "call_id": id, "output": [IMAGES["responses"]]},
        {"type": "web_search_call", "id": "ws_1", "action": {"query": words}},
        {"type": "compaction", "id": "cmp_1", "encrypted_content": "c2VhbGVk"},
        {"type": "not_invented_yet", "id": "new_1"},
        {"type": "program", "id": "prog_1", "call_id": "p", "code": words, "fingerprint": "f"},
        {**build.calls(id, format="responses")[0], "caller": {"type": "program", "caller_id": "p"}},
        {"type": "program_output", "id": "out_1", "call_id": "p", "result": words},
        {**build.calls(id, format="responses")[0], "async": True},
        {"type": "image_generation_call", "id": "ig_1", "result": PNG},
        {"type": "configuration_update", "reasoning": {"effort": "low"}},
    ]


def _anthropic(words, id):
    call = build.calls(id, format="anthropic")[0]["content"][0]
    result = build.result(id, words, "anthropic")["content"][0]
    marked = {**build.text(words), "cache_control": {"type": "ephemeral"}}
    search = {"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {}}
    found = {"type": "web_search_tool_result", "tool_use_id": "srv_1", "content": []}
    return [
        build.thinking("Hm. " * 20),
        build.thinking("Hm. " * 20, build.text(words)),
        build.thinking("Hm. " * 20, call),
        said("assistant", "anthropic", [search, found, build.text(words)]),
        said("assistant", "anthropic", [{"type": "compaction", "content": "So far, so good."}]),
        said("user", "anthropic", [build.text(words), result]),
        said("user", "anthropic", [{**result, "content": [IMAGES["anthropic"]]}, result]),
        said("user", "anthropic", [marked, marked, marked]),
        said("system", "anthropic", [{"type": "tool_addition", "name": "look_up"}]),
        said("assistant", "anthropic", [search, call]),
        said("assistant", "anthropic", [found, build.text(words)]),
        said("user", "anthropic", [{**result, "status": "running"}]),
        said("user", "anthropic", [{**result, "is_error": True, "content": [IMAGES["anthropic"]]}]),
        {"role": "system", "output_config": {"effort": "low"}},
        {"role": "system", "content": words, "clear_at": "next_user_message"},
    ]


def _gemini(words, id):
    unnamed = {"function_response": {"name": "look_up", "response": {"sky": words}}}
    return [
        {"role": "model"},
        said("assistant", "gemini", [{"text": words, "thought": True}]),
        said("assistant", "gemini", [{"text": words, "thought_signature": b"\xff"}]),
        said("assistant", "gemini", [{"text": words}, {"function_call": {"name": "look_up"}}]),
        said("assistant", "gemini", [{"executableCode": {"code": "1", "language": "PYTHON"}}]),
        said("user", "gemini", [{"text": words}, unnamed]),
        {"parts": [unnamed]},
        {"parts": [{"text": words}]},
    ]


_ODD = {"openai": _openai, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini}


def _messages(format, words, id, other_id):
    """Runs of messages. The ordinary ones come first, so that failures shrink towards them."""
    calls = build.calls(id, other_id, format=format)
    return [
        [build.user(words, format)],
        [build.user("Go on.", format)],
        [build.assistant(words, format)],
        build.calls(id, format=format),
        calls,
        [build.result(id, words, format)],
        [*calls, build.result(other_id, words, format), build.result(id, "Rain", format)],
        [build.system(words)],
        [said("user", format, [IMAGES[format]])],
        [said("user", format, [])],
        *([message] for message in _ODD[format](words, id)),
    ]


def _run(format):
    def pick(words, id, other_id, choice):
        runs = _messages(format, words, id, other_id)
        return [(format, message) for message in runs[choice % len(runs)]]

    return st.builds(pick, texts, ids, ids, st.integers(0, 24))


def _history(runs):
    return st.lists(runs, min_size=1, max_size=12).map(lambda drawn: [m for r in drawn for m in r])


# Lists of (format, message).
one_format = st.one_of([_history(_run(format)) for format in FORMATS])
any_formats = one_format | _history(st.one_of([_run(format) for format in FORMATS]))
