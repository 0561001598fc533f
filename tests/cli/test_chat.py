import json

import pytest

from sessions.cli.streaming import StreamedModel
from tests.cli.histories import trip
from tests.support.provider import Failure, Provider, Reply


@pytest.fixture
def provider(monkeypatch):
    with Provider() as running:
        for name, value in running.environment.items():
            monkeypatch.setenv(name, value)
        yield running


def chat(cli, id, *lines, model="local", options=()):
    return cli("chat", id, "--model", model, *options, typed="".join(f"{x}\n" for x in lines))


def texts(cli, id):
    return [message["text"] for message in cli("show", id, "--json").json]


@pytest.mark.parametrize(("model", "format"), [("local", "openai"), ("claude-x", "anthropic")])
def test_a_chat_is_streamed_stored_and_resumed(cli, provider, model, format):
    provider.script += ["Hello, \x1b[2JAnn.", "You are Ann."]
    first = chat(cli, "a", "I am Ann.", "", model=model, options=["--system", "Be brief."])
    second = chat(cli, "a", "Who am I?", "/exit", "Unsent.", model=model)

    assert "Hello, \\u001b[2JAnn." in first.out and "You are Ann." in second.out
    request = provider.requests[-1]
    assert (request.format, request.violations, request.body["stream"]) == (format, [], True)
    assert all(text in json.dumps(request.body) for text in ("Be brief.", "I am Ann."))
    assert texts(cli, "a")[-2:] == ["Who am I?", "You are Ann."]
    assert cli("show", "a", "--json").json[-1]["usage"]


def test_the_slash_commands_work_on_the_session(cli, library, provider):
    library(trip)
    lines = "/context", "/compact allergies", "/search peanuts", "/fork b", "/rewind", "/help"
    out = chat(cli, "trip", *lines, "/etc/hosts is a path.").out

    assert "38 messages" in out and "% of the 28,000 allowed" in out
    assert "Checkpoint #39" in out and "Priya is allergic" in out
    assert len(texts(cli, "trip")) == 38
    assert texts(cli, "b")[36:] == ["/etc/hosts is a path.", "OK."]
    assert len(provider.requests) == 1


def test_a_chat_is_compressed_to_its_budget_in_the_other_providers_format(cli, library, provider):
    library(trip)
    provider.script.append("- The model's own summary.")
    options = "--budget", 1_200, "--provider", "anthropic", "--model-summaries"
    out = chat(cli, "trip", "Anything else?", options=options).out

    assert "Compressed:" in out
    assert "The model's own summary." in json.dumps(provider.requests[-1].body)
    assert not any(request.violations for request in provider.requests)


def test_a_failed_request_keeps_the_question_for_a_retry(cli, provider):
    provider.script += [Failure(401, "Bad key."), "First.", Reply("Second", stop="length")]
    failed = chat(cli, "a", "Hello?")
    assert failed.status == 1 and "Bad key." in failed.err and texts(cli, "a") == ["Hello?"]

    assert "cut off" in chat(cli, "a", "/retry", "/retry").out
    assert texts(cli, "a") == ["Hello?", "Second"]


def test_a_chat_needs_a_key_or_a_server(cli, monkeypatch, tmp_path):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    assert chat(cli, "a").refused("OPENAI_API_KEY", "--base-url")
    assert not list(tmp_path.iterdir())
    with Provider("Hi.") as server:
        assert "Hi." in chat(cli, "a", "Hello?", options=["--base-url", f"{server.url}/v1"]).out


@pytest.mark.parametrize("by_option", [True, False])
@pytest.mark.parametrize(("model", "sdk"), [("local", "OPENAI"), ("claude-x", "ANTHROPIC")])
def test_another_server_gets_only_the_key_that_is_named_for_it(
    cli, provider, monkeypatch, model, sdk, by_option
):
    for name in ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"{sdk}_{name}", "providers-own")
    monkeypatch.setenv(f"{sdk}_CUSTOM_HEADERS", "X-Token: providers-own")
    monkeypatch.setenv("SERVER_KEY", "servers-own")
    options = []
    if by_option:
        options = ["--base-url", provider.environment[f"{sdk}_BASE_URL"]]
        monkeypatch.delenv(f"{sdk}_BASE_URL")

    chat(cli, "a", "Hello?", model=model, options=options)
    chat(cli, "a", "Hello?", model=model, options=[*options, "--api-key-env", "SERVER_KEY"])

    unnamed, named = (str(request.headers) for request in provider.requests)
    assert "-own" not in unnamed and "servers-own" in named and "providers-own" not in named
    assert chat(cli, "a", model=model, options=["--api-key-env", "UNSET_KEY"]).refused("UNSET_KEY")


@pytest.mark.parametrize(
    ("url", "key"),
    [
        (None, "providers-own"),
        ("https://eu.api.openai.com/v1", "providers-own"),
        ("http://api.openai.com/v1", "none"),
        ("https://api.openai.com.example/v1", "none"),
        ("https://api.openai.com@example.invalid/v1", "none"),
    ],
)
def test_a_providers_key_is_chosen_only_for_its_own_address(monkeypatch, url, key):
    monkeypatch.setenv("OPENAI_API_KEY", "providers-own")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    assert StreamedModel("openai", "any", url, None).client.api_key == key  # nothing is sent


def test_a_chat_follows_its_models_rules_records_its_requests_and_retries_the_same(
    cli, library, provider
):
    library(trip)
    chat(
        cli, "trip", "Anything else?", "/retry", model="gemma-3-27b-it", options=("--budget", 1_200)
    )

    async def recorded(store):
        session = await store.session("trip")
        return (await session.sent((await session.history(limit=1))[0].seq)).messages

    first, again = provider.requests
    assert first.violations == [] and "[Summary" in json.dumps(first.body)
    assert first.body["messages"] == again.body["messages"] == library(recorded)


def test_a_chat_recovers_from_a_server_with_a_smaller_window(cli, library, provider):
    library(trip)
    provider.context_window = 1_200

    out = chat(cli, "trip", "Anything else?").out

    assert "too long" in out and texts(cli, "trip")[-2:] == ["Anything else?", "OK."]
    assert len(provider.requests) == 2
