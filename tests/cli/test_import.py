import json
from pathlib import Path

import pytest

from devkit import data
from tests.cli.histories import user
from tests.importing.exports import CLAUDE_CODE

CHAT = [user("Wie geht's, Zoë? 你好"), {"role": "assistant", "content": "Gut.\u2028Danke."}]
SYSTEM = {"role": "system", "content": "Be brief."}
LINES = "".join(f"{json.dumps(each, ensure_ascii=False)}\n" for each in CHAT)
BLOCK = {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm", "signature": "s"}]}
ITEM = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
TURN = {"role": "user", "parts": [{"text": "Hi"}]}


def imported(cli, content, *options):
    Path("chat.jsonl").write_bytes(content if isinstance(content, bytes) else content.encode())
    return cli("import", "chat.jsonl", "--json", *options)


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        LINES.rstrip(),
        "\ufeff" + LINES.replace("\n", "\r\n"),
        "\n \n" + LINES.replace("\n", "\n\n"),
        LINES.encode("utf-16"),
        json.dumps(CHAT),
        json.dumps(CHAT, indent=2),
        "\n".join(json.dumps(each, indent=2) for each in CHAT),
        json.dumps({"model": "gpt-5", "messages": CHAT}, indent=1),
        json.dumps({"custom_id": "1", "body": {"messages": CHAT}}),
        "\n".join(json.dumps({"message": each}) for each in CHAT),
    ],
    ids=lambda content: repr(content[:24]),
)
def test_a_conversation_is_read_however_it_was_saved(cli, content):
    assert [info["id"] for info in imported(cli, content).json] == ["chat"]
    assert cli("export", "chat").lines == CHAT


@pytest.mark.parametrize(
    ("saved", "format", "messages"),
    [
        ([CHAT[0], BLOCK], "anthropic", [CHAT[0], BLOCK]),
        ([CHAT[0], ITEM], "responses", [CHAT[0], ITEM]),
        ([TURN], "gemini", [TURN]),
        ({"model": "claude-x", "messages": CHAT}, "anthropic", CHAT),
        ({"system": "Be brief.", "messages": CHAT}, "anthropic", [SYSTEM, *CHAT]),
        ({"instructions": "Be brief.", "input": "Hi"}, "responses", [SYSTEM, user("Hi")]),
        (
            {"contents": [TURN], "config": {"system_instruction": "Be brief."}},
            "gemini",
            [SYSTEM, TURN],
        ),
    ],
)
def test_the_format_and_the_system_prompt_are_found(cli, saved, format, messages):
    assert imported(cli, json.dumps(saved)).json[0]["format"] == format
    assert cli("export", "chat").lines == messages


def test_what_stands_beside_a_message_is_kept(cli):
    beside = {"usage": {"prompt_tokens": 9}, "metadata": {"a": 1}, "pinned": True}
    imported(cli, json.dumps({"message": CHAT[1], "timestamp": 1_700_000_000_000, **beside}))
    shown = cli("show", "chat", "--json")
    assert shown.json[0].items() >= {**beside, "created_at": "2023-11-14T22:13:20+00:00"}.items()

    assert cli("import", "-", "--id", "again", typed=shown.out).status == 0
    assert cli("show", "again", "--json").json == shown.json


