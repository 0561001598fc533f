"""One reader for each kind of file, by the name that `format` takes."""

from sessions.importing.readers import (
    adk,
    chatgpt,
    claude,
    claude_code,
    codex,
    full_export,
    langchain,
    librechat,
    messages,
    open_webui,
    opentelemetry,
    pi,
    pydantic_ai,
    sharegpt,
    table,
    vercel,
)
from sessions.importing.source import Reader

READERS: dict[str, Reader] = {
    "chatgpt": chatgpt,
    "claude": claude,
    "open-webui": open_webui,
    "librechat": librechat,
    "sharegpt": sharegpt,
    "claude-code": claude_code,
    "codex": codex,
    "pi": pi,
    "langchain": langchain,
    "pydantic-ai": pydantic_ai,
    "adk": adk,
    "vercel": vercel,
    "opentelemetry": opentelemetry,
    "csv": table,
    "sessions": full_export,
    "messages": messages,
}
