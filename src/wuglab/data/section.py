"""The base of every table in a study file."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """An unknown key is a mistake, and is never ignored."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )
