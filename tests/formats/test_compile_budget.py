"""compile_budget: a context from a plain list."""

import copy
import threading

import pytest
from openai.types.chat import ChatCompletionMessage

from devkit.build import assistant, calls, result, system, turns, user
from sessions import InvalidArgument, InvalidMessage, compile_budget
from tests.support.rules import assert_valid

PROMPT = system("Be brief.")


class Words:
    def __init__(self):
        self.counted = 0

    def count(self, text):
        self.counted += 1
        return len(text.split())


class Watched(dict):
    """A message that knows whether it was taken in."""

    was_read = False

    def items(self):
        self.was_read = True
        return super().items()


async def test_a_list_that_fits_comes_back_equal_and_shares_nothing(format):
    messages = [*turns(2, format), user("Go.", format), *calls("a", format=format)]
    messages.append(result("a", "Sleet", format))
    original = copy.deepcopy(messages)

    compiled = await compile_budget(iter(messages), budget=1_000, format=format)

    assert (compiled.messages, compiled.dropped, compiled.omitted) == (messages, [], 0)
    assert (compiled.fits, compiled.strategy) == (True, "drop-oldest")
    compiled.messages[0].clear()
    assert messages == original


async def test_the_oldest_are_dropped_with_room_for_the_reply_the_prompt_and_the_tools():
    messages, tools = turns(20, words=5), [{"name": "look_up"}]  # 6 words + 4 tokens each

    compiled = await compile_budget(
        [system("Replaced."), *messages],
        budget=260,
        reserve_for_output=70,
        system_prompt="Be brief.",
        tools=tools,
        counter=Words(),
    )

    assert compiled.request() == {"messages": [PROMPT, *messages[-10:]], "tools": tools}
    assert (compiled.dropped, compiled.omitted) == (messages[:-10], 30)
    assert (compiled.tokens.total, compiled.tokens.budget) == (6 + 81 + 100 + 3, 190)
    assert [item.seq for item in compiled.items[1:]] == list(range(32, 42))


@pytest.mark.parametrize("strategy", ["drop-oldest", "sliding-window", "summarize"])
async def test_recent_turns_stay_even_if_they_do_not_fit(strategy):
    messages = [PROMPT, *turns(20)]

    compiled = await compile_budget(messages, budget=20, keep_recent=3, strategy=strategy)

    assert (compiled.messages, compiled.fits) == ([PROMPT, *messages[-6:]], False)
    assert (compiled.dropped, compiled.strategy) == (messages[1:-6], strategy)


@pytest.mark.parametrize(("keep_recent", "shown"), [(2, 4), (None, 20), (0, 2), (99, 40)])
async def test_a_sliding_window_keeps_only_the_recent_turns(format, keep_recent, shown):
    messages = turns(20, format)

    compiled = await compile_budget(
        messages, budget=9_000, format=format, strategy="sliding-window", keep_recent=keep_recent
    )

    assert (compiled.messages, compiled.omitted) == (messages[-shown:], 40 - shown)


async def test_summarize_puts_a_summary_in_place_of_what_is_dropped(format):
    messages = [PROMPT, user("My order number is 48213.", format), *turns(60, format)]

    compiled = await compile_budget(messages, budget=600, format=format, strategy="summarize")

    assert_valid(format, compiled.request(), strict=True)
    assert "48213" in compiled.summary and "48213" in str(compiled.messages[:2])
    assert compiled.dropped == messages[1 : 1 + compiled.omitted]
    assert compiled.messages[-4:] == messages[-4:]


async def test_a_summarizer_gets_exactly_what_is_dropped_and_only_when_needed():
    given = []

    async def summarizer(messages):
        given.extend(message.payload for message in messages)
        return "They talked."

    options = {"strategy": "summarize", "summarizer": summarizer}
    assert (await compile_budget(turns(40), budget=9_000, **options)).summary is None

    compiled = await compile_budget(turns(40), budget=400, **options)

    assert (compiled.summary, compiled.dropped, compiled.fits) == ("They talked.", given, True)


async def test_key_facts_stand_in_for_a_summarizer_that_fails():
    def summarizer(messages):
        raise TimeoutError

    messages = [user("My order number is 48213."), *turns(60)]

    compiled = await compile_budget(
        messages, budget=600, strategy="summarize", summarizer=summarizer
    )

    assert "48213" in compiled.summary


