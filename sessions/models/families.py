"""What the table of models lacks: rules by provider and by family, each with its source.

"Template" is the family's own chat template. The tests render those that the `trl` package ships.
"""

from typing import Any, NamedTuple

from sessions.models.rules import Rules

MB = 10**6

# platform.openai.com/docs/guides/images-vision. It has allowed 500 images, and now 1,500.
_OPENAI: dict[str, Any] = {
    "max_request_bytes": 50 * MB,
    "max_image_bytes": 20 * MB,
    "max_images": 500,
    "max_image_patches": 30_000,
}
# The API's refusals, as in anthropics/claude-code#29551 and #34025, and earendil-works/pi#401.
_ANTHROPIC: dict[str, Any] = {
    "max_request_bytes": 32 * MB,
    "max_image_bytes": 5 * 2**20,
    "max_images": 100,
    "max_image_side": 8_000,
    "large_image_side": 2_000,
    "max_images_if_large": 20,
    "max_pages": 100,
    "audio": False,
    "video": False,
}
# firebase.google.com/docs/ai-logic/input-file-requirements, and Vertex AI's "Image understanding".
# Some routes and models take more: these are the lowest figures for a chat model.
_GEMINI: dict[str, Any] = {
    "max_request_bytes": 20 * MB,
    "max_image_bytes": 20 * MB,
    "max_images": 900,
    "max_pages": 1_000,
}
# For a request that names no model, and the start for one that does.
BY_FORMAT = {
    "openai": Rules(**_OPENAI, max_calls=128),  # the refusal in openai/openai-dotnet#317
    "responses": Rules(**_OPENAI, video=False),
    "anthropic": Rules(**_ANTHROPIC, system="directives"),
    "gemini": Rules(**_GEMINI, system="leading"),
}

# OpenAI keeps 128,000 tokens of these models' windows for the reply, and some entries of the tables
# give the whole window. Each has a pattern, the least such window, and the input limit for it.
INPUT_LIMITS = (
    (r"\bgpt-5(\.[1-3])?(?![.\d])", 272_000, 272_000),
    (r"\bgpt-[5-9]", 922_000, 922_000),
    (r"\bgpt-[5-9]", 272_000, 272_000),
)


class Family(NamedTuple):
    pattern: str  # searched for in the lower-case name
    rules: dict[str, Any]
    format: str | None = None  # the only one in which they hold


# Claude 3, and 4 in its several spellings.
_CLAUDE_3_4 = r"claude-(3|4|(haiku|sonnet|opus)-4)"
_OLD_MISTRAL = r"mistral-(7b|nemo|tiny)|mixtral|(stral|xtral).*-2[34]\d\d"
_TEXT_TURNS = {"alternates": True, "system": "one", "tools": False, "extra_fields": False}

# Every family that matches applies, in this order.
FAMILIES = (
    # Many hosts' entries in the table leave out that a model sees images.
    Family(
        r"[-.\d]vl\b|vision|llava|pixtral|llama-?4|gemma-?(4|3[-:n](?!1b|270m))", {"images": True}
    ),
    Family(r"\bgpt-(4o|4\.1|[5-9])(?!.*(audio|realtime))", {"images": True, "documents": True}),
    # Other makers' templates drop a speaker's name, and many drop a developer's message.
    Family(r"^(?!.*\b(gpt-[3-9]|chatgpt|o[1-9]\b))", {"names": False, "developer_role": False}),
    # Chat Completions has no field for reasoning, and only reasoning models take its items.
    Family(r"\b(gpt-[3-9]|o[1-9]\b)", {"reasoning": "refused"}, "openai"),
    Family(r"\b(chat)?gpt-[34]", {"reasoning": "refused"}),
    Family(r"\bo1-(mini|preview)", {"system": "none"}),
    # "Expected an ID that begins with 'msg'", as in Wei-Shaw/sub2api#3981.
    Family(r"\b(gpt-[3-9]|o[1-9]\b)", {"own_item_ids": True}, "responses"),
    # Through a gateway too, the provider's limits hold.
    Family(r"claude", {**_ANTHROPIC, "images": True, "documents": True, "reasoning": "bound"}),
    # Which models bind their thinking, and which take a later system message: the profiles of
    # Pydantic AI 2.85, which were tried against the API. Manual thinking needs its blocks back.
    Family(rf"{_CLAUDE_3_4}|claude-(fable|opus|sonnet)-5(?![-.]\d\b)", {"reasoning": "kept"}),
    Family(r"claude", {"system": "after_user"}, "anthropic"),
    Family(rf"{_CLAUDE_3_4}(?![-.]8\b)|sonnet-5(?![-.]\d\b)", {"system": "leading"}, "anthropic"),
    # Anthropic's "PDF support", for the models with a window of a million. Bedrock takes 100.
    Family(r"^(?!.*(bedrock|anthropic\.)).*claude-[a-z]+-(4[-.][6-9]\b|[5-9])", {"max_pages": 600}),
    # Anthropic's guide to counting tokens: the tokenizer of Opus 4.7 and later gives 30% more.
    Family(r"claude-(opus-4[-.][7-9]\b|[a-z]+-[5-9])", {"token_ratio": 1.3}),
    Family(
        r"gemini", {**_GEMINI, **dict.fromkeys(("images", "audio", "video", "documents"), True)}
    ),
    # Gemini 3 brought media in function responses.
    Family(r"gemini-[12]\b", {"media_in_results": False}),
    # It also brought "missing a thought_signature", as in Gitlawb/openclaude#76.
    Family(r"gemini-([3-9]|(pro|flash|flash-lite)-latest)", {"signed_calls": True}, "openai"),
    # The validators of mistral-common, and the templates. La Plateforme takes eight images.
    Family(
        r"(mi|mini|magi|dev|code)stral|[mp]ixtral|voxtral",
        {
            "alternates": True,
            "system": "one",
            "short_call_ids": True,
            "extra_fields": False,
            "max_images": 8,
        },
    ),
    Family(_OLD_MISTRAL, {"text_beside_calls": False}),
    Family(r"mistral-7b-instruct-v0[.p][12]|mixtral-8x7b", {"tools": False}),
    # Templates. Gemini's API takes no system instruction for Gemma 3 either.
    Family(r"gemma(?!-?4\b)|llama-?2\b|\baya-|c4ai-command-r", _TEXT_TURNS),
    Family(r"gemma(?!-?[34]n?\b)", {"system": "none", "images": False, "documents": False}),
    Family(r"gemma(?!-?4\b)", {"system": "none"}, "gemini"),
    Family(r"qwen-?3([.p_-][5-9]\b|-vl)|gpt-oss|minicpm|deepseek-r1", {"system": "one"}),
    # In thinking mode these refuse a reply with calls that has no `reasoning_content`.
    Family(
        r"deepseek-(reasoner|flash|v[4-9])|kimi-k(2-th|2\.|[3-9])",
        {"reasoning": "required"},
        "openai",
    ),
    # These hosts refuse a field that they don't know. Groq takes five images.
    Family(r"^(groq|cerebras)[:/]", {"extra_fields": False}, "openai"),
    Family(r"^groq[:/]", {"max_images": 5}),
)
