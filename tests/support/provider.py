"""A model provider on loopback, for the real SDKs to talk to. Only the model is scripted.

    with Provider("Hello.", Reply(calls=[("weather", {"city": "Oslo"})]), RATE_LIMIT) as provider:
        client = provider.openai()          # or .anthropic(), .gemini(): async, and no retries
        await client.chat.completions.create(model="any", messages=[...])
        provider.requests[0].body           # also .format and .violations

Each valid request takes the script's next entry, and `then=` answers all later ones. An entry is a
string, a `Reply`, a `Failure`, or a function from the `Request` to one of those. A request that
breaks the provider's rules gets a 400 and takes no entry, and so does one over `context_window`.
Chat Completions and Anthropic also stream. For a client of your own, use `provider.url` (with
`/v1` added for openai); for a child process, `provider.environment`.
"""

import json
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import wire
from tests.support.rules import violations

ROUTES = {
    "/chat/completions": "openai",
    "/responses": "responses",
    "/messages": "anthropic",
    ":generateContent": "gemini",
}


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: Sequence[tuple[str, dict]] = ()  # (name, arguments)
    reasoning: str = ""  # sent signed, in the formats that have it
    stop: str = "end"  # or "length" or "refusal"; sent in each provider's own words
    prompt_tokens: int | None = None  # by default, a quarter of the request's bytes
    delay: float = 0  # seconds before the answer
    chunk_delay: float = 0  # seconds between the pieces of a stream


@dataclass(frozen=True)
class Failure:
    status: int
    message: str = "The scripted request failed."
    code: str | None = None
    headers: dict = field(default_factory=dict)
    delay: float = 0


OVERFLOW = Failure(400, code="context_length_exceeded")  # in each provider's own words
RATE_LIMIT = Failure(429, "Rate limit reached.", "rate_limit_exceeded", {"retry-after": "0"})


@dataclass(frozen=True)
class Request:
    format: str
    body: dict
    violations: list[str]
    tokens: int  # a quarter of its bytes
    headers: dict = field(default_factory=dict)


class Provider:
    def __init__(self, *script, then="OK.", context_window=None):
        self.script, self.then, self.context_window = deque(script), then, context_window
        self.requests = []
        self._lock, self._closing = threading.Lock(), threading.Event()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def environment(self):
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "test",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "test",
        }

    def openai(self, max_retries=0):
        from openai import AsyncOpenAI

        return AsyncOpenAI(base_url=f"{self.url}/v1", api_key="test", max_retries=max_retries)

    def anthropic(self, max_retries=0):
        from anthropic import AsyncAnthropic

        return AsyncAnthropic(base_url=self.url, api_key="test", max_retries=max_retries)

    def gemini(self):
        from google.genai import Client

        return Client(vertexai=False, api_key="test", http_options={"base_url": self.url}).aio

    def _answer(self, request):
        """The request's number, which makes its ids unique, and its scripted answer."""
        with self._lock:
            self.requests.append(request)
            number = len(self.requests)
            if request.violations:
                return number, Failure(400, "; ".join(request.violations))
            if self.context_window and request.tokens > self.context_window:
                return number, OVERFLOW
            entry = self.script.popleft() if self.script else self.then
        entry = entry(request) if callable(entry) else entry
        return number, Reply(entry) if isinstance(entry, str) else entry


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        provider, path = self.server.provider, self.path.partition("?")[0]
        format = next((name for end, name in ROUTES.items() if path.endswith(end)), None)
        if format is None:
            self.send_error(404)
            return
        raw = self.rfile.read(int(self.headers["content-length"]))
        body = json.loads(raw)
        # Gemini names its model in the path.
        found = violations(format, {"model": path, **body}, sending=True)
        request = Request(format, body, found, len(raw) // 4, dict(self.headers))
        number, answer = provider._answer(request)
        if not provider._closing.wait(answer.delay):
            with suppress(ConnectionError):  # the client may have given up waiting
                self._respond(request, number, answer)

    def _respond(self, request, number, answer):
        if isinstance(answer, Failure):
            self._send_json(answer.status, wire.error(request.format, answer), answer.headers)
            return
        body = wire.reply(request, answer, number)
        if not request.body.get("stream"):
            self._send_json(200, body, {})
            return
        self._start(200, {"content-type": "text/event-stream"})
        for event in wire.stream(request, body):
            self.wfile.write(event.encode())
            self.server.provider._closing.wait(answer.chunk_delay)

    def _send_json(self, status, body, headers):
        data = json.dumps(body).encode()
        self._start(
            status, {"content-type": "application/json", "content-length": len(data), **headers}
        )
        self.wfile.write(data)

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass
