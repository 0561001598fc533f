"""`make data`, against a local server with small files in the makers' shapes."""

import io
import json
import tarfile
import threading
from functools import partial
from hashlib import sha256
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from devkit import data
from devkit.build import assistant, text, user
from devkit.download import conversations, recordings
from devkit.download.fetching import SOURCES, fetch_all, json_lines

TALKS = [{"messages": [{"message": "你好"}, {"message": "早", "attrs": []}]}]
CONVERTED = json_lines([{"messages": [user("你好"), assistant("早")]}])
CHINESE = SOURCES[1]._replace(checksums={"chinese.jsonl": sha256(CONVERTED).hexdigest()})


@pytest.fixture
def upstream(tmp_path):
    """The path of the file that the server offers, which doesn't exist yet."""
    path = tmp_path / "served" / CHINESE.repository / CHINESE.path
    path.parent.mkdir(parents=True)
    return path


@pytest.fixture
def fetch(tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        yield partial(fetch_all, tmp_path / "data", [CHINESE], address)
        server.shutdown()


def test_a_file_is_fetched_and_converted_once(fetch, upstream, tmp_path):
    upstream.write_text(json.dumps(TALKS))
    fetch()
    upstream.unlink()
    fetch()

    assert {p.name: p.read_bytes() for p in (tmp_path / "data").iterdir()} == {
        "chinese.jsonl": CONVERTED
    }


@pytest.mark.parametrize(
    ("served", "cause"),
    [(None, "404"), ("<html>Sign in</html>", "JSONDecodeError"), ("[]", "another chinese.jsonl")],
)
def test_a_missing_or_different_file_is_refused_and_nothing_is_saved(
    fetch, upstream, tmp_path, served, cause
):
    if served:
        upstream.write_text(served)

    with pytest.raises(SystemExit, match=f"{CHINESE.repository}.*{cause}"):
        fetch()

    assert not (tmp_path / "data").exists()


def test_every_file_that_is_read_has_a_source():
    assert sorted(name for source in SOURCES for name in source.checksums) == sorted(data.FILES)


def test_the_results_of_parallel_calls_become_one_message():
    calls = [{"type": "toolCall", "id": id, "name": "read", "arguments": {}} for id in "ab"]
    usage = {"input": 3, "cacheRead": 90, "cacheWrite": 0, "output": 7}
    result = {"role": "toolResult", "content": [text("Done.")], "isError": False}
    messages = [{"role": "assistant", "content": calls, "usage": usage}]
    messages += [{**result, "toolCallId": id} for id in "ab"]
    entries = [{"type": "session"}, *({"type": "message", "message": each} for each in messages)]

    reply, results = conversations.coding(io.BytesIO(json_lines(entries)))

    assert [block["type"] for block in reply["message"]["content"]] == ["tool_use", "tool_use"]
    assert reply["usage"]["cache_read_input_tokens"] == 90
    assert [block["tool_use_id"] for block in results["message"]["content"]] == ["a", "b"]


def test_a_selected_recording_becomes_a_row_with_its_streamed_usage_and_no_token():
    tool = {"type": "mcp", "authorization": "not-a-real-token"}
    sent = {"model": "small", "input": "Hi", "tools": [tool]}
    stream = 'data: {"type": "start"}\n\ndata: {"response": {"usage": {"input_tokens": 12}}}\n\n'
    exchange = {
        "request": {"uri": "https://example.org/v1/responses", "parsed_body": sent},
        "response": {"body": {"string": stream}},
    }
    content, archive = yaml.dump({"interactions": [{}, exchange]}).encode(), io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as files:
        member = tarfile.TarInfo("repository/tests/one.yaml")
        member.size = len(content)
        files.addfile(member, io.BytesIO(content))
    archive.seek(0)

    rows = recordings.requests(archive, [(recordings.path_digest("tests/one.yaml"), 1)])

    assert rows["responses"] == [
        {
            "model": "small",
            "first_party": False,
            "flags": ["builtin_tools"],
            "prompt_tokens": 12,
            "request": {**sent, "tools": [{**tool, "authorization": "REDACTED"}]},
            "response": None,
        }
    ]


def test_the_data_is_sought_in_the_named_folder_then_the_checkout_then_beside_it(
    tmp_path, monkeypatch
):
    def fill(folder):
        (folder / "requests").mkdir(parents=True)
        for name in data.FILES:
            (folder / name).touch()
        return folder

    monkeypatch.delenv("SESSIONS_DATA", raising=False)
    checkout = tmp_path / "checkout"
    assert data.public_folder(checkout) == checkout / ".data"
    assert fill(tmp_path / "shared" / "data") == data.public_folder(checkout)
    assert fill(checkout / ".data") == data.public_folder(checkout)
    monkeypatch.setenv("SESSIONS_DATA", str(tmp_path / "named"))
    assert data.public_folder(checkout) == tmp_path / "named"
