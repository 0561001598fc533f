"""Seeded samples of text that is not prose: numbers, ids, records, white space and symbols."""

import base64
import json
import random
import string
import unicodedata
import uuid
from datetime import datetime, timedelta

WORDS = """account active address amount author balance category city code comment company count
country created currency customer date delivered description email enabled error event failed file
first group height id image item key label language last level limit location message method name
note number offset order owner page path payment pending phone price priority product quantity query
rating reason region result score shipped size source status summary tag temperature ticket time
title total type unit updated url user value version weather weight"""
COMMON_EMOJI = [*"😀😂😊😍🙏👍🎉🔥✅❌🚀✨💡😭🤔👀💯😅🥰👋", "❤️", "⚠️", "👍🏽", "👨‍👩‍👧", "🇫🇮", "🇯🇵"]
RARE_BLOCKS = {
    "phonetic": (0x250, 0x36F),
    "right to left": (0x700, 0x8FF),
    "syllabics": (0x13A0, 0x177F),
    "south-east Asian": (0x1800, 0x1DFF),
    "Glagolitic to Tifinagh": (0x2C00, 0x2DFF),
    "ideographs": (0x3400, 0x4DBF),
    "Yi to Meetei": (0xA000, 0xABFF),
    "private use": (0xE000, 0xF8FF),
    "presentation forms": (0xFB00, 0xFFEF),
    "supplementary": (0x10000, 0x11FFF),
    "supplementary, later": (0x16800, 0x1E95F),
    "supplementary ideographs": (0x20000, 0x2A6DF),
}


def assigned(first, last):
    return [c for c in map(chr, range(first, last + 1)) if unicodedata.category(c) != "Cn"]


def generated(seed):
    rng = random.Random(seed)
    words = WORDS.split()

    def letters(alphabet, most):
        return "".join(rng.choices(alphabet, k=rng.randint(1 + most // 3, most)))

    def moment():
        return datetime(2020, 1, 1) + timedelta(seconds=rng.randrange(10**8 * 2))

    def identifier():
        return str(uuid.UUID(int=rng.getrandbits(128), version=4))

    def value(depth):
        makers = [
            lambda: rng.randrange(10 ** rng.randint(1, 6)),
            lambda: round(rng.uniform(0, 500), 2),
            lambda: rng.choice([True, False, None]),
            lambda: rng.choice(words),
            lambda: " ".join(rng.sample(words, 3)).capitalize(),
            lambda: rng.choice([moment().isoformat(), str(moment().date()), identifier()]),
            lambda: [record(depth + 1) for _ in range(2)] if depth < 1 else rng.sample(words, 2),
        ]
        return rng.choice(makers)()

    def record(depth=0):
        keys = ["_".join(rng.sample(words, rng.randint(1, 2))) for _ in range(rng.randint(2, 6))]
        return {key: value(depth) for key in keys}

    def drawn(alphabet, most):
        return lambda: letters(alphabet, most)

    items = {
        "numbers: small": lambda: str(rng.randrange(100)),
        "numbers: integers": lambda: str(rng.randrange(10 ** rng.randint(1, 10))),
        "numbers: digits": drawn(string.digits, 200),
        "numbers: floats": lambda: str(rng.uniform(-100, 100)),
        "numbers: prices": lambda: f"{rng.uniform(0, 10 ** rng.randint(1, 6)):,.2f}",
        "numbers: times": lambda: moment().isoformat(rng.choice("T ")),
        "numbers: addresses": lambda: ".".join(map(str, rng.randbytes(4))),
        "ids: uuid": identifier,
        "ids: upper uuid": lambda: identifier().upper(),
        "ids: hex": lambda: rng.randbytes(rng.choice([4, 20, 32])).hex(),
        "ids: hex dump": lambda: rng.randbytes(16).hex(" "),
        "ids: base64": lambda: base64.b64encode(rng.randbytes(rng.randint(16, 200))).decode(),
        "ids: calls": lambda: "call_" + letters(string.ascii_letters + string.digits, 24),
        "ids: codes": drawn(string.ascii_uppercase + string.digits, 12),
        "ids: lower codes": drawn(string.ascii_lowercase + string.digits, 24),
        "ids: letters": drawn(string.ascii_lowercase, 30),
        "ids: capitals": drawn(string.ascii_uppercase, 30),
        "ids: dna": drawn("ACGT", 120),
        "ids: passwords": drawn(string.printable[:94], 24),
        "ids: urls": lambda: "https://{}.com/{}/{}?{}=".format(*rng.sample(words, 4))
        + letters(string.hexdigits, 8),
        "ids: escapes": lambda: json.dumps(letters([*assigned(0x430, 0x44F), *"中文"], 12)),
        "json: spaced records": lambda: json.dumps(record()),
        "json: compact records": lambda: json.dumps(record(), separators=(",", ":")),
        "json: indented records": lambda: json.dumps(record(), indent=rng.choice([2, 4])),
        "symbols: common emoji": drawn(COMMON_EMOJI, 3),
        "symbols: all emoji": drawn(assigned(0x1F300, 0x1F64F) + assigned(0x1F900, 0x1F9FF), 4),
        "symbols: faces": drawn(assigned(0x1F600, 0x1F64F), 30),
        "symbols: mathematics": drawn(assigned(0x2190, 0x22FF), 3),
        "symbols: dingbats": drawn(assigned(0x2500, 0x28FF), 6),
        "symbols: styled letters": drawn(assigned(0x1D400, 0x1D6A3), 8),
        "symbols: punctuation": drawn(string.punctuation, 10),
        "symbols: controls": drawn(assigned(0, 31), 10),
        "symbols: shouting": lambda: " ".join(rng.sample(words, 5)).upper(),
        "layout: columns": lambda: rng.choice(words).ljust(rng.randint(8, 40)),
        "layout: indents": lambda: "\n" + rng.choice(["\t", "    "]) * rng.randint(1, 8) + "x",
        "layout: blanks": drawn([" ", "  ", "    ", "\t", "\n", "\n\n", "\r\n"], 30),
        "layout: rules": lambda: rng.choice(words) + rng.choice("-=*#_.─━═") * rng.randint(3, 70),
        "layout: tables": lambda: f"| {rng.choice(words)} | {rng.randrange(999)} |\n",
    }  # fmt: skip
    kinds = {}
    for kind, make in items.items():
        separators = ["\n"] if kind.startswith("json") else [" ", "\n", ", ", ","]
        kinds[kind] = [
            rng.choice(separators).join(make() for _ in range(rng.randint(1, 12)))
            for _ in range(150)
        ]
    # Scripts that no prose covers are spelt out in bytes, as are most random characters.
    for name, (first, last) in RARE_BLOCKS.items():
        alphabet = assigned(first, last)
        kinds[f"rare: {name}"] = [
            " ".join(letters(alphabet, 8) for _ in range(rng.randint(2, 12))) for _ in range(150)
        ]
    return kinds


def repeats():
    """Long runs of one or two characters, where any error in a weight adds up."""
    units = [
        *string.printable,
        *"\0é中あ한я😀─\ufffd",
        "ab",
        "ha",
        "xy",
        "a ",
        "x ",
        "0 ",
        ". ",
        "\r\n",
    ]
    return [unit * 500 for unit in units]
