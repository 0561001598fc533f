import importlib
import sys

import pytest

from sessions import SessionsError


@pytest.mark.parametrize(
    ("adapter", "framework", "extra"),
    [
        ("openai_agents", "agents", "agents"),
        ("pydantic_ai", "pydantic_ai", "pydantic-ai"),
        ("adk", "google.adk", "adk"),
        ("langchain", "langchain", "langchain"),
        ("langgraph", "langgraph", "langgraph"),
    ],
)
def test_an_adapter_without_its_framework_names_the_extra(monkeypatch, adapter, framework, extra):
    monkeypatch.setitem(sys.modules, framework, None)
    monkeypatch.delitem(sys.modules, f"sessions.integrations.{adapter}", raising=False)
    with pytest.raises(ImportError, match=rf"pip install 'llm-sessions\[{extra}\]'") as raised:
        importlib.import_module(f"sessions.integrations.{adapter}")
    assert isinstance(raised.value, SessionsError)
