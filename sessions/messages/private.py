"""Attributes of a public record that are for the library alone.

FastAPI, Pydantic and `asdict()` write out every field of a dataclass. An `InitVar` is no field, so
they skip it. Give each a default, so that `replace()` carries it over.
"""

from dataclasses import InitVar
from typing import TYPE_CHECKING, Annotated, TypeVar

if TYPE_CHECKING:  # which would take an `InitVar` to be gone after `__init__`
    T = TypeVar("T")
    Private = Annotated[T, "private"]
else:
    Private = InitVar


def keep(record: object, names: tuple[str, ...], values: tuple[object, ...]) -> None:
    """For `__post_init__`, which is given the private values in the order of their declaration."""
    vars(record).update(zip(names, values, strict=True))
