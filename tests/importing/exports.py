"""Pieces of other programs' files."""

OWN = {"private_key": 1}  # a key of the source, which no request may hold
NOON = 1_740_830_400  # 1 March 2025


async def said(session):
    return [(each.role, each.transcript) for each in await session.history()]


def node(parent, role, text=None, recipient="all", name=None, **content):
    content = {**content, "text": text} if content else {"content_type": "text", "parts": [text]}
    message = {"author": {"role": role, "name": name}, "content": content, "recipient": recipient}
    return {"parent": parent, "message": {**message, "create_time": NOON, **OWN}}


def chatgpt(current, id="c1", **nodes):
    mapping = {"root": {"parent": None, "message": None}, **nodes}
    return {"id": id, "title": "Sums", "mapping": mapping, "current_node": current}


def line(id, parent, role, content, reply=None, **more):
    message = {"role": role, "content": content, "id": reply, "usage": more.pop("usage", None)}
    ids = {"uuid": id, "parentUuid": parent, "sessionId": "s"}
    return {"type": role, "message": message, "timestamp": "2025-03-01T12:00:00Z", **ids, **more}


def use(id):
    return [{"type": "tool_use", "id": id, "name": "ls", "input": {}, **OWN}]


def answer(id):
    return [{"type": "tool_result", "tool_use_id": id, "content": id}]


CLAUDE_CODE = [
    {"type": "summary", "summary": "Listing"},
    line("1", None, "user", "List them."),
    line("2", "1", "assistant", use("a"), "m1", usage={"output_tokens": 1}),
    line("3", "2", "assistant", use("b"), "m1", usage={"output_tokens": 9}),
    line("x1", None, "user", "Look around.", isSidechain=True),
    line("4", "3", "user", answer("b")),
    line("x2", "x1", "assistant", "Nothing here.", "m2", isSidechain=True),
    line("5", "2", "user", answer("a")),
    line("6", "4", "assistant", "Two.", "m3"),
    line("7", "6", "user", "Delete them."),
    {"type": "system", "uuid": "8", "parentUuid": None, "logicalParentUuid": "6"},
    line("9", "8", "user", "A summary.", isCompactSummary=True),
    line("10", "9", "user", "Keep them."),
]
