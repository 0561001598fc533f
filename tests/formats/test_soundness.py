"""A step that is sent as it was stored must be one that repair would have left alone."""

from hypothesis import given, settings

from devkit.build import calls, result
from devkit.data import messages_of
from sessions.context.lazy_window import LazyWindow
from sessions.context.repair import needs_no_repair, repair
from sessions.context.step_writer import StepWriter, Variant
from sessions.log.writing import NewMessage
from sessions.messages.formats import FORMATS, accept
from sessions.models import rules_for
from tests.formats.histories import one_format


def sound_steps(format, payloads):
    format, rules = FORMATS[format], rules_for(format, None)
    messages = [
        NewMessage(accept(payload, format), format.name, 0, {}).message(seq)
        for seq, payload in enumerate(payloads, 1)
    ]
    sound = [
        step for step in LazyWindow().then(messages).steps if needs_no_repair(step, format, rules)
    ]
    for step in sound:
        stored = [(message.seq, message.raw) for message in step.messages]
        assert repair(StepWriter(step, format, rules, Variant())) == stored
    return sound


@settings(max_examples=1_000)
@given(one_format)
def test_on_any_history(history):
    sound_steps(history[0][0], [payload for _, payload in history])


def test_on_recorded_requests(format, dataset):
    requests = [messages_of(format, row["request"]) for row in dataset.recorded_requests(format)]
    assert [step for messages in requests for step in sound_steps(format, messages)]


def test_a_result_that_names_its_call_in_another_way_is_repaired():
    [call] = calls("5", format="responses")
    for named in ({"call_id": 5}, {"id": "5"}, {"call_id": 5, "id": "5"}):
        sound_steps("responses", [call, {"type": "function_call_output", "output": "42", **named}])
    assert sound_steps("responses", [call, result("5", "42", "responses")])