async def test_summarizing_never_costs_the_fit_and_drops_nothing_unsummarised():
    messages, given = [PROMPT, *turns(12)], []

    def summarizer(replaced):
        given[:] = [message.payload for message in replaced]
        return "They talked."

    for budget in range(30, 450, 7):
        plain = await compile_budget(messages, budget=budget)
        compiled = await compile_budget(
            messages, budget=budget, strategy="summarize", summarizer=summarizer
        )

        assert compiled.fits == plain.fits
        assert compiled.dropped == (given if compiled.summary else plain.dropped)


@pytest.mark.parametrize("strategy", ["drop-oldest", "sliding-window", "summarize"])
async def test_clip_shortens_a_last_step_that_is_too_large(strategy):
    messages = [*turns(30), user("Go."), *calls("a"), result("a", "word " * 5_000)]
    options = {"budget": 1_000, "strategy": strategy, "keep_recent": 2}

    clipped = await compile_budget(messages, clip=True, **options)

    assert not (await compile_budget(messages, **options)).fits
    assert clipped.fits and clipped.items[-1].clipped
    assert clipped.messages[-5:-1] == messages[-5:-1]


async def test_a_long_list_is_read_only_at_its_end_and_where_something_is_always_kept():
    loop = [message for n in range(2_000) for message in (*calls(f"c{n}"), result(f"c{n}", "-"))]
    given = [PROMPT, *turns(500), system("Later."), *turns(500), user("Go."), *loop]
    messages, counter = [Watched(message) for message in given], Words()

    compiled = await compile_budget(messages, budget=500, counter=counter)

    assert compiled.messages[:3] == [PROMPT, system("Later."), user("Go.")]
    assert 20 < sum(message.was_read for message in messages) < 100
    assert counter.counted < 100


async def test_thousands_of_messages_are_counted_off_the_event_loop():
    class Threads(set):
        def count(self, text):
            self.add(threading.current_thread() if "question-7." in text else None)
            return 1

    compiled = await compile_budget(turns(1_000), budget=10**6, counter=(threads := Threads()))

    assert compiled.messages == turns(1_000)
    assert len(threads) == 2 and threading.current_thread() not in threads


async def test_sdk_objects_are_taken_and_dropped_as_they_were_given():
    reply = ChatCompletionMessage(role="assistant", content="word " * 50)

    compiled = await compile_budget([user("A"), reply, user("B"), reply], budget=80)

    assert compiled.messages == [user("B"), assistant("word " * 50)]
    assert compiled.dropped[1] is reply


async def test_an_empty_list_makes_an_empty_context():
    compiled = await compile_budget([], budget=10)

    assert (compiled.messages, compiled.tokens.total, compiled.fits) == ([], 0, True)


async def test_a_bad_message_is_refused_with_its_place_and_its_format():
    with pytest.raises(InvalidMessage, match=r"messages\[1\].*looks like the gemini format"):
        await compile_budget([user("Hi"), assistant("Hello.", "gemini")], budget=100)


async def test_a_summarizer_of_the_wrong_type_is_refused_before_it_is_needed():
    with pytest.raises(InvalidArgument, match="must be a function"):
        await compile_budget([user("Hi")], budget=100, strategy="summarize", summarizer="gpt-5")


@pytest.mark.parametrize(
    "options",
    [
        {"messages": user("Hi")},
        {"budget": None},
        {"strategy": "newest"},
        {"keep_recent": -1},
        {"counter": len},
    ],
    ids=lambda options: list(options)[-1],
)
async def test_a_bad_option_is_refused_by_name(options):
    with pytest.raises(InvalidArgument, match=list(options)[-1]):
        await compile_budget(**{"messages": [user("Hi")], "budget": 100} | options)


async def test_a_sliding_window_fits_the_budget_unless_turns_were_asked_for(format):
    messages = turns(20, format)

    compiled = await compile_budget(messages, budget=100, format=format, strategy="sliding-window")

    assert compiled.fits and 20 < compiled.omitted < 38
    assert compiled.messages[-2:] == messages[-2:]
