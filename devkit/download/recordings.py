"""Converts the HTTP recordings of Pydantic AI's tests to rows of requests, by format."""

import json
import re
import tarfile
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlparse

import yaml

LARGEST_RESPONSE = 30_000  # characters of JSON; larger ones hold images or whole web pages
ENDPOINTS = {
    "openai": "/chat/completions",
    "responses": "/responses",
    "anthropic": "/v1/messages",
    "gemini": "/models/",
}
FIRST_PARTY_HOSTS = ("api.openai.com", "api.anthropic.com", "googleapis.com")
# A flag is set when its pattern occurs in the request's JSON.
FLAGS = {
    "builtin_tools": r'"type": "(openrouter:|web_search|web_fetch|tool_search|code_execution'
    r"|code_interpreter|mcp|file_search|image_generation|advisor_|memory_)"
    r'|"(web_search_options|search_settings|mcp_servers|googleSearch|fileSearch|codeExecution'
    r'|urlContext)":|"model": "compound',
    "compaction": r'"type": "compact(ion|_\d+)"',
    "media": r'"type": "(image_url|video_url|file|document_url|input_file|input_image|image'
    r'|document|container_upload)"|"(inlineData|inline_data|fileData|file_data)":',
    "tool_history": r'"(tool_call_id|functionResponse)":'
    r'|"type": "(function_call_output|tool_result)"',
}


def selection():
    """The (file's digest, index in the file) of each exchange to keep, in order."""
    lines = Path(__file__).with_name("selection.txt").read_text().splitlines()
    entries = [entry.split(":") for line in lines if line[:1] != "#" for entry in line.split()]
    return [(digest, int(index)) for digest, index in entries]


def path_digest(path):
    return sha256(path.encode()).hexdigest()[:8]


def requests(archive, selected):
    """From a .tar.gz of the repository, which is read as it arrives."""
    wanted, exchanges = {digest for digest, _ in selected}, {}
    with tarfile.open(fileobj=archive, mode="r|gz") as files:
        for file in files:
            if (digest := path_digest(file.name.partition("/")[2])) in wanted:
                recording = yaml.load(files.extractfile(file), yaml.CSafeLoader)
                exchanges[digest] = recording["interactions"]
    rows = {format: [] for format in ENDPOINTS}
    for digest, index in selected:
        exchange = exchanges[digest][index]
        path = urlparse(exchange["request"]["uri"]).path
        format = next(format for format, part in ENDPOINTS.items() if part in path)
        rows[format].append(row(exchange["request"], exchange["response"]))
    return rows


def row(sent, received):
    url = urlparse(sent["uri"])
    request = sent.get("parsed_body") or json.loads(sent["body"])
    response, events = reply(received)
    for body in (request, response or {}):
        for tool in body.get("tools") or ():
            if tool.get("authorization"):
                tool["authorization"] = "REDACTED"
    flags = {flag for flag, pattern in FLAGS.items() if re.search(pattern, json.dumps(request))}
    if url.path.endswith("/compact"):
        flags.add("compaction")
    return {
        "model": request.get("model") or re.search(r"/models/([^:]+)", url.path)[1],
        "first_party": url.hostname.endswith(FIRST_PARTY_HOSTS),
        "flags": sorted(flags),
        "prompt_tokens": next(filter(None, map(prompt_tokens, reversed(events))), None),
        "request": request,
        "response": response if len(json.dumps(response)) <= LARGEST_RESPONSE else None,
    }


def reply(received):
    """The response's JSON, or None if it was streamed, and the objects that may report usage."""
    if "parsed_body" in received:
        return received["parsed_body"], [received["parsed_body"]]
    body = received["body"]["string"]
    body = body.decode() if isinstance(body, bytes) else body
    if body.startswith("{"):
        return json.loads(body), [json.loads(body)]
    return None, [json.loads(event) for event in re.findall(r"^data: ?(\{.*)", body, re.MULTILINE)]


def prompt_tokens(event):
    for wrapper in ("response", "message", "x_groq"):
        event = event | (event.get(wrapper) or {})
    usage = event.get("usage") or event.get("usageMetadata") or event
    names = ("prompt_tokens", "promptTokenCount", "totalTokens", "input_tokens")
    names += ("cache_read_input_tokens", "cache_creation_input_tokens")
    return sum(usage.get(name) or 0 for name in names)
