"""A call and its result as one line, and what kind of call that is."""

import re
from typing import Any

from sessions.compression.keyfacts import records
from sessions.compression.keyfacts.lines import Piece, ToolUse
from sessions.compression.keyfacts.records import is_scalar, key_of, leaves, plain, row_of
from sessions.compression.keyfacts.sentences import ends, one_line, telling_lines
from sessions.compression.terms import is_identifier, is_path
from sessions.messages.formats.base import as_words
from sessions.messages.parts import Call, Result

_LONGEST_ARGUMENT = 100  # characters
_MOST_ARGUMENTS = 8
_LONGEST_PLAN = 6_000
_LONGEST_OUTPUT = 200

# Tools and commands are mostly named in English, whatever the conversation's language.
_LOOKS = re.compile(
    r"(?:^|[_.:/-])(?:get|read|view|list|search|find|look_?up|fetch|query|show|describe|retrieve"
    r"|think|calculate|glob|grep|rg|ls|cat|head|tail|wc|pwd|echo|which|select)(?![a-z])"
)
_CHANGES = re.compile(r"(?:^|_)(?:add|create|delete|edit|replace|send|set|update|write)(?![a-z])")
_FIRST_WORD = re.compile(
    r'"(?:cd \S+ && )?(?:git (?=show|grep))?(sed -n|git (?:log|diff|status)|\S+)'
)
_ID_KEY = re.compile(r"(?:^|_)(?:id|url|key|number|sku)$|[a-z](?:Id|ID)$")
_FILE_KEY = re.compile(r"(?:path|file|filename)$", re.IGNORECASE)
_PATCHED = re.compile(r"^(?:\*\*\* \w{1,6} File: |\+\+\+ b/)(\S+)", re.MULTILINE)
_CHECKBOX = re.compile(r"^[ \t]*+(?:[-*]|\d+\.) \[.\] ", re.MULTILINE)
_PLAN_NAME = re.compile(r"todo|plan(?![a-z])|task_?list|checklist", re.IGNORECASE)
_STATES = {"status", "done"}
_ERROR_OPENING = re.compile(
    r"\W{0,2}(?:\w*error|\w*exception|fail(?:ed|ure)|fatal|错误|失败)\b", re.I
)
_FAILED_RUN = re.compile(
    r"\bFAILED\b|^Traceback |\b[1-9]\d* failed|exit(?:ed with)? code:? [1-9]", re.M
)


def acts_on_file(use: ToolUse) -> bool:
    is_plain_path = is_path(use.subject) and "@" not in use.subject[1:]
    return use.subject.startswith("'") or (is_plain_path and not runs_command(use))


def runs_command(use: ToolUse) -> bool:
    return use.subject.startswith('"')


def is_named_as_a_change(use: ToolUse) -> bool:
    return bool(_CHANGES.search(_name_of(use)))


def _name_of(use: ToolUse) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", use.tool).lower()


def only_looks(use: ToolUse) -> bool:
    """Whether it seems to change nothing."""
    if _LOOKS.search(_name_of(use)):
        return not is_named_as_a_change(use)
    if command := _FIRST_WORD.match(use.subject):
        return (
            " " in command[1] or bool(_LOOKS.match(command[1].lower()))
        ) and " >" not in use.subject
    return use.arguments.startswith(("command=view", "action=read"))


def tool_use(call: Call, result: Result | None, seq: int, day: str, told: set[str]) -> ToolUse:
    """`told` gathers the subjects of calls, which later records need not repeat."""
    given = records.decoded(call.arguments.strip())
    given = dict(given) if isinstance(given, dict) else {"input": given}
    tool, subject = key_of(call.name) or "tool", _take_subject(given)
    use = ToolUse(seq=seq, day=day, pieces=[Piece("")], tool=tool, subject=subject, arguments="")
    told.add(subject)
    if plan := _plan(use, given):
        use.arguments, use.is_plan = plan, True
    else:
        use.arguments = _arguments(use, given)
    if result is None:
        use.pieces = [Piece("no result")]
        return use
    text = "\n".join(map(as_words, result.content)).strip()
    data = records.decoded(text)
    use.failed = result.failed or _reports_failure(use, data)
    if use.failed or isinstance(data, str):
        if use.failed or not (use.is_plan or acts_on_file(use)):
            use.pieces = [Piece(_output(text if isinstance(data, str) else row_of(data)))]
    elif not use.is_plan:
        use.pieces, use.is_partial = records.pieces_of_record(data, told)
    if not (use.is_plan or acts_on_file(use)):
        use.pieces += _given_lists(given, "" if use.failed else text)
    return use


