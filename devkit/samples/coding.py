"""A coding agent's log in the anthropic format, with the flaws that real logs have.

It has parallel calls, signed thinking, failing commands, calls that the user interrupted and empty
replies. Its usage is invented: a fixed prompt, plus a token for every few characters.
"""

import json
from itertools import product
from random import Random

from devkit.build import text

AREAS = ("billing", "catalog", "delivery", "members", "reports", "stock")
NOUNS = ("invoice", "parcel", "voucher", "supplier", "refund", "shelf", "route", "basket")
VERBS = ("load", "merge", "archive", "validate", "export", "reconcile", "schedule", "split")
FUNCTION = '''def {verb}_{noun}(db, {noun}_id, *, limit={limit}):
    """{verb} one {noun}, and return the rows that changed."""
    record = db.fetch_one("SELECT * FROM {noun}s WHERE id = ?", {noun}_id)
    if record is None:
        raise NotFound(f"no {noun} with id {{{noun}_id}}")
    rows = [row for row in record.{other}s if row.status != "closed"]
    log.info("{verb} %s: %d open rows", {noun}_id, len(rows))
    return rows[:limit]
'''
FAULTS = (  # what the user sees, its cause, and the edit that fixes it
    (
        "drops rows without telling anyone when there are a lot of them",
        "the result is cut off at the limit, and no caller asks for the rest",
        ("return rows[:limit]", "return list(batched(rows, limit))"),
    ),
    (
        "still lists things that were cancelled last week",
        "only closed rows are filtered out, so cancelled ones count as open",
        ('row.status != "closed"', 'row.status not in ("closed", "cancelled")'),
    ),
    (
        "returns records that an admin has already deleted",
        "deletion only sets a flag, and this check never looks at it",
        ("if record is None:", "if record is None or record.deleted_at:"),
    ),
    (
        "floods the production logs during the nightly import",
        "it logs at info level once for every record",
        ("log.info(", "log.debug("),
    ),
)
ASIDES = (
    "Don't touch anything under migrations/, those have already shipped.",
    "We support Python 3.12 only, so there's no need for fallbacks.",
    "Never push to main yourself. I'll review the branch first.",
    "Keep the public signatures as they are, the mobile team depends on them.",
)
FIXED_PROMPT_TOKENS, CHARACTERS_TO_A_TOKEN = 2_400, 3.4


class Log:
    def __init__(self):
        self.random, self.rows = Random("coding"), []
        self.characters = self.cached_tokens = 0

    def add(self, role, *blocks):
        row = {"message": {"role": role, "content": list(blocks)}}
        size = len(json.dumps(blocks))
        if role == "assistant" and blocks:
            prompt = FIXED_PROMPT_TOKENS + round(self.characters / CHARACTERS_TO_A_TOKEN)
            row["usage"] = {
                "input_tokens": 4,
                "cache_read_input_tokens": self.cached_tokens,
                "cache_creation_input_tokens": prompt - self.cached_tokens,
                "output_tokens": round(size / CHARACTERS_TO_A_TOKEN),
            }
            self.cached_tokens = prompt
        self.characters += size
        self.rows.append(row)

    def call(self, opening, *calls):
        """Each call is (tool, arguments, output). An output of None never arrives."""
        uses, results = [], []
        for name, arguments, output in calls:
            id = f"toolu_{self.random.getrandbits(80):020x}"
            uses.append({"type": "tool_use", "id": id, "name": name, "input": arguments})
            if output is not None:
                result = {"type": "tool_result", "tool_use_id": id, "content": [text(output)]}
                results.append({**result, "is_error": "FAILED" in output})
        self.add("assistant", *opening, *uses)
        if results:
            self.add("user", *results)


def source(random, noun, verbs):
    functions = [
        FUNCTION.format(
            verb=verb, noun=noun, other=random.choice(NOUNS), limit=random.randrange(20, 500)
        )
        for verb in verbs
    ]
    imports = "import logging\n\nfrom grocer.errors import NotFound\n\nlog = logging.getLogger()\n"
    return "\n\n".join([imports, *functions])


def fix_a_fault(log, area, noun):
    random = log.random
    verbs = random.sample(VERBS, random.randrange(4, 9))
    function = f"{random.choice(verbs)}_{noun}"
    path, tests = f"src/grocer/{area}/{noun}s.py", f"tests/{area}/test_{noun}s.py"
    symptom, cause, (old, new) = random.choice(FAULTS)
    aside = random.choice(ASIDES) if random.random() < 0.25 else ""
    log.add("user", text(f"In {area}, {function} {symptom}. Can you find out why? {aside}".strip()))

    found = [f"{path}:{random.randrange(8, 80)}:def {function}(db, {noun}_id, *, limit):"]
    found += [f"{tests}:{12 * n}:    rows = {function}(db, {n})" for n in range(1, 4)]
    search = ("shell", {"command": f"grep -rn {function} src tests"}, "\n".join(found))
    log.call([text("I'll find where it is defined and what covers it.")], search)
    cases = [
        f"def test_{verb}_{noun}(db):\n    assert len({verb}_{noun}(db, {n})) == {n + 2}\n"
        for n, verb in enumerate(verbs)
    ]
    module = ("read_file", {"path": path}, source(random, noun, verbs))
    log.call([], module, ("read_file", {"path": tests}, "\n\n".join(cases)))

    if random.random() < 0.2:
        log.call([text("Let me run everything first.")], ("shell", {"command": "pytest"}, None))
        log.add("user", text("stop, the whole suite takes twenty minutes"))
        log.add("assistant")
        log.add("user", text(f"just run the tests for {area} when you're done"))
    thought = f"It looks as if {cause}. A small edit in {function} should be enough."
    signed = {"type": "thinking", "thinking": thought, "signature": random.randbytes(48).hex()}
    edit = ("edit_file", {"path": path, "old": old, "new": new}, f"Edited {path}: 1 replacement.")
    log.call([signed, text(f"The cause is that {cause}. I'll change that now.")], edit)

    command = {"command": f"pytest -q {tests}"}
    if random.random() < 0.5:
        failure = (
            f"E   AssertionError: assert 1 == 2\n\nFAILED {tests}::test_{function}\n"
            f"1 failed, {len(verbs) - 1} passed in 0.{random.randrange(10, 99)}s"
        )
        log.call([], ("shell", command, failure))
        update = ("edit_file", {"path": tests, "old": "== 2", "new": "== 1"}, f"Edited {tests}.")
        log.call([text("That test expected the old behaviour, so it needs updating too.")], update)
    log.call([], ("shell", command, f"{len(verbs)} passed in 0.{random.randrange(10, 99)}s"))
    report = f"Fixed in `{path}`. The problem was that {cause}.\n\nAll {len(verbs)} tests pass."
    log.add("assistant", text(report))
    return path, function


def commit(log, changes):
    log.add("user", text("Looks good. Please commit those, and only those."))
    for path, function in changes:
        done = f"[fixes {log.random.getrandbits(28):07x}] Fix {function}\n 1 file changed"
        log.call([], ("commit", {"paths": [path], "message": f"Fix {function}"}, done))
    log.add("assistant", text(f"I made {len(changes)} commits on `fixes`, and pushed nothing."))


def log(tasks):
    """Rows of {"message", "usage"}. The commits come last, and need paths from long before."""
    made = Log()
    modules = made.random.sample(list(product(AREAS, NOUNS)), tasks)
    commit(made, [fix_a_fault(made, area, noun) for area, noun in modules])
    return made.rows
