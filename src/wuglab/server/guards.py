"""What every request has to get past: sizes, rates and the secret."""

import hmac
import time
from typing import TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

from wuglab import limits
from wuglab.server.messages import Refusal

Message = TypeVar("Message", bound=BaseModel)

_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_FROM_A_PROXY = ("forwarded", "x-forwarded-for", "x-forwarded-proto", "x-real-ip", "via")
_MOST_SENDERS = 100_000


class Rate:
    """Each sender may do so many at once, and then so many a second."""

    def __init__(self, burst: int, per_second: float) -> None:
        self._step, self._slack = 1 / per_second, (burst - 1) / per_second
        self._due: dict[object, float] = {}

    def require_room(self, sender: object) -> None:
        if self._due.get(sender, 0) - time.monotonic() > self._slack:
            raise Refusal(429, "rate", "Too many requests. Wait a moment, and try again.")

    def spend(self, sender: object) -> None:
        self.require_room(sender)
        now = time.monotonic()
        self._due[sender] = max(now, self._due.pop(sender, 0)) + self._step
        if len(self._due) > _MOST_SENDERS:
            del self._due[next(iter(self._due))]


class Secret:
    def __init__(self, secret: str) -> None:
        self._secret, self._guesses = secret.encode(), Rate(*limits.SIGN_INS)

    def require(self, request: Request) -> None:
        self._guesses.require_room(address_of(request))
        if not hmac.compare_digest(bearer(request).encode(), self._secret):
            self._guesses.spend(address_of(request))
            raise Refusal(401, "secret", "That needs the dashboard's secret.")


def bearer(request: Request) -> str:
    return request.headers.get("authorization", "").removeprefix("Bearer ")


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def is_local(request: Request) -> bool:
    """From this computer itself, and not passed on by a proxy on it."""
    direct = not any(name in request.headers for name in _FROM_A_PROXY)
    return direct and address_of(request) in _LOOPBACK and request.url.hostname in _LOOPBACK


async def received(request: Request, kind: type[Message]) -> Message:
    # Another site's page can send only other types without asking first.
    if not request.headers.get("content-type", "").startswith("application/json"):
        raise Refusal(415, "malformed", "Send application/json.")
    body = b""
    try:
        async for part in request.stream():
            body += part
            if len(body) > limits.REQUEST_BYTES:
                raise Refusal(413, "too-large", f"The limit is {limits.REQUEST_BYTES:,} bytes.")
    except ClientDisconnect:
        raise Refusal(400, "malformed", "The request was cut off.") from None
    return parsed(body, kind)


def parsed(text: str | bytes, kind: type[Message]) -> Message:
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"]))[:200]
        raise Refusal(422, "malformed", f"{place}: {first['msg']}".lstrip(": ")) from None
