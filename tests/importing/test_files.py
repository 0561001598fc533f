import json
import tracemalloc
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from devkit import data
from sessions import History, InvalidMessage, LimitExceeded
from tests.importing.exports import CLAUDE_CODE, NOON, chatgpt, node
from tests.support.marks import needs_data

CHAT = chatgpt("a", a=node("root", "user", "Half an emoji: \ud83d, and 10**30."))


def zipped(path, **members):
    with ZipFile(path / "export.zip", "w", ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path / "export.zip"


def test_a_zip_is_read_in_all_its_parts_and_the_rest_is_counted(tmp_path):
    parts = {f"x/conversations-00{n}.json": json.dumps([{**CHAT, "id": str(n)}]) for n in (0, 1)}
    history = History(zipped(tmp_path, **parts, **{"user.json": "{}"}))
    assert [(each.id, "\ud83d," in each.messages[0].text) for each in history] == [
        ("0", True),
        ("1", True),
    ]
    assert history.passed_over == {"other files in the zip": 1}


def test_a_zip_is_held_to_the_limit_once_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr("sessions.importing.files.MAX_FILE_BYTES", 2**20)
    with pytest.raises(LimitExceeded, match="once unpacked"):
        History(zipped(tmp_path, **{"conversations.json": " " * 2**21}))


def test_a_zip_that_was_cut_short_is_refused(tmp_path):
    path = zipped(tmp_path, **{"conversations.json": json.dumps([CHAT])})
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InvalidMessage, match="damaged"):
        History(path)


def test_a_large_export_is_read_in_bounded_memory_with_progress(saved):
    path = saved([chatgpt("a", str(n), a=node("root", "user", "w" * 30_000)) for n in range(1_500)])
    seen = []
    tracemalloc.start()
    history = History(path, progress=lambda done, total: seen.append(done / total))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert history.conversations == 1_500 and peak < path.stat().st_size / 5
    assert seen == sorted(seen) and seen[0] < 0.1 and seen[-1] == 1


def test_values_are_the_same_wherever_the_window_ends(saved, monkeypatch):
    path = saved(json.dumps([CHAT, {**CHAT, "weight": -1.5e-7, "shared": False}], indent=1))
    for size in range(1, 60):
        monkeypatch.setattr("sessions.importing.json_records._BLOCK", size)
        assert ["\ud83d," in each.messages[0].text for each in History(path)] == [True, True]


@pytest.mark.parametrize(
    ("values", "format", "words"),
    [
        ([{"name": "Ann", "age": 3}], None, "not from a program that can be imported"),
        ([{"parts": [{"text": "Hi"}], "author": "model"}], "gemini", "no role"),
        ([{**CHAT, "chat_messages": []}], None, "could be a ChatGPT export .* or a Claude export"),
        (CLAUDE_CODE, "anthropic", "looks like a Claude Code transcript"),
        ([{"role": "user", "content": "Hi"}], "chatgpt", "doesn't look like that"),
        ([*CLAUDE_CODE, CHAT], None, "line 14: This belongs to a ChatGPT export"),
        ([{"mapping": {"a": {"message": {"id": "a"}}}}], None, "ChatGPT .* has no 'author'"),
        ([chatgpt("a", a=node("b", "user", "A"), b=node("a", "user", "B"))], None, "ancestors"),
    ],
)
def test_a_file_is_refused_rather_than_misread(saved, values, format, words):
    with pytest.raises(InvalidMessage, match=words):
        History(saved(*values), format=format)


def test_an_applications_keys_and_dates_are_taken_out_of_its_messages(saved):
    [chat] = History(saved([{"role": "user", "content": "Hi", "id": 7, "timestamp": NOON}]))
    [message] = chat.messages
    assert (message.payload, message.metadata) == ({"role": "user", "content": "Hi"}, {"id": 7})
    assert message.created_at.timestamp() == NOON


if (data.DATA / "imports").is_dir():  # `make data` doesn't fetch these

    @needs_data
    @pytest.mark.parametrize(
        "path", sorted((data.DATA / "imports").iterdir()), ids=lambda p: p.name
    )
    async def test_each_real_file_is_recognised_and_gives_valid_requests(imported, path):
        source = path.stem.removesuffix("-subagents").removesuffix("-ai")
        session = await imported(path.read_text(encoding="utf-8"), source=source)
        assert {"user", "assistant"} <= {each.role for each in await session.history()}
