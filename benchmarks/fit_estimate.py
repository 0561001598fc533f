"""Fits the weights of `Estimate` to `o200k_base`, and rewrites sessions/tokens/weights.py.

    python -m benchmarks.fit_estimate FOLDER

FOLDER holds the texts, which are fetched on first use (see devkit/text_corpus.py).
The fit is least squares on
short samples, with growing pressure on each kind of text whose total comes near its bounds.
"""

import sys
from pathlib import Path

import numpy as np

from devkit import text_corpus
from devkit.data import use_bundled_vocabularies
from devkit.generated_text import repeats
from sessions.tokens import weights
from sessions.tokens.estimate import PIECE, UNIT, ZERO, views
from sessions.tokens.exact import Tiktoken

VIEWS = len(views("é".encode()))
RIDGE = 0.03
ROUNDS = 8
MARGIN = 0.06  # kept from the bounds, for text that the fit has not seen
WIDELY_WRITTEN = """ar bn de es fa fr he hi id it ja ko nl pl pt ru th tr uk vi zh-hans zh-hant
arb cmn_hans cmn_hant deu_1996 fra hin jpn kor por_BR rus spa zh_CN zh_TW"""


def importance_of(kind):
    """Every kind must keep its bounds, but single messages matter most where most are written."""
    group, detail = kind.split(": ")
    if group == "english":
        return 80
    if (
        group in ("json", "prose", "everyday")
        or detail.removeprefix("udhr ") in WIDELY_WRITTEN.split()
    ):
        return 20
    return 1 if group in ("wiki", "declaration", "catalogue", "rare") else 4


def features(texts):
    """How often each byte occurs in each view."""
    found = [bytearray() for _ in range(VIEWS)]
    for data in map(str.encode, texts):
        for start in range(0, len(data), PIECE):
            for index, view in enumerate(views(data[start : start + PIECE])):
                found[index] += view
    return np.concatenate([np.bincount(view, minlength=256) for view in found])


class Problem:
    """Normal equations for the samples, and one row of features per token for each kind."""

    def __init__(self, kinds, count):
        self.gram = RIDGE * np.eye(VIEWS * 256)
        self.moments = np.zeros(VIEWS * 256)
        totals = [self.add_kind(kind, texts, count) for kind, texts in kinds.items()]
        for text in repeats():
            tokens = count(text)
            most = max(2, len(text) / 3 / tokens)
            totals.append((features([text]) / tokens, 0, (1 + most) / 2, 0.9, most, 0.01 / most**2))
        columns = map(np.array, zip(*totals, strict=True))
        self.rows, self.rounding, self.aim, self.low, self.high, self.importance = columns
        self.pressure = np.zeros(len(totals))

    def add_kind(self, kind, texts, count):
        low, high = text_corpus.bounds(kind)
        aim, importance = 1.08 if low == 1 else 1.11, importance_of(kind)
        samples = [texts[at : at + 2] for at in range(0, len(texts), 2)]
        rows = np.array([features(sample) for sample in samples], float)
        tokens = np.array([sum(map(count, sample)) for sample in samples])
        rounding = np.array([len(sample) / 2 for sample in samples])  # Estimate rounds up
        total = tokens.sum()
        used = rows.any(axis=0)
        weighted = rows[:, used].T * (importance / (total * tokens))
        self.gram[np.ix_(used, used)] += weighted @ rows[:, used]
        self.moments[used] += weighted @ (aim * tokens - rounding)
        return rows.sum(axis=0) / total, rounding.sum() / total, aim, low, high, importance

    def solve(self, fitted, free):
        """Refits the `free` weights, given the others."""
        for _ in range(ROUNDS if free.all() else 2):
            pressed = self.rows.T * self.pressure
            gram = self.gram + pressed @ self.rows
            moments = self.moments + pressed @ (self.aim - self.rounding)
            moments -= gram[:, ~free] @ fitted[~free]
            fitted[free] = np.linalg.solve(gram[np.ix_(free, free)], moments[free])
            ratios = self.rows @ fitted + self.rounding
            near = (ratios < self.low + MARGIN) | (ratios > self.high - MARGIN)
            raised = np.minimum(2 * self.pressure + self.importance, 100 * self.importance)
            self.pressure[near] = raised[near]


def fit(problem):
    """Rounds one view's weights at a time, so that the later ones make up for the error."""
    fitted = np.zeros(VIEWS * 256)
    for start in range(0, len(fitted), 256):
        problem.solve(fitted, np.arange(len(fitted)) >= start)
        view = slice(start, start + 256)
        fitted[view] = np.clip(np.round(fitted[view] * UNIT), -ZERO, ZERO - 1) / UNIT
    return np.round(fitted * UNIT + ZERO).astype(np.uint8).reshape(VIEWS, 256)


def source(tables):
    lines = [
        '"""The weights of `Estimate`, one table a view. Written by benchmarks/fit_estimate.py."""'
    ]
    lines += ["", "WEIGHTS = ("]
    for table in tables:
        lines += ["    bytes.fromhex("]
        lines += [f'        "{row.tobytes().hex()}"' for row in table.reshape(-1, 32)]
        lines += ["    ),"]
    return "\n".join([*lines, ")", ""])


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    text_corpus.unpack(folder)
    use_bundled_vocabularies()
    tables = fit(Problem(text_corpus.fitted(folder), Tiktoken("gpt-4o").count))
    Path(weights.__file__).write_text(source(tables))
