"""The Responses API."""

PARTS = {
    "system": {"input_text", "input_image", "input_file"},
    "developer": {"input_text", "input_image", "input_file"},
    "user": {"input_text", "input_image", "input_file"},
    "assistant": {"output_text", "refusal"},
}
OUTPUT_PARTS = PARTS["user"] | {"input_audio"}
CLIENT_CALLS = {
    "function_call",
    "custom_tool_call",
    "computer_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
}
OUTPUTS = {f"{call}_output" for call in CLIENT_CALLS}


def _items(request):
    given = request["input"]
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def _kind(item):
    return item.get("type") or ("message" if "role" in item else "item_reference")


def _role(item):
    return item["role"] if _kind(item) == "message" else None


def rejections(request):
    items = _items(request)
    if not isinstance(request.get("instructions") or "", str):
        yield "instructions are not a string"
    for at, item in enumerate(items):
        yield from (f"{at}: {fault}" for fault in _item(item))
        if _kind(item) == "reasoning":
            yield from (f"{at}: {fault}" for fault in _reasoning(request, item, items[at + 1 :]))
    ids = [item["id"] for item in items if item.get("id")]
    if len(set(ids)) < len(ids) or "__fake_id__" in ids:
        yield "item id that is repeated, or a placeholder"
    yield from _pairing(request, items)
    yield from _programs(items)
    if "compaction_trigger" in map(_kind, items[:-1]):
        yield "compaction trigger that is not last"


def _programs(items):
    running = set()
    for item in items:
        caller = (item.get("caller") or {}).get("caller_id")
        if caller and caller not in running:
            yield "call from a program that is not running"
        if _kind(item) == "program":
            running.add(item["call_id"])
        elif _kind(item) == "program_output":
            if item["call_id"] not in running:
                yield "program output without its program"
            running.discard(item["call_id"])
        elif running and _role(item) == "user":
            yield "program with no output"


def _item(item):
    kind = _kind(item)
    if "created_by" in item:
        yield "unknown field created_by"
    if kind == "message":
        if item["role"] not in PARTS:
            yield "unknown role"
        elif not isinstance(item["content"], str):
            wrong = {part["type"] for part in item["content"]} - PARTS[item["role"]]
            yield from (f"{part} part in a {item['role']} message" for part in wrong)
        if "tool_calls" in item:
            yield "unknown field tool_calls"
    if kind in CLIENT_CALLS and not 0 < len(item["call_id"]) <= 64:
        yield "call id is empty or over 64 characters"
    if kind == "function_call" and not (item["name"] and isinstance(item["arguments"], str)):
        yield "call without a name, or arguments are not a string"
    if kind == "function_call_output" and not isinstance(item["output"], str):
        wrong = {part["type"] for part in item["output"]} - OUTPUT_PARTS
        yield from (f"{part} part in an output" for part in wrong)


def _reasoning(request, item, rest):
    if "status" in item:
        yield "status on a reasoning item"
    if request.get("store") is False and not item.get("encrypted_content"):
        yield "reasoning that was not stored and has no encrypted_content"
    follower = next((later for later in rest if _kind(later) != "reasoning"), {"role": "user"})
    from_model = _role(follower) in (None, "assistant") and _kind(follower) not in OUTPUTS
    if not (from_model and follower.get("id")):
        yield "reasoning without the item that followed it"


def _pairing(request, items):
    # With these, the calls may be in history that the provider holds.
    continues = request.get("previous_response_id") or request.get("conversation")
    waiting, hosted = [], set()
    for at, item in enumerate(items):
        kind, call_id = _kind(item), item.get("call_id")
        if kind in CLIENT_CALLS and not item.get("async"):
            waiting.append(call_id)
        elif kind in OUTPUTS:
            call_id = call_id or item.get("id")
            if call_id in waiting:
                waiting.remove(call_id)
            elif call_id not in hosted and not continues:
                yield f"{at}: result with no call before it"
        elif call_id:
            hosted.add(call_id)
    if waiting:
        yield "call with no result"


def common_rules(request):
    items = _items(request)
    spoken = [item for item in items if item.get("role") not in ("system", "developer")]
    if spoken and _role(spoken[0]) != "user" and _kind(spoken[0]) != "compaction":
        yield "does not open with the user"
    waiting = []
    for at, item in enumerate(items):
        kind = _kind(item)
        if kind in ("message", "function_call_output"):
            content = item["content" if kind == "message" else "output"]
            texts = [content] if isinstance(content, str) else [p.get("text") for p in content]
            if not texts or any(text is not None and not text.strip() for text in texts):
                yield f"{at}: blank text"
        if kind in CLIENT_CALLS:
            waiting.append(item["call_id"])
        elif kind in OUTPUTS and waiting:
            if waiting.pop(0) != (item.get("call_id") or item.get("id")):
                yield f"{at}: results out of call order"
        elif waiting and _role(item) not in (None, "assistant"):
            yield f"{at}: message between a call and its result"


def ending(request):
    if not _items(request) and not request.get("previous_response_id"):
        yield "no messages"