def test_many_conversations_become_numbered_sessions_all_or_none(cli, target):
    content = f"{json.dumps({'messages': CHAT})}\n" * 3
    imported(cli, LINES, "--id", "a-3", "--db", target)

    assert imported(cli, content, "--id", "a", "--db", target).refused("'a-3' already exists")
    assert len(cli("list", "--json", "--db", target).json) == 1
    stored = imported(cli, content, "--user", "ann", "--db", target).json
    assert [(i["id"], i["user_id"]) for i in stored] == [(f"chat-{n}", "ann") for n in (1, 2, 3)]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", ["is empty"]),
        ("[]", ["line 1", "no messages"]),
        (f"```json\n{LINES}```", ["line 1", "Markdown fences"]),
        (LINES + '{"role": "user", "content": "a",}', ["line 3", "comma"]),
        ("hello", ["line 1", "not valid JSON"]),
        ('{"role": "user", "content": "a"\n' + LINES, ["line 1", "not valid JSON"]),
        (LINES + '\n{"role": "user", "content": "cut",\n' + LINES, ["line 4", "not valid JSON"]),
        (LINES + '{"role": "user", "content": "cu', ["line 3", "not valid JSON"]),
        (json.dumps(CHAT, indent=1).replace('"assistant"', "assistant"), ["line 7"]),
        (json.dumps([*CHAT, {"role": "wizard"}], indent=1), ["line 10", "wizard"]),
        (LINES + "42\n", ["line 3", "must be an object"]),
        (LINES + '{"type": "heartbeat"}\n', ["line 3", "role"]),
        (LINES + '{"role": "user", "content": "a", "n": NaN}', ["line 3", "NaN"]),
        (LINES + json.dumps(TURN), ["line 3", "gemini"]),
        (LINES + json.dumps({"message": CHAT[0], "created_at": "1/2/24"}), ["line 3", "ISO 8601"]),
        (json.dumps({"messages": CHAT}) + "\n" + LINES, ["line 2", "whole conversation"]),
        ('{"messages": 3}', ["line 1", "must be a list"]),
        ('{"conversation": {"speaker_a": "A", "session_1": [1]}}', ["line 1", "sitting"]),
        ("[" * 100_000, ["line 1", "nested"]),
        ("[" * 200 + "]" * 200, ["line 1", "nested"]),
        (LINES.encode() + b'{"role": "user", "content": "\xe9"}', ["line 3", "UTF-8"]),
    ],
    ids=lambda each: repr(each[-24:]),
)
def test_a_broken_file_is_refused_with_its_line_and_nothing_is_stored(cli, content, words):
    assert imported(cli, content).refused("chat.jsonl", *words)
    assert not Path("sessions.db").exists()


def imported_file(cli, dataset, name):
    copy = Path(Path(name).name)
    copy.write_text(dataset.file_text(name), "utf-8")
    return cli("import", copy, "--json").json


@pytest.mark.parametrize("format", data.FORMATS)
def test_every_recorded_request_imports(cli, library, format, dataset):
    stored = imported_file(cli, dataset, f"requests/{format}.jsonl")

    async def payloads(store):
        histories = [await (await store.session(info["id"])).history() for info in stored]
        return [[message.payload for message in history] for history in histories]

    key = {"responses": "input", "gemini": "contents"}.get(format, "messages")
    for row, found in zip(dataset.recorded_requests(format), library(payloads), strict=True):
        sent = row["request"][key]
        sent = [user(sent)] if isinstance(sent, str) else sent
        assert found[-len(sent) :] == sent


SESSIONS_AND_MESSAGES = {
    "airline.jsonl": {"samples": (20, 974), "public": (100, 2_962)},
    "chinese.jsonl": {"samples": (30, 600), "public": (150, 2_691)},
    "coding.jsonl": {"samples": (1, 358), "public": (1, 907)},
    "locomo10.json": {"samples": (4, 1_212), "public": (10, 5_882)},
}


@pytest.mark.parametrize("name", SESSIONS_AND_MESSAGES)
def test_a_whole_data_set_imports(cli, dataset, name):
    stored = imported_file(cli, dataset, name)
    found = len(stored), sum(info["seq"] for info in stored)
    assert found == SESSIONS_AND_MESSAGES[name][dataset.name]


def test_the_command_says_what_it_recognised_passed_over_and_had_already(cli):
    lines = "\n".join(map(json.dumps, CLAUDE_CODE))
    first, second = (cli("import", "-", typed=lines).out for _ in range(2))
    assert "Read a Claude Code transcript." in first and "9 messages" in first
    assert "1  lines of type summary" in first and "Nothing in it is new." in second
    assert "a Claude Code transcript" in cli("demo", "-", typed=lines).out


def test_advice_about_a_table_names_the_commands_options(cli):
    table = "role,text\nAnn,Hi"
    assert cli("import", "-", typed=table).refused("line 2", "--role 'Ann=user'")
    assert cli("import", "-", "--role", "Ann=user", typed=table).status == 0
