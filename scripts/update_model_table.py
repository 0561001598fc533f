"""Rewrites sessions/models/table.json from the table that the installed LiteLLM ships.

    pip install --upgrade litellm && python scripts/update_model_table.py

LiteLLM is too large to depend on for one file, so a release carries the few facts that it needs.
"""

import json
from collections import defaultdict
from importlib.metadata import distribution
from pathlib import Path
from statistics import median_low

TABLE = Path(__file__).parent.parent / "sessions" / "models" / "table.json"
MAKERS = {"openai", "anthropic", "gemini", "mistral", "deepseek", "xai", "moonshot", "cohere_chat"}
FLAGS = {
    "image": "supports_vision",
    "audio": "supports_audio_input",
    "video": "supports_video_input",
    "pdf": "supports_pdf_input",
}


def media_of(entries):
    """What any host says that the model takes. Many hosts' entries leave the flags out."""
    return [
        kind
        for kind, flag in FLAGS.items()
        if any(
            entry.get(flag) or kind in entry.get("supported_modalities", ()) for entry in entries
        )
    ]


def table_of(source):
    """Each model by its bare name, and again with a host's prefix where the limit differs there."""
    hosted = defaultdict(dict)
    for name, entry in source.items():
        is_chat = entry.get("mode") in ("chat", "responses")
        if is_chat and isinstance(entry.get("max_input_tokens"), int | float):
            hosted[name.lower().rpartition("/")[2]][name.lower()] = entry
    table = {}
    for bare, hosts in hosted.items():
        entries = list(hosts.values())
        own = [entry for entry in entries if entry["litellm_provider"] in MAKERS]
        limit = int(median_low([entry["max_input_tokens"] for entry in own or entries]))
        media = media_of(own or entries)
        table[bare] = [limit, *media]
        for name, entry in hosts.items():
            if name != bare and entry["max_input_tokens"] != limit:
                table[name] = [int(entry["max_input_tokens"]), *media]
    return {name: row for name, row in sorted(table.items()) if row[0] > 0}


def main():
    litellm = distribution("litellm")
    path = litellm.locate_file("litellm/model_prices_and_context_window_backup.json")
    table = table_of(json.loads(Path(path).read_text(encoding="utf-8")))
    credit = f"LiteLLM {litellm.version}, Copyright (c) 2023 Berri AI, MIT License"
    rows = ",\n".join(f"{json.dumps(name)}: {json.dumps(row)}" for name, row in table.items())
    TABLE.write_text(f'{{"source": "{credit}", "models": {{\n{rows}\n}}}}\n')
    print(f"{len(table):,} models from {credit}")


if __name__ == "__main__":
    main()
