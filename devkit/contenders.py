"""Ways to keep a conversation within a limit, ours and LangChain's, behind one interface.

`add` takes the next message, `request` gives the blocks that are sent for a reply, and `asked`
gives the blocks and the lines of the request that a question would make, leaving no trace.
"""

import hashlib
from datetime import datetime
from typing import NamedTuple

from langchain.agents.middleware import SummarizationMiddleware
from langchain.agents.middleware.summarization import DEFAULT_SUMMARY_PROMPT
from langchain_core.language_models import SimpleChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, trim_messages

from devkit import data
from devkit.prompt_cache import blocks_of, tokens_in
from devkit.talks import turns_of
from sessions import Compression, Memory, Truncate, parse_message


class Conversation(NamedTuple):
    messages: list[tuple[dict, datetime | None]]
    format: str
    limit: int

    @classmethod
    def named(cls, key):
        """The key is `coding-LENGTH`, `airline-NUMBER` or `talk-NUMBER`."""
        kind, number = key.split("-")
        if kind == "coding":
            return cls([(m, None) for m, _ in data.coding()[: int(number)]], "anthropic", 20_000)
        if kind == "airline":
            messages = data.conversations(kind)[int(number)][1:]
            return cls([(m, None) for m in messages], "openai", 1_500)
        turns = turns_of(data.long_talks()[int(number)])
        return cls([(message, date) for _, message, date in turns], "openai", 4_000)


def line_of(message, date=None):
    day = f" ({date:%Y-%m-%d})" if date else ""
    return f"{message.name or message.role.upper()}{day}: {message.transcript}"


class Ours:
    def __init__(self, store, conversation, memory=None, **options):
        self._store, self._format, self._session = store, conversation.format, None
        self._settings = {
            "compression": Compression(max_tokens=conversation.limit, **options),
            "memory": memory,
        }
        self.summaries = []  # none that a model writes

    async def _opened(self):
        if not self._session:
            self._session = await self._store.new_session(format=self._format, **self._settings)
        return self._session

    async def add(self, message, date):
        await (await self._opened()).append(message, created_at=date)

    async def request(self, session=None):
        context = await (session or await self._opened()).prepare(format="anthropic")
        return blocks_of(context.request(cache=True)["messages"])

    async def asked(self, question):
        fork = await self._session.fork()
        await fork.append({"role": "user", "content": question})
        blocks, context, lines = await self.request(fork), await fork.context(), []
        for payload, item in zip(context.messages, context.items, strict=True):
            original = context.originals.get(item.seq)
            date = original.created_at if original and original.name else None
            lines.append(line_of(parse_message(payload, format=self._format), date))
        return blocks, lines[:-1]


class Whole:
    """No compression, and the base of LangChain's two. Messages cost what they cost us."""

    def __init__(self, store, conversation):
        self._format, self._limit = conversation.format, conversation.limit
        self._messages, self._blocks, self._lines = [], {}, {}
        self.summaries = []  # the input and output tokens of each

    async def add(self, payload, date):
        message = parse_message(payload, format=self._format)
        content = payload["content"] if self._format == "anthropic" else message.transcript
        role = "assistant" if message.role == "assistant" else "user"
        if not content:
            return
        # A summariser reads only the text, so that is where it is told the speaker and the day.
        text = line_of(message, date) if message.name else message.text
        blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
        if role == "assistant":
            calls = [b for b in blocks if b["type"] == "tool_use"]
            calls = [{"name": b["name"], "args": b["input"], "id": b["id"]} for b in calls]
            self._note(AIMessage(text, tool_calls=calls), role, blocks, line_of(message, date))
            return
        for block in blocks:
            part = parse_message({"role": role, "content": [block]}, format="anthropic")
            if block["type"] == "tool_result":
                result = ToolMessage(part.transcript, tool_call_id=block["tool_use_id"])
                self._note(result, role, [block], line_of(part))
            else:
                self._note(HumanMessage(text), role, [block], line_of(message, date))

    def _note(self, message, role, content, line, at=None):
        message.id = str(len(self._blocks))
        self._blocks[message.id] = blocks_of([{"role": role, "content": content}])
        self._lines[message.id] = line
        self._messages.insert(len(self._messages) if at is None else at, message)

    def _count(self, messages):
        return sum(tokens_in(self._blocks[each.id]) for each in messages)

    def _shortened(self):
        return self._messages

    def _marked(self, messages):
        """With a cache marker at the end of this request, and at that of the one before."""
        blocks, end_before = [], 0
        for message in messages:
            end_before = len(blocks) if message.type == "ai" else end_before
            blocks += self._blocks[message.id]
        ends = (end_before, len(blocks))
        return [block._replace(is_marked=at in ends) for at, block in enumerate(blocks, 1)]

    async def request(self):
        return self._marked(self._shortened())

    async def asked(self, question):
        before = list(self._messages)
        await self.add({"role": "user", "content": question}, None)
        shown, self._messages = self._messages if self.summaries else self._shortened(), before
        return self._marked(shown), [self._lines[each.id] for each in shown[:-1]]


