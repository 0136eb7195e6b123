"""What a browser or a bot may send. docs/protocol.md describes the exchange."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from wuglab import limits

Index = Annotated[int, Field(ge=0, le=10_000_000)]
Time = Annotated[float, Field(ge=0, le=1e13)]  # in milliseconds
Share = Annotated[float, Field(ge=0, le=1)]
Text = Annotated[str, Field(max_length=limits.TEXT_CHARACTERS)]
Short = Annotated[str, Field(max_length=500, pattern=r"^[^\x00]*$")]
Token = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{22,128}$")]
Input = Literal["key", "mouse", "touch", "pen", "box", "model"]


class Refusal(Exception):
    """Nothing has changed."""

    def __init__(self, status: int, error: str, message: str, **more: Any) -> None:
        super().__init__(message)
        self.status, self.body = status, {"error": error, "message": message, **more}


class _Message(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Join(_Message):
    token: Token  # made by the sender, so that a lost reply loses nothing
    visitor: Token  # the identity, if the link has no recruiter's id
    link: Annotated[dict[Short, Short], Field(max_length=30)] = {}
    screen: tuple[Index, Index] | None = None
    touch_only: bool = False
    bot: Annotated[str, Field(min_length=1, max_length=limits.SPEC_CHARACTERS)] | None = None


class Event(_Message):
    """An `answer` ends its step. The others leave the participant where they are."""

    seq: Index
    kind: Literal["answer", "move", "log", "withdraw"]
    at: Time
    step: Index | None = None
    rt_ms: Time | None = None
    input: Input | None = None
    choice: Index | None = None
    value: Annotated[float, Field(gt=0, le=1000)] | None = None
    answers: Annotated[list[Index | Text | None], Field(max_length=limits.NAMES + 1)] | None = None
    card: Index | None = None
    pile: Index | None = None
    place: tuple[Share, Share] | None = None
    what: Annotated[str, Field(pattern=r"^[a-z-]{1,30}$")] | None = None
    detail: Text | None = None


class Batch(_Message):
    events: Annotated[list[Event], Field(max_length=limits.EVENTS_AT_ONCE)]


class Signal(_Message):
    """Over the socket of someone who has, or awaits, a partner."""

    kind: Literal["hello", "here", "ready", "move"]
    token: Token | None = None
    round: Index | None = None
    card: Index | None = None
    bin: Index | None = None
    rt_ms: Time | None = None
    input: Input | None = None
