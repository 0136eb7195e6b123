"""Every run of a study, and the rules for changing them.

Nothing here waits, reads a clock or touches the database. A call either raises a Refusal and
changes nothing, or notes in `changes` what has to be stored before its result is passed on.
"""

import hashlib
import hmac
import random
from collections.abc import Iterable
from typing import Any

from wuglab import limits
from wuglab.design.study import Study
from wuglab.server import tally
from wuglab.server.assignment import least_filled, least_used
from wuglab.server.deals import arrangements, deal
from wuglab.server.messages import Event, Join, Refusal
from wuglab.server.pairing import Pairing
from wuglab.server.progress import Progress, piles_by_card
from wuglab.server.recruiters import Recruiter
from wuglab.server.runs import BOTS, NEVER_BEGAN, PEOPLE, PILOTS, Changes, Run
from wuglab.server.versions import Version

SCREENED_OUT = "failed the screening sort"
_CODE_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"


class Lab:
    def __init__(
        self, study: Study, version: Version, pilot_key: str, rng: random.Random | None = None
    ) -> None:
        self.study, self.version, self.pilot_key = study, version, pilot_key
        self.rng = rng or random.SystemRandom()
        self.recruiter = Recruiter(study.recruitment, bool(study.boards))
        self.runs: dict[int, Run] = {}
        self.changes = Changes()
        self.pairing = Pairing(self)
        self._by_identity: dict[str, Run] = {}
        self._by_token: dict[str, Run] = {}

    def add(self, run: Run) -> None:
        self.runs[run.id] = self._by_identity[run.identity] = self._by_token[run.token] = run

    def take_changes(self) -> Changes:
        changes, self.changes = self.changes, Changes()
        return changes

    def of_pool(self, pool: str) -> list[Run]:
        return [r for r in self.runs.values() if r.pool == pool and r.version is self.version]

    def run_of(self, token: str) -> Run:
        run = self._by_token.get(_hashed(token))
        if run is None:
            raise Refusal(401, "token", "This token is unknown, or a newer tab has taken over.")
        return run

    def join(self, now: float, join: Join) -> Run:
        """Joining again gives the same run, and only the newest token reaches it."""
        pool, condition = self._pool(join)
        origin = self.recruiter.origin(join.link, pool == PEOPLE)
        recruited = origin["id"] and pool == PEOPLE
        who = f"id {origin['id'].casefold()}" if recruited else f"{pool} {_hashed(join.visitor)}"
        # Someone who is turned away may come back with another device, or when there is room.
        turned_away = None if self.recruiter.suits(join) or join.bot else "wrong-device"
        if who not in self._by_identity and not turned_away and condition is None:
            capped = pool == PEOPLE and self.study.recruitment.when_full == "stop"
            condition = least_filled(
                self._holders(pool, now), self.study.targets, capped, now, self.rng
            )
            turned_away = None if condition else "study-full"
        who, token = f"{turned_away} {who}" if turned_away else who, _hashed(join.token)
        run = self._by_identity.get(who)
        if self._by_token.get(token, run) is not run:
            raise Refusal(409, "token", "That token is in use. Make a new one.")
        if run is None:
            code = "".join(self.rng.choices(_CODE_LETTERS, k=8))
            origin |= {"model": join.bot} if join.bot else {}
            run = Run(len(self.runs) + 1, self.version, pool, who, token, code, now, origin)
            run.active = now
            if turned_away:
                self.end(now, run, turned_away)
            elif condition:
                self._assign(now, run, condition)
            self.changes.new_runs.add(run.id)
        elif run.token != token:
            del self._by_token[run.token]
            run.token, run.origin = token, run.origin | origin
            self.pairing.disconnect(run)
        run.seen, self.changes.runs[run.id] = now, run
        self.add(run)
        return run

    def _pool(self, join: Join) -> tuple[str, str | None]:
        if "pilot" not in join.link:
            return BOTS if join.bot else PEOPLE, None
        genuine = hmac.compare_digest(_hashed(join.link.get("key", "")), _hashed(self.pilot_key))
        if not genuine or join.link["pilot"] not in self.study.targets:
            raise Refusal(403, "link", "This is not one of the dashboard's pilot links.")
        return BOTS if join.bot else PILOTS, join.link["pilot"]

    def _holders(self, pool: str, now: float) -> list[Run]:
        return [run for run in self.of_pool(pool) if run.holds_a_place(now)]

    def _assign(self, now: float, run: Run, condition: str) -> None:
        count, run.condition = arrangements(self.study, condition), condition
        run.arrangement = least_used(self._holders(run.pool, now), condition, count, self.rng)
        seed = self.rng.getrandbits(63)
        run.deal = deal(self.study, condition, run.script, run.arrangement, seed)

    def record(self, now: float, run: Run, events: list[Event]) -> None:
        """All of them, or none. With none, it is a sign of life."""
        before, script = run.progress, run.script
        if events and events[0].seq <= before.stored:
            message = f"Events up to {before.stored} are stored already."
            raise Refusal(409, "replayed", message, stored=before.stored)
        if before.stored + len(events) > len(script["steps"]) + limits.EXTRA_EVENTS:
            raise Refusal(413, "too-many", "This run has too many events.")
        acts = [event for event in events if event.kind in ("answer", "move")]
        if events and run.exit in NEVER_BEGAN:
            raise Refusal(409, "ended", "Nothing is kept about someone who has not joined.")
        if acts and run.deal is None:
            raise Refusal(409, "ended", "This run has ended.")
        count = len(run.version.space.categories)
        after = before.after(events, script, run.deal, count)
        if script["paired"] and before.step <= script["task"][0] < after.step:
            self.pairing.require_finished(run)
        self.count(run, before, events)
        run.progress, run.seen, run.active = after, now, now if acts else run.active
        self.changes.events += [
            {"run": run.id, "seq": event.seq, "received": now, "body": body_of(event)}
            for event in events
        ]
        if after.screened_out > before.screened_out:
            self.exclude(run, SCREENED_OUT)
        if after.exit and (after.exit != before.exit or events):
            self.end(now, run, after.exit)

    def count(self, run: Run, before: Progress, events: Iterable[Event]) -> None:
        """Adds valid events to the run's tally, and the items that were picked to its deal."""
        piles: dict[Any, Any] = before.piles.copy()
        place = run.script["task"][0]
        for event in events:
            if event.kind == "answer" and "pool" in (step := run.script["steps"][event.step]):
                run.deal.fill_in(step["trial"], run.script["pools"][step["pool"]], event.card)
            tally.count_event(run, event)
            if event.step == place and "board" in (step := run.script["steps"][place]):
                if event.kind == "move":
                    piles[event.card] = event.pile
                elif event.kind == "answer" and run.pair:
                    tally.count_sort(run, step["board"], self.pairing.piles(run))
                elif event.kind == "answer":
                    found = piles_by_card(step["board"], run.deal.drawn[place], piles)
                    tally.count_sort(run, step["board"], found)

    def end(self, now: float, run: Run, exit: str) -> None:
        run.progress.exit, run.ended = exit, run.ended or now
        self.changes.runs[run.id] = self.changes.to_tell[run.id] = run
        self.pairing.leave(now, run)

    def exclude(self, run: Run, reason: str | None) -> None:
        """None takes the run back in. Partners made one board, so they go together."""
        for each in self.pairing.members(run):
            each.excluded, self.changes.runs[each.id] = reason, each

    def state(self, run: Run) -> dict[str, Any]:
        progress = run.progress
        state: dict[str, Any] = {"stored": progress.stored, "step": progress.step}
        if run.exit:
            state["exit"] = self.recruiter.farewell(run)
        if progress.score:
            state["score"] = progress.score
        return state


def body_of(event: Event) -> str:
    return event.model_dump_json(exclude_unset=True, exclude_none=True)


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
