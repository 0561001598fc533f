"""Fitting each request of a run to a budget, since a run is saved only when it ends."""

from itertools import accumulate

from pydantic_ai.messages import ModelMessage
from pydantic_ai.models import ModelRequestContext

from sessions import compile_budget
from sessions.integrations.pydantic_ai.decoding import messages_of, stored_in
from sessions.integrations.pydantic_ai.encoding import payloads_of


async def fitted(request: ModelRequestContext, budget: int, reserve: int) -> list[ModelMessage]:
    """The request's messages, which are left as they are if they fit."""
    parameters, given = request.model_request_parameters, request.messages
    instructions = "\n\n".join(part.content for part in parameters.instruction_parts or ())
    functions = [
        {"name": t.name, "description": t.description, "parameters": t.parameters_json_schema}
        for t in (*parameters.function_tools, *parameters.output_tools)
    ]
    groups = [[{"role": "system", "content": instructions}], *payloads_of(given)]
    context = await compile_budget(
        [payload for group in groups for payload in group],
        budget=budget,
        reserve_for_output=reserve,
        tools=[{"type": "function", "function": function} for function in functions],
        strategy="summarize",
        clip=True,
    )
    context.request()  # raises if it doesn't fit
    if not (context.omitted or context.summary or any(item.clipped for item in context.items)):
        return given
    # Pydantic AI tracks its messages by identity, so an unchanged one must stay the same object.
    whole = dict(zip(accumulate(map(len, groups)), [None, *given], strict=True))
    shown = messages_of(each for each in stored_in(context) if each.seq != 1)
    return [own if (own := whole.get(seq)) and own == new else new for seq, new in shown]
