"""Every built-in strategy, and a conversation that gives each of them work to do."""

from itertools import count, islice
from random import Random

from devkit.build import assistant, calls, result, user
from sessions import (
    ClipToolResults,
    Hierarchical,
    Hybrid,
    Importance,
    Progressive,
    Summary,
    Topics,
    Truncate,
)

STRATEGIES = {
    "Truncate": Truncate(),
    "Summary": Summary(),
    "Hybrid": Hybrid(),
    "ClipToolResults": ClipToolResults(),
    "Progressive": Progressive({0: ClipToolResults(100), 1_000: Summary()}),
    "Importance": Importance(),
    "Topics": Topics(),
    "Hierarchical": Hierarchical(),
}
SUBJECTS = [
    ["invoice", "refund", "payment", "receipt", "tax", "discount"],
    ["flight", "seat", "luggage", "gate", "boarding", "delay"],
    ["server", "deploy", "timeout", "database", "backup", "cluster"],
    ["garden", "tomato", "compost", "watering", "seedling", "frost"],
    ["contract", "clause", "signature", "deadline", "lawyer", "notice"],
]


def conversation(messages, longest_result=800):
    """Seeded turns that change subject now and then, and keep bringing new identifiers."""
    random = Random(1)

    def turns():
        subject = SUBJECTS[0]
        for n in count():
            if random.random() < 0.15:
                subject = random.choice(SUBJECTS)
            one, other = random.sample(subject, 2)
            case = f"C{random.randrange(10**5, 10**6)}"
            yield user(f"What about the {one} in case {case}? I need the {other} soon.")
            if random.random() < 0.3:
                yield from calls(f"call_{n}", arguments={"case": case})
                rows = range(random.randrange(1, longest_result // 12))
                lines = [f"{random.choice(subject)} {random.randrange(999)} is open" for _ in rows]
                yield result(f"call_{n}", "\n".join(lines))
            yield assistant(f"The {one} of {case} is settled, and the {other} takes {n % 9} days.")

    return list(islice(turns(), messages))
