"""One stored run as rows of the exported tables."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from wuglab.data.layout import TASKS
from wuglab.data.sorted_boards import PLACERS
from wuglab.design.pairs import PARTNERS
from wuglab.design.schedule import ONE_BACK_ANSWERS
from wuglab.server.deals import Deal
from wuglab.server.pairing import first_state
from wuglab.server.progress import piles_by_card
from wuglab.server.runs import BOTS, NOT_OURS_TO_USE, run_name, status_of
from wuglab.server.script import SLIDER_STOPS, Step
from wuglab.server.versions import Version

Row = dict[str, Any]


@dataclass
class Record:
    """Times are in milliseconds since 1970."""

    run: Any  # its row in the database, as are the pair and its moves
    version: Version
    events: list[Row]
    pair: Any = None
    pair_moves: list[Any] = field(default_factory=list)

    @property
    def status(self) -> str:
        return status_of(self.run.exit, self.run.excluded, self.run.stand_in)

    def tables(self) -> dict[str, list[Row]]:
        run, found = self.run, defaultdict[str, list[Row]](list)
        if run.condition is not None and run.exit not in NOT_OURS_TO_USE:
            self._script, self._deal = self.version.scripts[run.condition], Deal.of_json(run.deal)
            self._add_responses(found)
        found["participants"].append(self._participant(found))
        who = {"participant": run_name(run.id, run.pool), "condition": run.condition}
        source = {"run_status": self.status, "simulated": run.pool == BOTS}
        source["model"] = json.loads(run.origin).get("model")
        return {name: [who | row | source for row in rows] for name, rows in found.items()}

    def _add_responses(self, found: dict[str, list[Row]]) -> None:
        steps, reloaded, attempts = self._script["steps"], False, defaultdict[int, int](int)
        moves, finished = defaultdict[int, list[Row]](list), set()
        for event in self.events:
            place, kind = event.get("step", 0), event["kind"]
            if kind == "log":
                reloaded |= event["what"] == "resume"
                found["events"].append(
                    {"event": event["what"], "detail": event.get("detail"), "time": event["at"]}
                )
            elif kind == "move":
                moves[place].append(event)
            elif (step := steps[place])["type"] in ("trial", "slider"):
                if "pool" in step:
                    self._deal.fill_in(
                        step["trial"], self._script["pools"][step["pool"]], event["card"]
                    )
                    finished.add(place)
                rows = found["practice" if step["practice"] else "trials"]
                answer = self._answer(step, event) | {"after_reload": reloaded}
                rows.append({"trial": len(rows) + 1, **self._trial(step), **answer})
                reloaded = False
            elif "fields" in step:
                attempts[place] += 1
                found["answers"] += _answers(step, event, attempts[place])
            else:
                finished.add(place)
        for place, step in enumerate(steps):
            if step["type"] in ("trial", "slider") and ("pool" not in step or place in finished):
                start = {"slider_start": self._value(step, self._deal.drawn.get(place))}
                planned = {"position": step["trial"] + 1, "practice": step["practice"]}
                found["schedules"].append(planned | self._trial(step) | start)
            elif step["type"] == "board" and moves[place]:
                self._add_board(
                    found, step, self._deal.drawn[place], moves[place], place in finished
                )
            elif step["type"] == "pair" and self.pair is not None:
                self._add_pair(found, step["board"], self._deal.drawn[place])

    def _features(self, item: list[float]) -> Row:
        pairs = zip(self.version.space.features, item, strict=True)
        return {f.name: f.levels[int(x)] if f.levels and x == x else x for f, x in pairs}

    def _named(self, code: int | None) -> Any:
        names = (*self.version.space.categories, *ONE_BACK_ANSWERS)
        return None if code is None or code < 0 else names[code]

    def _trial(self, step: Step) -> Row:
        deal, trial = self._deal, step["trial"]
        return {
            **{"phase": step["phase"], "block": step["block"], "task": TASKS[deal.task[trial]]},
            **self._features(deal.items[trial].tolist()),
            **{"label": self._named(deal.label[trial]), "truth": self._named(deal.truth[trial])},
        }

    def _value(self, step: Step, stop: int | None) -> float | None:
        if step["type"] != "slider" or stop is None:
            return None
        feature = self.version.space.features[step["feature"]]
        return round(feature.low + feature.span * stop / (SLIDER_STOPS - 1), 12)

    def _answer(self, step: Step, event: Row) -> Row:
        task, choice = TASKS[self._deal.task[step["trial"]]], event.get("choice")
        names: Any = {"classify": self.version.space.categories, "one-back": ONE_BACK_ANSWERS}
        response = names[task][choice] if task in names and choice is not None else None
        return {"response": response, "value": self._value(step, choice), **_timing(event)}

    def _cards(self, board: Row, cards: list[int], piles: list[int]) -> list[Row]:
        rows = []
        for card, (name, pile) in enumerate(zip(board["names"], piles, strict=True)):
            pin, truth = (board[each][card] for each in ("pins", "truth"))
            named = self._named if "items" in board else lambda code: _pile(board, code)
            features = self._features(board["items"][card]) if "items" in board else {}
            rows.append(
                {"item": name, **features, "label": named(pin), "pile": _pile(board, pile)}
                | {"truth": named(truth), "position": cards.index(card) + 1}
            )
        return rows

    def _add_board(
        self,
        found: dict[str, list[Row]],
        step: Step,
        cards: list[int],
        moves: list[Row],
        done: bool,
    ) -> None:
        board, piles = step["board"], dict[int, int]()
        sorts, log = ("practiceSorts", "practiceMoves") if step["practice"] else ("sorts", "moves")
        for number, move in enumerate(moves, 1):
            card, pile = move["card"], move.get("pile", -1)
            if piles.get(card, -1) != pile:
                piles.pop(card, None)  # so that the cards end in the order of their last placing
                piles |= {card: pile} if pile >= 0 else {}
            x, y = move.get("place", (None, None))
            where = {"item": board["names"][cards[card]], "pile": _pile(board, pile)}
            found[log].append({"move": number, **where, "left": x, "top": y, **_timing(move)})
        rounds = {cards[card]: turn for turn, card in enumerate(piles, 1)}
        shared: Row = {"board_finished": done}
        if board.get("policy") == "together":
            shared["pair"] = f"together-{self.run.id:04}"
        if "views" in board and len(board["views"][0]) < len(self.version.space.features):
            shared["view"] = "+".join(board["views"][0])
        for card, row in enumerate(self._cards(board, cards, piles_by_card(board, cards, piles))):
            found[sorts].append(row | shared | {"round": rounds.get(card)})

    def _add_pair(self, found: dict[str, list[Row]], board: Row, cards: list[int]) -> None:
        state, side, name = (
            first_state(board, self.pair.seed),
            self.run.side,
            f"pair-{self.pair.id:04}",
        )
        for move in self.pair_moves:
            if move.side == side:
                found["moves"].append(
                    {"pair": name, "move": len(found["moves"]) + 1, "round": state.round}
                    | {"item": board["names"][move.card], "pile": _pile(board, move.bin)}
                    | {
                        "rt_ms": move.rt_ms,
                        "input": move.input,
                        "answered_at": 1000 * move.received,
                    }
                )
            state = state.move(move.side, move.card, move.bin)
        shared = {"pair": name, "view": "+".join(board["views"][side])}
        shared |= {"partner": self.pair.model or None, "board_finished": state.finished}  # type: ignore[dict-item]
        rows = [row | shared for row in self._cards(board, cards, list(state.piles))]
        for each in state.placements:
            rows[each.card]["round"] = each.round
            rows[each.card]["placed_by"] = PLACERS[2 if each.picked_by == PARTNERS else each.by[0]]
            rows[each.card]["coin"] = None if each.coin is None else PLACERS[each.coin]
        found["sorts"] += rows

    def _participant(self, found: dict[str, list[Row]]) -> Row:
        run = self.run
        row = {"pool": run.pool, "exit": run.exit, "excluded": run.excluded}
        row |= {"joined_at": 1000 * run.joined, "ended_at": run.ended and 1000 * run.ended}
        if run.condition is None or run.exit in NOT_OURS_TO_USE:
            return row
        names, logs = self.version.space.categories, [each["event"] for each in found["events"]]
        times = [event["at"] for event in self.events if event["kind"] != "log"]
        gaps = (later - earlier for earlier, later in pairwise(times))
        calibrations = (event["value"] for event in self.events if "value" in event)
        return row | {
            "sides": "|".join(str(names[side]) for side in self._deal.sides(len(names))),
            "one_back_left": ONE_BACK_ANSWERS[self._deal.sides(2)[0]]
            if found["schedules"]
            else None,
            "pixels_per_cm": next(calibrations, None),
            "longest_pause_s": round(max(gaps, default=0) / 1000, 1),
            "reloads": logs.count("resume"),
            "focus_losses": logs.count("blur"),
            "errors": logs.count("error") + logs.count("refused"),
            "pair": self.pair and f"pair-{self.pair.id:04}",
            "partner": self.pair and self.pair.model,
        }


def _timing(event: Row) -> Row:
    return {"rt_ms": event.get("rt_ms"), "input": event.get("input"), "answered_at": event["at"]}


def _pile(board: Row, pile: int) -> Any:
    return None if pile < 0 else str(pile + 1) if board["free"] else board["bins"][pile]


def _answers(step: Step, event: Row, attempt: int) -> list[Row]:
    rows = []
    for place, (asked, answer) in enumerate(zip(step["fields"], event["answers"], strict=True)):
        text = asked["options"][answer] if type(answer) is int else answer
        right = answer == step["right"][place] if "right" in step else None
        rows.append(
            {"question": asked["name"], "attempt": attempt, "answer": text, "correct": right}
        )
    return rows