def _take_subject(given: dict[str, Any]) -> str:
    """Removes it from the arguments. A command is in double quotes, and an odd path in single."""
    texts = {key: str(value) for key, value in given.items() if type(value) in (str, int) and value}
    for key, text in texts.items():
        if paths := _PATCHED.findall(text):
            given |= {f"file{at}": path for at, path in enumerate(paths[1:], 2)}
            key, text = "path", paths[0]
        is_bare = not re.search(r"""[\s=",']""", text)
        if len(text) < 300 and _FILE_KEY.search(str(key)):
            given.pop(key, None)
            return plain(text, 300) if is_bare and is_path(text) else f"'{plain(text, 300)}'"
        if len(text) < 300 and is_bare and (_ID_KEY.search(str(key)) or is_identifier(text)):
            return plain(given.pop(key), 300)
    for key in ("command", "cmd", "script", "code", "input", "sql"):
        command = given.get(key) or ""
        text = " ".join(map(str, command)) if isinstance(command, list) else str(command)
        if " " in text or (text and key in ("command", "cmd")):
            given.clear()
            return '"' + one_line(ends(text, _LONGEST_ARGUMENT * 3 // 2)).replace("→", ">") + '"'
    return ""


def _plan(use: ToolUse, given: dict[str, Any]) -> str:
    """The list that this call writes down as its plan, or nothing."""
    for key, value in given.items():
        rows: list[str] = []
        if isinstance(value, str):
            is_named = _PLAN_NAME.search(f"{use.tool} {use.subject}") and "\n" in value
            is_rewritten = not any(str(name).startswith("old") for name in given)
            if is_rewritten and (is_named or len(_CHECKBOX.findall(value[:_LONGEST_PLAN])) > 1):
                rows = [plain(line, 400) for line in value.splitlines() if line.strip()]
        elif isinstance(value, list) and not only_looks(use):
            has_states = all(type(row) is dict and row.keys() & _STATES for row in value)
            if _PLAN_NAME.search(f"{use.tool} {key}") or (has_states and not use.subject):
                rows = list(map(row_of, value)) or ["none"]
        if rows:
            return f"{key_of(key)}=[{ends(' | '.join(rows), _LONGEST_PLAN)}]"
    return ""


def _arguments(use: ToolUse, given: dict[str, Any]) -> str:
    """Of a call on a file, only the kind of operation: the file itself has the rest."""
    scalars = {key: v for key, v in given.items() if is_scalar(v) and v not in (None, "")}
    if acts_on_file(use):
        kinds = ("command", "action", "method")
        scalars = {k: v for k, v in scalars.items() if k in kinds or is_path(str(v)[:300])}
    written = [f"{key_of(key)}={plain(v, _LONGEST_ARGUMENT)}" for key, v in scalars.items()]
    return ", ".join(written[:_MOST_ARGUMENTS])


def _given_lists(given: dict[str, Any], result: str) -> list[Piece]:
    """The arguments that are lists or records, unless the result repeats them."""
    shown = result[:20_000]
    unshown = [key for key, v in given.items() if any(str(x) not in shown for _, x in leaves(v))]
    nested = {f"given_{key}": given[key] for key in unshown if not is_scalar(given[key])}
    return records.pieces_of_record({"": "", **nested}, ())[0][1:]


def _reports_failure(use: ToolUse, data: Any) -> bool:
    if isinstance(data, dict):
        return bool(data.get("error")) or data.get("success") is False or data.get("ok") is False
    if not isinstance(data, str) or (acts_on_file(use) and len(data) > 2 * _LONGEST_OUTPUT):
        return False
    is_run = runs_command(use) and not only_looks(use)
    return bool(_ERROR_OPENING.match(data[:80]) or (is_run and _FAILED_RUN.search(ends(data))))


def _output(text: str) -> str:
    lines = [line for line in map(one_line, ends(text).splitlines()) if line]
    return plain(telling_lines(lines, _LONGEST_OUTPUT), 2 * _LONGEST_OUTPUT)
