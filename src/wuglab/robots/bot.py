"""One bot's way through a study."""

import asyncio
import random
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import aiohttp
from pydantic_core import from_json

from wuglab.learners.batch.sorter import Sorter
from wuglab.learners.model import Model
from wuglab.robots.line import OUTAGES, Line, Stuck
from wuglab.robots.minds import PartnerMind, TrialMind, sorting
from wuglab.server.script import Step

DROPPED_OUT = "dropped-out"
_SILENCE_SECONDS = 15


class Habits(NamedTuple):
    model: Model | Sorter | None
    pace: float
    refresh: float
    drop_out: float
    patience: float
    seed: int


class _Leaving(Exception):
    pass


@dataclass
class Bot:
    line: Line
    habits: Habits
    label: str  # of its model
    link: dict[str, str]
    secret: str
    seed: int
    leaves: bool
    name: str = ""
    outcome: str = ""
    pair: int | None = None
    branch: int = -1  # the last response, which picks among the options ahead
    ahead: dict[int, Any] = field(default_factory=dict)
    # Each is added once it is acknowledged.
    responses: list[str | None] = field(default_factory=list)
    rounds: list[tuple[int, float, float]] = field(default_factory=list)  # moved, and saw it end

    async def take_part(self) -> None:
        self.rng, self.acts_left = random.Random(self.seed), float("inf")
        self.name = (await self.line.join(self.label, self.link, self.secret))["run"]
        state = self.view = await self.line.ask("run")
        if self.leaves:
            sizes = (
                len(s["board"]["pins"]) // 4 if "board" in s else 1 for s in self.view["steps"]
            )
            self.acts_left = self.rng.randint(1, max(1, sum(sizes) // 2))
        self.mind: TrialMind | None = None
        # Spread out, as people are.
        self.due = time.monotonic() - self.habits.pace * self.rng.random()
        try:
            while "exit" not in state:
                state = await self._do(state["step"], self.view["steps"][state["step"]])
            self.outcome = state["exit"]["name"]
        except _Leaving:
            self.outcome = DROPPED_OUT

    async def _do(self, place: int, step: Step) -> dict[str, Any]:
        answer: dict[str, Any] = {}
        match step["type"]:
            case "trial" | "slider":
                return await self._trial(place, step)
            case "check":
                return await self.line.send("answer", step=place)
            case "consent" | "page":
                answer = {"choice": 0}
            case "calibrate":
                answer = {"value": 40}
            case "quiz":
                answer = {"answers": step["right"]}
            case "questions":
                texts = (
                    self.rng.randrange(len(f["options"])) if f["options"] else "bot"
                    for f in step["fields"]
                )
                answer = {"answers": list(texts)}
            case "board":
                for card, pile in sorting(self.habits.model, step, self.seed):
                    await self._act("move", step=place, card=card, pile=pile)
            case "pair":
                if "exit" in (status := await self._with_a_partner(place)):
                    return status
        return await self._act("answer", step=place, **answer)

    async def _trial(self, place: int, step: Step) -> dict[str, Any]:
        self.mind = self.mind or TrialMind(self.habits.model, self.view, self.seed)
        picked = {}
        if "pool" in step:
            options = self.ahead.pop(place, None) or await self.line.ask(f"ahead/{place}")
            step = step | options[self.branch]
            picked, steps = {"card": step["card"]}, self.view["steps"]
            if place + 1 < len(steps) and steps[place + 1].get("pool") == step["pool"]:
                self.ahead[place + 1] = await self.line.ask(f"ahead/{place + 1}")
        choice = (self.mind.respond if step["type"] == "trial" else self.mind.slide)(step)
        self.branch = choice if step.get("task") == "classify" and choice is not None else -1
        state = await self._act("answer", step=place, choice=choice, **picked)
        if step.get("task") == "classify" and not step["practice"]:
            self.responses.append(self.view["categories"][choice])
        return state

    async def _think(self) -> None:
        self.acts_left -= 1
        if self.acts_left < 0:
            raise _Leaving
        if self.habits.pace:
            self.due = max(self.due + self.habits.pace, time.monotonic())
            await asyncio.sleep(self.due - time.monotonic())

    async def _act(self, kind: str, **fields: Any) -> dict[str, Any]:
        await self._think()
        state = await self.line.send(kind, rt_ms=1000 * self.habits.pace, input="model", **fields)
        if "exit" not in state and self.rng.random() < self.habits.refresh:
            await self._reload()
        return state

    async def _reload(self) -> None:
        await self.line.join(self.label, self.link, self.secret)
        await self.line.send("log", what="resume")
        await self.line.ask("run")

    async def _with_a_partner(self, place: int) -> dict[str, Any]:
        self.partner: PartnerMind | None = None
        self.moved: tuple[int, float] | None = None
        self.heard = time.monotonic()
        waiting = aiohttp.ClientWSTimeout(ws_receive=_SILENCE_SECONDS, ws_close=1)
        while True:
            try:
                address, problem = self.line.url / "api" / "partner", "the connection closed"
                async with self.line.client.ws_connect(address, timeout=waiting) as socket:
                    await socket.send_json({"kind": "hello", "token": self.line.token})
                    if status := await self._play(socket, place):
                        return status
            except OUTAGES as error:
                problem = str(error)
            await self.line.back_off(self.heard, problem)

    async def _play(self, socket: Any, place: int) -> dict[str, Any] | None:
        """The last status, or None if it has to connect again."""
        sent = None
        async for message in socket:
            if message.type != aiohttp.WSMsgType.TEXT:
                break
            status, self.heard = from_json(message.data), time.monotonic()
            stage, self.pair = status["stage"], status.get("pair", self.pair)
            if self.moved and status.get("round", 0) > self.moved[0]:
                self.rounds.append((*self.moved, time.perf_counter()))
                self.moved = None
            if stage in ("finished", "ended"):
                return status
            if stage == "refused" and status["error"] not in ("storage", "illegal"):
                raise Stuck(status["message"])
            if stage in ("ping", "asked", "away"):
                await socket.send_json({"kind": "here" if stage == "ping" else "ready"})
            elif (
                stage == "playing" and status["owed"] and sent != (status["round"], status["owed"])
            ):
                if self.partner is None:
                    board = (await self.line.ask("run"))["steps"][place]["board"]
                    self.partner = PartnerMind(self.habits.model, board, self.seed)
                (card, bin), sent = self.partner.pick(status), (status["round"], status["owed"])
                await self._think()
                if self.rng.random() < self.habits.refresh:
                    await self._reload()
                    break
                self.moved = status["round"], time.perf_counter()
                move = {"round": status["round"], "card": card, "bin": bin, "input": "model"}
                await socket.send_json({"kind": "move", "rt_ms": 1000 * self.habits.pace, **move})
        return None
