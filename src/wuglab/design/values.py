"""The kinds of value that a study file's keys take."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictInt

from wuglab import limits


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_name(value: Any) -> Any:
    return str(value) if type(value) is int else value


Name = Annotated[
    str, Field(min_length=1), BeforeValidator(_as_name, json_schema_input_type=str | int)
]
Number = Annotated[float, Field(strict=True)]
Share = Annotated[Number, Field(ge=0, le=1)]
Count = Annotated[StrictInt, Field(ge=1, le=limits.TRIALS_PER_PARTICIPANT)]
Pair = Annotated[list[Number], Field(min_length=2, max_length=2)]
Numbers = Annotated[
    list[Number], BeforeValidator(as_list, json_schema_input_type=float | list[float])
]
Names = Annotated[
    list[Name], BeforeValidator(as_list, json_schema_input_type=str | int | list[str | int])
]
Point = Annotated[
    list[Number | str],
    BeforeValidator(as_list, json_schema_input_type=float | str | list[float | str]),
]
Region = Literal[True] | Pair | dict[str, Pair]
Selection = dict[str, Pair] | Names  # the cards in a region, or sets and cards by name
Texts = Annotated[list[str], BeforeValidator(as_list, json_schema_input_type=str | list[str])]
