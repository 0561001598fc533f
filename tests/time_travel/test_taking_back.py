"""A window without its last message must be the one that the fold had made before it."""

from hypothesis import given, settings
from hypothesis import strategies as st

from devkit.build import assistant, calls, reasoning, result, system, user
from sessions.context.lazy_window import LazyWindow
from sessions.log.writing import NewMessage
from sessions.messages.formats import FORMATS, accept

ITEMS = [
    user("Hi", "responses"),
    assistant("Hello", "responses"),
    *calls("a", format="responses"),
    result("a", "42", "responses"),
    reasoning("rs_1"),
    system("Be brief."),
    {"type": "compaction", "encrypted_content": "x"},
]


def least(window):
    """What an outline would list."""
    window = window.trimmed(0)
    return [[message.seq for message in step.messages] for step in window.steps], window.size


@settings(max_examples=500)
@given(st.lists(st.sampled_from(ITEMS), min_size=3, max_size=12), st.integers(0, 4))
def test_taking_a_message_back_undoes_the_fold_or_asks_for_more(items, keep):
    messages = [
        NewMessage(accept(item, FORMATS["responses"]), "responses", 0, {}).message(seq)
        for seq, item in enumerate(items, 1)
    ]
    window = LazyWindow().then(messages).trimmed(keep)
    while window.steps and (shorter := window.without(messages[-1].seq)):
        window, messages = shorter, messages[:-1]
        assert least(window) == least(LazyWindow().then(messages))
    assert window.unread or not window.steps
