"""One bot's requests. Like a browser, it tries again through an outage."""

import asyncio
import random
import secrets
import time
from typing import Any

import aiohttp
from pydantic_core import from_json, to_json
from yarl import URL

OUTAGES = (aiohttp.ClientError, TimeoutError, ConnectionError)


class Stuck(Exception):
    """A bot cannot go on."""


class Line:
    def __init__(self, client: aiohttp.ClientSession, url: URL, patience: float) -> None:
        self.client, self.url, self.patience = client, url, patience
        self.visitor, self.token, self.stored = secrets.token_urlsafe(16), "", 0
        self.waits: list[float] = []  # seconds from each event to its acknowledgement

    async def ask(self, path: str, body: Any = None, key: str | None = None) -> Any:
        headers = {
            "Authorization": f"Bearer {key or self.token}",
            "Content-Type": "application/json",
        }
        method, data, began = "GET" if body is None else "POST", to_json(body), time.monotonic()
        while True:
            try:
                async with self.client.request(
                    method, self.url / "api" / path, data=body and data, headers=headers
                ) as response:
                    text, problem = await response.read(), f"status {response.status}"
                if response.status < 500 and response.status != 429:
                    break
            except OUTAGES as error:
                problem = str(error) or type(error).__name__
            await self.back_off(began, problem)
        if response.content_type != "application/json":
            raise Stuck(f"{self.url} is not a wuglab study ({problem}).")
        reply = from_json(text)
        if not response.ok and reply.get("error") != "replayed":
            raise Stuck(reply.get("message", f"{self.url} is not a wuglab study ({problem})."))
        return reply

    async def back_off(self, began: float, problem: str) -> None:
        waited = time.monotonic() - began
        if waited > self.patience:
            raise Stuck(f"No answer from {self.url} for {self.patience:g} s: {problem}")
        await asyncio.sleep(min(2, 0.1 + waited / 4) * random.uniform(0.5, 1))

    async def join(self, model: str, link: dict[str, str], secret: str) -> dict[str, Any]:
        self.token = secrets.token_urlsafe(16)
        who = {"token": self.token, "visitor": self.visitor, "link": link, "bot": model}
        reply = await self.ask("join", who, secret)
        if reply["stored"] != self.stored:
            raise Stuck(
                f"{self.stored} events were acknowledged, and {reply['stored']} are stored."
            )
        return reply

    async def send(self, kind: str, **fields: Any) -> dict[str, Any]:
        event = {"seq": self.stored + 1, "kind": kind, "at": round(1000 * time.time()), **fields}
        began = time.perf_counter()
        state = await self.ask("events", {"events": [event]})
        if "error" in state:  # it was stored, and the reply was lost
            state = await self.ask("events", {"events": []})
        self.waits.append(time.perf_counter() - began)
        self.stored += 1
        return state
