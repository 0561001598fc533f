"""The names that `sessions` exports."""

import ast
import inspect
from importlib import import_module

import sessions


def test_a_type_checker_sees_the_same_names_as_a_running_program():
    tree = ast.parse(inspect.getsource(sessions))
    typed = {
        name.asname: getattr(import_module(node.module), name.name)
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("sessions.")
        for name in node.names
    }

    assert typed == {name: getattr(sessions, name) for name in sessions.__all__}
