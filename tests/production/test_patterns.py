"""Every regular expression of the package, as it is used, on text built to make it backtrack."""

import ast
import re
import time
from importlib import import_module
from itertools import product

import regex

from tests.production.tools import ROOT

METHODS = {"match", "fullmatch", "search", "sub", "split", "findall", "finditer"}
SIZE = 6_000


def patterns_in(value):
    if isinstance(value, re.Pattern | regex.Pattern):
        yield value
    elif isinstance(value, dict):
        yield from patterns_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from patterns_in(inner)


def every_pattern():
    """Each pattern's name, and the most laborious way in which the package applies it."""
    paths = sorted((ROOT / "sessions").rglob("*.py"))
    trees = {path: list(ast.walk(ast.parse(path.read_text()))) for path in paths}
    seen = set()
    for path, nodes in trees.items():
        used = {}
        for node in nodes:
            if isinstance(node, ast.Attribute) and node.attr in METHODS:
                used.setdefault(ast.unparse(node.value), set()).add(node.attr)
        if not re.search(r"^import (re|regex)$", path.read_text(), re.MULTILINE):
            continue
        module = import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
        for name, value in vars(module).items():
            methods = used.get(name, {"search"})
            for pattern in patterns_in(getattr(value, "__self__", value)):
                if pattern not in seen:
                    seen.add(pattern)
                    yield f"{module.__name__}.{name}", pattern, methods
        for node in nodes:
            match node:
                case ast.Call(ast.Attribute(ast.Name("re"), method), [ast.Constant(text), *_]):
                    if method in METHODS:
                        yield f"{module.__name__}:{node.lineno}", re.compile(text), {method}


def hostile_texts(pattern):
    """An opening and a unit to repeat, from the pattern's own marks and words."""
    source = pattern.pattern if isinstance(pattern.pattern, str) else ""
    marks = sorted(set(re.findall(r"[!-/:-@\[-`{-~]", source)))
    words = re.findall(r"(?<!\\)[a-z<>/]{3,}|[^\x00-\x7f]", source)
    words = words[:: len(words) // 4 + 1]
    common = ["a", "A", "1", " ", "\n", "中"]
    units = [*common, *marks, *words, "a ", "1 ", "aA", "a1", " \n"]
    units += [f"{a}{b}" for a, b in [*product("a ", marks), *product(words, " ")]]
    return [("", unit) for unit in units] + [*product([*marks, *words], "a ")]


def cpu_seconds(pattern, methods, opening, unit, size):
    text = f"{opening}{unit * (size // len(unit))}\x00"
    text = text if isinstance(pattern.pattern, str) else text.encode()
    if methods <= {"match", "fullmatch"}:
        apply = pattern.fullmatch if "fullmatch" in methods else pattern.match
    else:
        apply = pattern.findall
    began = time.thread_time()
    apply(text)
    return time.thread_time() - began


def is_superlinear(pattern, methods, opening, unit):
    """Eight times the text takes a quadratic pattern 64 times the processor's time."""

    def least(size, tries):
        return min(cpu_seconds(pattern, methods, opening, unit, size) for _ in range(tries))

    return least(SIZE, 1) > 0.005 and least(2 * SIZE, 2) > 30 * least(SIZE // 4, 3)


def weakness_of(pattern, methods):
    texts = hostile_texts(pattern)
    return next((text for text in texts if is_superlinear(pattern, methods, *text)), None)


def test_the_check_finds_a_quadratic_pattern():
    assert weakness_of(re.compile(r"\s+$"), {"sub"})


def test_no_pattern_of_ours_is_quadratic():
    found = {(n, p.pattern[:40]): weakness_of(p, methods) for n, p, methods in every_pattern()}
    assert len(found) > 40
    assert not [f"{name}: {text}" for name, text in found.items() if text]
