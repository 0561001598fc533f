"""An agent of the OpenAI Agents SDK whose model is scripted, and whose requests are checked."""

import json
from itertools import count

from agents import Agent, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call

from tests.support.rules import assert_valid

_ids = count()


@function_tool
def track(order: str) -> str:
    """Where an order is."""
    return f"Order {order} is in the Leeds depot."


def says(text):
    return [assistant_message(text, item_id=f"msg_{next(_ids)}")]


def calls(name, **arguments):
    number = next(_ids)
    return [function_call(name, arguments, call_id=f"call_{number}", item_id=f"fc_{number}")]


def scripted(*steps, name="support", tools=(track,), **options):
    return Agent(name=name, model=ScriptedModel(steps), tools=list(tools), **options)


def sent(agent):
    """The input of each request, all of which the provider would accept."""
    inputs = [call.input for call in agent.model.calls]
    for each in inputs:
        assert_valid("responses", {"input": each}, strict=True, sending=True)
    return inputs


def words(items):
    return json.dumps(items)


def user(text):
    return {"role": "user", "content": text}
