import socket

import pytest

from sessions import Compression, InvalidArgument


@pytest.mark.parametrize(
    ("name", "window"),
    [
        ("gpt-4", 8_192),
        ("gpt-4o-2024-08-06", 128_000),
        ("openai/gpt-4o", 128_000),
        ("ft:gpt-4o-mini-2024-07-18:acme::x1", 128_000),
        ("claude-3-5-sonnet-20241022", 200_000),
        ("anthropic:claude-haiku-4-5", 200_000),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", 200_000),
        ("models/gemini-2.5-pro", 1_048_576),
    ],
)
def test_for_model_takes_80_percent_of_the_window_with_no_network(name, window, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it used the network"))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: pytest.fail("it used the network"))
    settings = Compression.for_model(name)
    assert (settings.max_tokens, settings.threshold) == (int(0.8 * window), None)


def test_a_given_window_wins_and_other_options_pass_through():
    settings = Compression.for_model("gpt-4o", 10_000, keep_recent=3)
    assert (settings.max_tokens, settings.keep_recent) == (8_000, 3)


def test_an_unknown_model_needs_its_window():
    with pytest.raises(InvalidArgument, match="context_window="):
        Compression.for_model("our-own-model")
    assert Compression.for_model("our-own-model", context_window=4_096).max_tokens == 3_276