class Trimmed(Whole):
    """`trim_messages` whenever the limit is passed, down to `ratio` of it."""

    def __init__(self, store, conversation, ratio=1):
        super().__init__(store, conversation)
        self._target = int(ratio * self._limit)

    def _shortened(self):
        if self._count(self._messages) > self._limit:
            self._messages = self._trimmed(self._target) or self._trimmed(self._limit)
        return self._messages

    def _trimmed(self, tokens):
        # Providers refuse a result without its call.
        options = {"strategy": "last", "start_on": ("human", "ai"), "token_counter": self._count}
        return trim_messages(self._messages, max_tokens=tokens, **options)


class SummaryWanted(BaseException):
    """Not an Exception, or the middleware would retry."""


class FileModel(SimpleChatModel):
    """Its reply to a prompt is a file, which a real model has to write."""

    folder: object
    calls: list
    _llm_type = "file"

    def _call(self, messages, *_, **__):
        prompt = messages[0].text
        reply = self.folder / f"summary-{hashlib.sha256(prompt.encode()).hexdigest()[:8]}.txt"
        if not reply.exists():
            (asking := reply.with_suffix(".prompt")).write_text(prompt)
            raise SummaryWanted(f"Write a model's reply to {asking} in {reply}")
        texts = [{"role": "user", "content": each} for each in (prompt, reply.read_text())]
        self.calls.append([block.tokens for block in blocks_of(texts)])
        return texts[1]["content"]


class Summarised(Whole):
    """`SummarizationMiddleware`, set to come down to at most half of the limit, as we do."""

    def __init__(self, store, conversation, folder):
        super().__init__(store, conversation)
        model = FileModel(folder=folder, calls=[])
        self.summaries = model.calls
        # Unbounded, a summary outgrows a small limit, and every turn then pays for another.
        length = f"Use at most {self._limit // 4:,} words.\n\n<messages>\n"
        self._middleware = SummarizationMiddleware(
            model,
            trigger=("tokens", self._limit),
            keep=("tokens", self._limit // 8),
            token_counter=self._count,
            summary_prompt=DEFAULT_SUMMARY_PROMPT.replace("<messages>\n", length),
            trim_tokens_to_summarize=None,  # by default it reads only the last 4,000
        )

    def _shortened(self):
        if update := self._middleware.before_model({"messages": self._messages}, None):
            _, summary, *self._messages = update["messages"]
            self._note(summary, "user", summary.text, f"USER: {summary.text}", at=0)
        return self._messages


def contender(name, store, conversation, folder):
    return {
        "sessions": lambda: Ours(store, conversation),
        "memory_off": lambda: Ours(store, conversation, Memory(enabled=False)),
        "truncate": lambda: Ours(store, conversation, strategy=Truncate()),
        "whole": lambda: Whole(store, conversation),
        "trim": lambda: Trimmed(store, conversation),
        "trim_to_half": lambda: Trimmed(store, conversation, ratio=0.5),
        "middleware": lambda: Summarised(store, conversation, folder),
    }[name]()
