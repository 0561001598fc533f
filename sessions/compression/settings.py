"""When and how a session is compressed."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self, get_args

from sessions.compression.keyfacts import KeyFacts
from sessions.compression.strategies.hybrid import Hybrid, check_strategy
from sessions.compression.summarizer import Compressor, function_of
from sessions.compression.window import Strategy
from sessions.errors import InvalidArgument
from sessions.limits import check_count, check_flag, check_seconds
from sessions.log.events import Checkpoint
from sessions.messages.message import Message
from sessions.models import Model, as_model, input_limit

DEFAULT_THRESHOLD = 50
SHARE_OF_WINDOW = 0.8  # the rest is for the system prompt, the tools and the reply

NamedRule = Literal["first_user_message", "user_messages", "tool_results"]
Rule = NamedRule | Callable[[Message], object]
RULES = get_args(NamedRule)


@dataclass(frozen=True, kw_only=True)
class Compression:
    """`threshold` limits the window's messages and `max_tokens` its tokens.

    With neither, the threshold is 50. Past a limit, the window is brought down to
    `ratio` times that limit.

    If the window is smaller than the limit, the target is `ratio` times its present size. Steps
    that are always kept may exceed the target. The next run then waits until (1 - `ratio`) times
    the limit more has gathered. Steps that are shorter than any summary are dropped without one
    once the window is past its limit. A `recall()` that the model has yet to see outlives an
    automatic run, and doesn't count towards the limit.

    With `background`, a Store runs at most one task for each session, and runs it again if enough
    gathered meanwhile. `close()` gives it five seconds and then cancels it, which loses nothing.
    Through `using()`, compression stays in the foreground.
    """

    enabled: bool = True
    threshold: int | None = None
    max_tokens: int | None = None
    ratio: float = 0.5
    strategy: Strategy = field(default_factory=Hybrid)
    compressor: Compressor = field(default_factory=KeyFacts)
    keep_recent: int = 0
    preserve: Sequence[Rule] = ()
    timeout: float = 120
    background: bool = False
    on_compress: Callable[[Checkpoint], object] | None = None

    def __post_init__(self) -> None:
        check_flag("enabled", self.enabled)
        check_flag("background", self.background)
        for name in ("threshold", "max_tokens"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least=1)
        if not isinstance(self.ratio, int | float) or not 0 < self.ratio < 1:
            raise InvalidArgument(
                f"ratio must be between 0 and 1, not {self.ratio!r}: it is the share of the limit "
                "that is left after compressing."
            )
        check_strategy(self.strategy)
        function_of(self.compressor)
        check_count("keep_recent", self.keep_recent)
        check_seconds("timeout", self.timeout)
        if not (self.on_compress is None or callable(self.on_compress)):
            raise InvalidArgument("on_compress must be a function that takes a Checkpoint.")
        given: Any = self.preserve
        rules = tuple(given) if isinstance(given, list | tuple | set | frozenset) else (given,)
        for rule in rules:
            if inspect.iscoroutinefunction(rule) or not (callable(rule) or rule in RULES):
                raise InvalidArgument(
                    f"preserve takes {', '.join(RULES)} or a sync predicate, not {rule!r}."
                )
        object.__setattr__(self, "preserve", rules)

    @classmethod
    def for_model(
        cls, name: str | Model, context_window: int | None = None, **options: Any
    ) -> Self:
        """With `max_tokens` at 80% of the model's input limit, which is looked up offline."""
        if context_window is None and (context_window := input_limit(as_model(name))) is None:
            raise InvalidArgument(
                f"The input limit of {as_model(name).name!r} is not known. Pass context_window=."
            )
        tokens = int(SHARE_OF_WINDOW * check_count("context_window", context_window, least=2))
        return cls(**{"max_tokens": tokens, **options})

    @property
    def message_limit(self) -> int | None:
        """The threshold in force."""
        if self.threshold is None and self.max_tokens is None:
            return DEFAULT_THRESHOLD
        return self.threshold


def check_compression(given: object) -> Compression | None:
    if given is None or isinstance(given, Compression):
        return given
    raise InvalidArgument(f"compression must be a Compression, not {type(given).__name__}.")
