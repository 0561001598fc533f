"""What one request used, from any provider's or framework's usage."""

from typing import Any

from sessions.messages.parts import Json

Counts = dict[str, int]  # under the names that genai-prices has for them

# For each count, the ways in which it is reported. The first that has any of its fields is taken,
# and its fields are added up.
_FIELDS = {
    "input_tokens": (
        "prompt_tokens",
        "input_tokens cache_read_input_tokens cache_creation_input_tokens",
        "promptTokenCount toolUsePromptTokenCount",
        "prompt_token_count tool_use_prompt_token_count",
        "inputTokens cacheReadInputTokens cacheWriteInputTokens",  # Bedrock
        "prompt_eval_count",  # Ollama
        "total_input_tokens",  # Gemini's Interactions
        "billed_units.input_tokens",  # Cohere
    ),
    "output_tokens": (
        "completion_tokens",
        "output_tokens",
        "candidatesTokenCount thoughtsTokenCount",
        "candidates_token_count thoughts_token_count",
        "outputTokens",
        "eval_count",
        "total_output_tokens total_thought_tokens",
        "billed_units.output_tokens",
    ),
    "cache_read_tokens": (
        "prompt_tokens_details.cached_tokens",
        "input_tokens_details.cached_tokens",
        "cache_read_input_tokens",
        "cachedContentTokenCount",
        "cached_content_token_count",
        "cacheReadInputTokens",
        "prompt_cache_hit_tokens",  # DeepSeek
        "input_token_details.cache_read",  # LangChain
        "cache_read_tokens",  # Pydantic AI
        "total_cached_tokens",
        "cached_tokens",
    ),
    "cache_write_tokens": (
        "cache_creation_input_tokens",
        "prompt_tokens_details.cache_write_tokens",
        "input_tokens_details.cache_write_tokens",
        "cacheWriteInputTokens",
        "input_token_details.cache_creation",
        "cache_write_tokens",
    ),
    "cache_write_1h_tokens": ("cache_creation.ephemeral_1h_input_tokens",),
    "input_audio_tokens": ("prompt_tokens_details.audio_tokens", "input_token_details.audio"),
    "output_audio_tokens": ("completion_tokens_details.audio_tokens", "output_token_details.audio"),
    "web_searches": ("server_tool_use.web_search_requests",),
}
_HOSTED_INPUT = ("toolUsePromptTokenCount", "tool_use_prompt_token_count")
_PATHS = {
    name: [[field.partition(".")[::2] for field in way.split()] for way in ways]
    for name, ways in _FIELDS.items()
}


def counts_of(usage: Json) -> Counts:
    """Those that are not zero. The input includes what was cached, and the output any reasoning."""
    counts = {name: count for name in _PATHS if (count := _count(usage, name))}
    if "prompt_tokens" in usage:  # xAI and Gemini leave reasoning out of the completion
        rest = _number(usage, "total_tokens") - counts.get("input_tokens", 0)
        if rest > counts.get("output_tokens", 0):
            counts["output_tokens"] = rest
    return counts


def prompt_tokens(usage: Json) -> int:
    """The size of the request itself, without what Gemini's hosted tools read. 0 if not given."""
    hosted = sum([_number(usage, name) for name in _HOSTED_INPUT if name in usage])
    return max(0, _count(usage, "input_tokens") - hosted)


def check_count_name(name: str) -> str:
    if name not in _FIELDS:
        raise ValueError("it is not the name of a count")
    return name


def _count(usage: Json, name: str) -> int:
    for way in _PATHS[name]:
        if total := sum([_number(usage, *path) for path in way if path[0] in usage]):
            return total
    return 0


def _number(usage: Json, name: str, inner: str = "") -> int:
    value: Any = usage.get(name)
    if inner:
        value = value.get(inner) if isinstance(value, dict) else None
    is_count = type(value) in (int, float) and 0 < value < 2**53
    return int(value) if is_count else 0
