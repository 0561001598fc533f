"""Conversation memory for LLM applications: an append-only SQL log, compressed beside itself."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sessions.actions.erasure.reporting import Erasure
    from sessions.actions.listing import Stats
    from sessions.actions.live.drafting import Draft
    from sessions.actions.live.following import Delta
    from sessions.actions.measuring import Metrics
    from sessions.actions.timeline import Link, Moment
    from sessions.actions.transfer import Archive
    from sessions.actions.usage import Usage
    from sessions.compression.compile_budget import Compiled, compile_budget
    from sessions.compression.keyfacts import KeyFacts
    from sessions.compression.models import AnthropicCompressor, OpenAICompressor
    from sessions.compression.settings import Compression
    from sessions.compression.strategies import (
        ClipToolResults,
        Hierarchical,
        Hybrid,
        Importance,
        Progressive,
        Summary,
        Topics,
        Truncate,
    )
    from sessions.compression.summarizer import Compressor
    from sessions.compression.window import Plan, Step, Strategy, Target, Window
    from sessions.context.render import Item
    from sessions.context.result import Context, PendingCall, Tokens
    from sessions.encryption.settings import Encryption
    from sessions.errors import (
        Busy,
        CompressionError,
        Conflict,
        ContextTooLarge,
        EmbedderError,
        EncryptionError,
        EventNotFound,
        InvalidArgument,
        InvalidMessage,
        LimitExceeded,
        SchemaError,
        SessionExists,
        SessionHasForks,
        SessionNotFound,
        SessionsError,
        StorageError,
        TokenizerUnavailable,
    )
    from sessions.importing.conversation import Conversation
    from sessions.importing.history import History
    from sessions.importing.storing import Imported
    from sessions.log.events import (
        Checkpoint,
        Event,
        Label,
        MessageEvent,
        Pin,
        Recall,
        Refusal,
        Rewind,
        StateChange,
    )
    from sessions.messages.formats.gateways import is_signed_thinking
    from sessions.messages.message import Alternative, Message
    from sessions.messages.parsing import detect_format, parse_message
    from sessions.messages.parts import FormatName, Json
    from sessions.models import Model
    from sessions.models.refusals import is_too_long
    from sessions.recall import Hit, recall_tools
    from sessions.recall.embedders import Embedder, LocalEmbedder, OpenAIEmbedder
    from sessions.recall.settings import Memory
    from sessions.session import Session
    from sessions.storage.catalog import SessionInfo
    from sessions.storage.citus.distributing import Distribution
    from sessions.store import Store
    from sessions.tokens import Counter, Estimate, Tiktoken

__all__ = [
    "Alternative",
    "AnthropicCompressor",
    "Archive",
    "Busy",
    "Checkpoint",
    "ClipToolResults",
    "Compiled",
    "Compression",
    "CompressionError",
    "Compressor",
    "Conflict",
    "Context",
    "ContextTooLarge",
    "Conversation",
    "Counter",
    "Delta",
    "Distribution",
    "Draft",
    "Embedder",
    "EmbedderError",
    "Encryption",
    "EncryptionError",
    "Erasure",
    "Estimate",
    "Event",
    "EventNotFound",
    "FormatName",
    "Hierarchical",
    "History",
    "Hit",
    "Hybrid",
    "Importance",
    "Imported",
    "InvalidArgument",
    "InvalidMessage",
    "Item",
    "Json",
    "KeyFacts",
    "Label",
    "LimitExceeded",
    "Link",
    "LocalEmbedder",
    "Memory",
    "Message",
    "MessageEvent",
    "Metrics",
    "Model",
    "Moment",
    "OpenAICompressor",
    "OpenAIEmbedder",
    "PendingCall",
    "Pin",
    "Plan",
    "Progressive",
    "Recall",
    "Refusal",
    "Rewind",
    "SchemaError",
    "Session",
    "SessionExists",
    "SessionHasForks",
    "SessionInfo",
    "SessionNotFound",
    "SessionsError",
    "StateChange",
    "Stats",
    "Step",
    "StorageError",
    "Store",
    "Strategy",
    "Summary",
    "Target",
    "Tiktoken",
    "TokenizerUnavailable",
    "Tokens",
    "Topics",
    "Truncate",
    "Usage",
    "Window",
    "compile_budget",
    "detect_format",
    "is_signed_thinking",
    "is_too_long",
    "parse_message",
    "recall_tools",
]

# Names load on first use, so that the command's help needs none of the library.
_HOMES = {
    "actions.erasure.reporting": ("Erasure",),
    "actions.live.following": ("Delta",),
    "actions.live.drafting": ("Draft",),
    "actions.listing": ("Stats",),
    "actions.usage": ("Usage",),
    "actions.measuring": ("Metrics",),
    "actions.timeline": ("Link", "Moment"),
    "actions.transfer": ("Archive",),
    "compression.compile_budget": ("Compiled", "compile_budget"),
    "compression.keyfacts": ("KeyFacts",),
    "compression.models": ("AnthropicCompressor", "OpenAICompressor"),
    "compression.settings": ("Compression",),
    "compression.strategies": (
        "ClipToolResults",
        "Hierarchical",
        "Hybrid",
        "Importance",
        "Progressive",
        "Summary",
        "Topics",
        "Truncate",
    ),
    "compression.summarizer": ("Compressor",),
    "compression.window": ("Plan", "Step", "Strategy", "Target", "Window"),
    "context.render": ("Item",),
    "context.result": ("Context", "PendingCall", "Tokens"),
    "encryption.settings": ("Encryption",),
    "errors": (
        "Busy",
        "CompressionError",
        "Conflict",
        "ContextTooLarge",
        "EmbedderError",
        "EncryptionError",
        "EventNotFound",
        "InvalidArgument",
        "InvalidMessage",
        "LimitExceeded",
        "SchemaError",
        "SessionExists",
        "SessionHasForks",
        "SessionNotFound",
        "SessionsError",
        "StorageError",
        "TokenizerUnavailable",
    ),
    "importing.conversation": ("Conversation",),
    "importing.history": ("History",),
    "importing.storing": ("Imported",),
    "log.events": (
        "Pin",
        "Checkpoint",
        "Event",
        "Label",
        "MessageEvent",
        "Recall",
        "Refusal",
        "Rewind",
        "StateChange",
    ),
    "messages.formats.gateways": ("is_signed_thinking",),
    "messages.message": (
        "Alternative",
        "Message",
    ),
    "messages.parsing": ("detect_format", "parse_message"),
    "messages.parts": ("FormatName", "Json"),
    "models": ("Model",),
    "models.refusals": ("is_too_long",),
    "recall": ("Hit", "recall_tools"),
    "recall.embedders": ("Embedder", "LocalEmbedder", "OpenAIEmbedder"),
    "recall.settings": ("Memory",),
    "session": ("Session",),
    "storage.catalog": ("SessionInfo",),
    "storage.citus.distributing": ("Distribution",),
    "store": ("Store",),
    "tokens": ("Counter", "Estimate", "Tiktoken"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                value = globals()[name] = getattr(import_module(f"sessions.{module}"), name)
                return value
        raise AttributeError(f"module 'sessions' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
