"""The size of a prompt, as each provider reports it."""

from sessions.messages.parts import Json

# Each provider's fields for the whole prompt. Where there are several, the first leaves out the
# tokens that were cached.
_PROMPT_FIELDS = (
    ("prompt_tokens",),
    ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
    ("promptTokenCount",),
    ("prompt_token_count",),
    ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"),  # Bedrock
    ("prompt_eval_count",),  # Ollama
)


def prompt_tokens(usage: Json) -> int | None:
    for fields in _PROMPT_FIELDS:
        if figures := [usage[name] for name in fields if type(usage.get(name)) in (int, float)]:
            return int(sum(figures))
    return None
