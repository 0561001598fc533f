"""Conversation memory for LLM applications: an append-only SQL log, compressed beside itself."""

from importlib import import_module
from typing import TYPE_CHECKING

# "X as X" tells a type checker that X is exported.
if TYPE_CHECKING:
    from sessions.actions.erasure.reporting import Erasure as Erasure
    from sessions.actions.listing import Stats as Stats
    from sessions.actions.live.drafting import Draft as Draft
    from sessions.actions.live.following import Delta as Delta
    from sessions.actions.measuring import Metrics as Metrics
    from sessions.actions.timeline import Link as Link
    from sessions.actions.timeline import Moment as Moment
    from sessions.actions.transfer import Archive as Archive
    from sessions.actions.usage import Usage as Usage
    from sessions.compression.compile_budget import Compiled as Compiled
    from sessions.compression.compile_budget import compile_budget as compile_budget
    from sessions.compression.keyfacts import KeyFacts as KeyFacts
    from sessions.compression.models import AnthropicCompressor as AnthropicCompressor
    from sessions.compression.models import OpenAICompressor as OpenAICompressor
    from sessions.compression.settings import Compression as Compression
    from sessions.compression.strategies import ClipToolResults as ClipToolResults
    from sessions.compression.strategies import Hierarchical as Hierarchical
    from sessions.compression.strategies import Hybrid as Hybrid
    from sessions.compression.strategies import Importance as Importance
    from sessions.compression.strategies import Progressive as Progressive
    from sessions.compression.strategies import Summary as Summary
    from sessions.compression.strategies import Topics as Topics
    from sessions.compression.strategies import Truncate as Truncate
    from sessions.compression.summarizer import Compressor as Compressor
    from sessions.compression.window import Plan as Plan
    from sessions.compression.window import Step as Step
    from sessions.compression.window import Strategy as Strategy
    from sessions.compression.window import Target as Target
    from sessions.compression.window import Window as Window
    from sessions.context.render import Item as Item
    from sessions.context.result import Context as Context
    from sessions.context.result import PendingCall as PendingCall
    from sessions.context.result import Tokens as Tokens
    from sessions.encryption.settings import Encryption as Encryption
    from sessions.errors import Busy as Busy
    from sessions.errors import CompressionError as CompressionError
    from sessions.errors import Conflict as Conflict
    from sessions.errors import ContextTooLarge as ContextTooLarge
    from sessions.errors import EmbedderError as EmbedderError
    from sessions.errors import EncryptionError as EncryptionError
    from sessions.errors import EventNotFound as EventNotFound
    from sessions.errors import InvalidArgument as InvalidArgument
    from sessions.errors import InvalidMessage as InvalidMessage
    from sessions.errors import LimitExceeded as LimitExceeded
    from sessions.errors import SchemaError as SchemaError
    from sessions.errors import SessionExists as SessionExists
    from sessions.errors import SessionHasForks as SessionHasForks
    from sessions.errors import SessionNotFound as SessionNotFound
    from sessions.errors import SessionsError as SessionsError
    from sessions.errors import StorageError as StorageError
    from sessions.errors import TokenizerUnavailable as TokenizerUnavailable
    from sessions.importing.conversation import Conversation as Conversation
    from sessions.importing.history import History as History
    from sessions.importing.storing import Imported as Imported
    from sessions.log.events import Checkpoint as Checkpoint
    from sessions.log.events import Event as Event
    from sessions.log.events import Label as Label
    from sessions.log.events import MessageEvent as MessageEvent
    from sessions.log.events import Pin as Pin
    from sessions.log.events import Recall as Recall
    from sessions.log.events import Refusal as Refusal
    from sessions.log.events import Rewind as Rewind
    from sessions.log.events import StateChange as StateChange
    from sessions.messages.formats.gateways import is_signed_thinking as is_signed_thinking
    from sessions.messages.message import Alternative as Alternative
    from sessions.messages.message import Message as Message
    from sessions.messages.parsing import detect_format as detect_format
    from sessions.messages.parsing import parse_message as parse_message
    from sessions.messages.parts import FormatName as FormatName
    from sessions.messages.parts import Json as Json
    from sessions.models import Model as Model
    from sessions.models.refusals import is_too_long as is_too_long
    from sessions.recall import Hit as Hit
    from sessions.recall import recall_tools as recall_tools
    from sessions.recall.embedders import Embedder as Embedder
    from sessions.recall.embedders import LocalEmbedder as LocalEmbedder
    from sessions.recall.embedders import OpenAIEmbedder as OpenAIEmbedder
    from sessions.recall.settings import Memory as Memory
    from sessions.session import Session as Session
    from sessions.storage.catalog import SessionInfo as SessionInfo
    from sessions.storage.citus.distributing import Distribution as Distribution
    from sessions.store import Store as Store
    from sessions.tokens import Counter as Counter
    from sessions.tokens import Estimate as Estimate
    from sessions.tokens import Tiktoken as Tiktoken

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
    "messages.message": ("Alternative", "Message"),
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
    __all__ = sorted(name for names in _HOMES.values() for name in names)

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                value = globals()[name] = getattr(import_module(f"sessions.{module}"), name)
                return value
        raise AttributeError(f"module 'sessions' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
