"""The lobby, and the pairs that it makes. Like the Lab, it only notes what must be stored."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING, Any

from wuglab.design.pairs import PARTNERS, IllegalMove, Pair
from wuglab.server.assignment import plays_with_a_model
from wuglab.server.messages import Refusal, Signal
from wuglab.server.runs import BOTS, Run

if TYPE_CHECKING:
    from wuglab.server.lab import Lab

HEARTBEAT_SECONDS = 3
_SILENT_SECONDS = 10


@dataclass(eq=False)
class _Waiter:
    run: Run
    since: float
    stage: str = "waiting"  # then "asked" and "ready"; or "away", after not answering
    other: "_Waiter | None" = None
    asked_at: float = 0


@dataclass(eq=False)
class Match:
    id: int
    runs: list[Run]
    model: str  # the other partner's SPEC, if there is only one run
    state: Pair
    round_began: float
    stand_in: Any = field(default=None, repr=False)  # the model, once it has been needed

    @property
    def live(self) -> bool:
        return not self.state.finished and not any(run.exit for run in self.runs)


def board_of(run: Run) -> dict[str, Any]:
    return run.script["steps"][run.script["task"][0]]["board"]


def first_state(board: dict[str, Any], seed: int) -> Pair:
    return Pair.start(board["pins"], len(board["bins"]), board["speed"], seed)


class Pairing:
    def __init__(self, lab: "Lab") -> None:
        self.lab = lab
        self.lobby: dict[int, _Waiter] = {}  # by run, the earliest first
        self.matches: dict[int, Match] = {}
        self._playing: dict[int, Match] = {}
        self._heard: dict[int, float] = {}  # by run: when its socket last spoke
        self._connected: set[int] = set()

    def add(self, now: float, match: Match) -> None:
        self.matches[match.id] = match
        if match.live:
            self._playing[match.id] = match
            self._heard |= {run.id: self._heard.get(run.id, now) for run in match.runs}

    def members(self, run: Run) -> list[Run]:
        return self.matches[run.pair].runs if run.pair else [run]

    def piles(self, run: Run) -> list[int]:
        return list(self.matches[run.pair or 0].state.piles)

    def require_finished(self, run: Run) -> None:
        if not (run.pair and self.matches[run.pair].state.finished):
            raise Refusal(409, "out-of-order", "The pair has not finished its board.")

    def is_here(self, now: float, run: Run) -> bool:
        return run.id in self._connected and now - self._heard[run.id] < _SILENT_SECONDS

    def disconnect(self, run: Run) -> None:
        self._connected.discard(run.id)

    def receive(self, now: float, run: Run, signal: Signal) -> None:
        due = run.script["paired"] and run.progress.step == run.script["task"][0]
        if not due and not run.exit:
            raise Refusal(409, "out-of-order", "This is not the time for a partner.")
        if signal.kind == "move":
            self._move(now, run, signal)
        self._connected.add(run.id)
        self._heard[run.id] = run.seen = run.active = now
        if signal.kind != "here":
            self._tell(run)
        if run.exit or run.pair:
            return
        waiter = self.lobby.setdefault(run.id, _Waiter(run, now))
        if signal.kind == "ready" and waiter.stage in ("asked", "away"):
            waiter.stage = "ready" if waiter.stage == "asked" else "waiting"
        if plays_with_a_model(run):
            self._pair(now, [run])
        elif waiter.other and waiter.stage == waiter.other.stage == "ready":
            if self.is_here(now, waiter.other.run):
                self._pair(now, [waiter.other.run, run])
        elif signal.kind != "here":
            self._introduce(now)

    def tick(self, now: float) -> None:
        for waiter in list(self.lobby.values()):
            run, settings = waiter.run, waiter.run.script["settings"]
            if waiter.other and now - waiter.asked_at > settings["ready_seconds"]:
                self._part(waiter, blamed=True)
            # Checked before new introductions, so that nobody is kept by one after another.
            if not waiter.other and now - waiter.since > self._patience(now, run):
                if settings["partner"] and waiter.stage == "waiting" and self.is_here(now, run):
                    run.stand_in = True
                    self._pair(now, [run])
                else:
                    self.lab.end(now, run, "no-partner")
        self._introduce(now)
        for match in list(self._playing.values()):
            self._watch(now, match)

    def leave(self, now: float, run: Run) -> None:
        """The run has reached an exit."""
        if waiter := self.lobby.pop(run.id, None):
            self._part(waiter, blamed=False)
        if match := self._playing.pop(run.pair or 0, None):
            for other in (other for other in match.runs if not other.exit):
                self.lab.end(now, other, "partner-left")

    def _patience(self, now: float, run: Run) -> float:
        """A bot need not wait when no other bot is on its way."""
        if run.pool == BOTS:
            others = (r for r in self.lab.of_pool(BOTS) if r.condition == run.condition)
            if not any(r is not run and not r.pair and r.status(now) == "live" for r in others):
                return min(_SILENT_SECONDS, run.script["settings"]["lobby_seconds"])
        return run.script["settings"]["lobby_seconds"]

    def _introduce(self, now: float) -> None:
        def queue(waiter: _Waiter) -> tuple[Any, ...]:
            run = waiter.run
            return run.version.number, run.pool, run.condition, run.excluded is None

        free = (w for w in self.lobby.values() if w.stage == "waiting" and self.is_here(now, w.run))
        for _, same in groupby(sorted(free, key=queue), queue):
            line = list(same)
            for two in zip(line[::2], line[1::2], strict=False):
                for waiter, other in (two, two[::-1]):
                    waiter.stage, waiter.other, waiter.asked_at = "asked", other, now
                    self._tell(waiter.run)

    def _part(self, waiter: _Waiter, blamed: bool) -> None:
        for each in (waiter, waiter.other) if waiter.other else ():
            each.stage = "away" if blamed and each.stage == "asked" else "waiting"
            each.other = None
            self._tell(each.run)

    def _pair(self, now: float, runs: list[Run]) -> None:
        number, seed, rng = len(self.matches) + 1, self.lab.rng.getrandbits(63), self.lab.rng
        for run, side in zip(runs, rng.sample(PARTNERS, 2), strict=False):
            del self.lobby[run.id]
            run.pair, run.side, self.lab.changes.runs[run.id] = number, side, run
            self._tell(run)
        model = runs[0].script["settings"]["partner"] if len(runs) == 1 else ""
        self.add(now, Match(number, runs, model, first_state(board_of(runs[0]), seed), now))
        self.lab.changes.pairs.append({"id": number, "seed": seed, "model": model, "made": now})

    def _move(self, now: float, run: Run, signal: Signal) -> None:
        match = self._playing.get(run.pair or 0)
        if match is None or signal.round != match.state.round:
            raise Refusal(409, "illegal", "That round is not in play.")
        cards = run.deal.drawn[run.progress.step]
        if signal.card is None or signal.card >= len(cards) or signal.bin is None:
            raise Refusal(422, "illegal", "A move needs one of this board's cards, and a bin.")
        before = match.state
        try:
            state = before.move(run.side, cards[signal.card], signal.bin)
        except IllegalMove:
            # The rules' own message has the card's number in the study, which both partners share.
            problem = "That card cannot go there." if before.owed(run.side) else "Wait your turn."
            raise Refusal(409, "illegal", problem) from None
        if match.model and state.round == before.round and not state.owed(run.side):
            from wuglab.server.model_partner import model_moves

            state = state.replay(model_moves(match, state))
        for number, move in enumerate(state.moves[len(before.moves) :], len(before.moves) + 1):
            own = move.partner == run.side
            self.lab.changes.pair_moves.append(
                {"pair": match.id, "number": number, "received": now}
                | {"side": move.partner, "card": move.card, "bin": move.bin}
                | {
                    "rt_ms": signal.rt_ms if own else None,
                    "input": signal.input if own else "model",
                }
            )
        match.state = state
        if state.round != before.round:
            match.round_began = now
            for each in match.runs:
                self._tell(each)
        if state.finished:
            del self._playing[match.id]

    def _watch(self, now: float, match: Match) -> None:
        settings = match.runs[0].script["settings"]
        silence = max(settings["reconnect_seconds"], 2 * HEARTBEAT_SECONDS)
        gone = [run for run in match.runs if now - self._heard[run.id] > silence]
        slow = now - match.round_began > settings["idle_seconds"]
        at_fault = gone or [run for run in match.runs if slow and match.state.owed(run.side)]
        if at_fault:
            del self._playing[match.id]
            # When both have lost their connection, the fault may well be the server's.
            blameless = len(match.runs) == 2 and not any(self.is_here(now, r) for r in match.runs)
            for run in match.runs:
                paid = blameless or run not in at_fault
                self.lab.end(now, run, "partner-left" if paid else "timed-out")

    def _tell(self, run: Run) -> None:
        self.lab.changes.to_tell[run.id] = run

    def status(self, now: float, run: Run) -> dict[str, Any]:
        """Cards go by this browser's own numbers. A partner's move shows when the round ends."""
        if run.exit:
            return {"stage": "ended", **self.lab.state(run)}
        if not run.pair:
            waiter = self.lobby.get(run.id) or _Waiter(run, now)
            left = run.script["settings"]["lobby_seconds"] - (now - waiter.since)
            return {"stage": waiter.stage, "seconds": max(0, left)}
        state, cards = self.matches[run.pair].state, run.deal.drawn[run.script["task"][0]]
        piles = list(state.piles)
        for move in (move for move in state.pending if move.partner == run.side):
            piles[move.card] = move.bin
        last = [p for p in state.placements[-2 * state.speed :] if p.round == state.round - 1]
        return {
            "stage": "finished" if state.finished else "playing",
            "pair": run.pair,
            "round": state.round,
            "owed": state.owed(run.side),
            "piles": [piles[card] for card in cards],
            "theirs": [cards.index(each.card) for each in last if 1 - run.side in each.picked_by],
            "overruled": any(each.coin == 1 - run.side for each in last),
        }
