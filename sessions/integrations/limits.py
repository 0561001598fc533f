"""The model and the budget that an adapter was given."""

from typing import Any, NamedTuple

from sessions import Context, Model, Session
from sessions.integrations.fitting import model_for, tokens_of_prompt


class Limits(NamedTuple):
    """In each method, `name` is the framework's name for the model that it will call."""

    model: str | Model | None
    budget: int | None
    reserve_for_output: int

    def model_for(self, name: object) -> str | Model | None:
        return model_for(self.model, name, self.budget)

    async def prepare(
        self, session: Session, name: object, instructions: str | None = None, **options: Any
    ) -> Context:
        """`session.prepare()`, with room left for the instructions that the framework will add."""
        return await session.prepare(
            model=self.model_for(name),
            budget=self.budget,
            reserve_for_output=self.reserve_for_output + tokens_of_prompt(instructions),
            count=False,
            **options,
        )
