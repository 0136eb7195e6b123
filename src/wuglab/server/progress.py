"""Where a participant is. It follows from their events alone, so a restart can replay them."""

from copy import copy
from dataclasses import dataclass, field
from typing import Any

from wuglab.data.layout import TASKS
from wuglab.server import practice
from wuglab.server.deals import Deal
from wuglab.server.messages import Event, Refusal
from wuglab.server.script import SLIDER_STOPS, Script, Step

_FIELDS = {
    "answer": {"step", "rt_ms", "input", "choice", "value", "answers", "card"},
    "move": {"step", "rt_ms", "input", "card", "pile", "place"},
    "log": {"step", "what", "detail"},
    "withdraw": set(),
}
_ALLOWED = {kind: {"seq", "kind", "at", *names} for kind, names in _FIELDS.items()}
_MOST_PILES = 10_000


@dataclass(slots=True)
class Progress:
    stored: int = 0
    step: int = 0
    exit: str | None = None
    last_at: float = 0  # of the last answer or move
    failures: int = 0  # at the quiz
    right: int = 0  # these three are towards a criterion
    asked: int = 0
    streak: int = 0
    piles: dict[int, int] = field(default_factory=dict)  # by the browser's number for the card
    places: dict[int, tuple[float, float]] = field(default_factory=dict)
    score: tuple[int, int] | None = None  # in practice
    screened_out: bool = False
    pixels_per_cm: float | None = None
    history: tuple[tuple[int, int | None], ...] = ()  # trials and choices, if any trial adapts

    @property
    def branch(self) -> int:
        """Which of an adaptive trial's options follows from the last response."""
        choice = self.history[-1][1] if self.history else None
        return -1 if choice is None else choice

    def picked(self, step: Step, deal: Deal) -> int:
        return deal.options[step["trial"]][self.branch]

    def after(self, events: list[Event], script: Script, deal: Deal, count: int) -> "Progress":
        """Or a Refusal. `count` is the number of categories."""
        ahead = copy(self)
        ahead.piles, ahead.places = self.piles.copy(), self.places.copy()
        for event in events:
            ahead.take(event, script, deal, count)
        return ahead

    def take(self, event: Event, script: Script, deal: Deal, count: int) -> None:
        if event.seq != self.stored + 1:
            message = f"Event {event.seq} came where {self.stored + 1} was due."
            raise Refusal(409, "out-of-order", message)
        if not event.model_fields_set <= _ALLOWED[event.kind]:
            raise _invalid(event, "has a field that belongs to another kind")
        self.stored += 1
        if event.kind == "log":
            if event.what is None:
                raise _invalid(event, "does not say what happened")
            if event.what == "resume":
                self._mind_the_gap(event, script)
            return
        if event.kind == "withdraw":  # even if some other exit got there first
            self.exit = "withdrawn"
            return
        # What someone did offline after too long a pause is still kept.
        if self.exit not in (None, "timed-out") or self.step == len(script["steps"]):
            raise Refusal(409, "ended", "This run has ended.")
        if event.step != self.step:
            raise Refusal(409, "out-of-order", f"Event {event.seq} is not for step {self.step}.")
        self._mind_the_gap(event, script)
        step, self.last_at = script["steps"][self.step], event.at
        if event.kind == "move":
            self._move(event, step, deal)
            return
        self.step = self._answer(event, step, script, deal, count)
        if self.step == len(script["steps"]):
            self.exit = self.exit or "complete"

    def _mind_the_gap(self, event: Event, script: Script) -> None:
        """A pair has time limits of its own."""
        first, last = script["task"]
        if first <= self.step <= last and not script["paired"] and self.exit is None:
            # The page before the task may be left open for any length of time.
            begun = self.step > first or self.piles
            if (
                begun
                and event.at - self.last_at > 60_000 * script["settings"]["longest_gap_minutes"]
            ):
                self.exit = "timed-out"

    def _answer(self, event: Event, step: Step, script: Script, deal: Deal, count: int) -> int:
        """The next step."""
        match step["type"]:
            case "trial":
                self._trial(event, step, deal, count)
                if script["pools"] and not step["practice"]:
                    self.history += ((step["trial"], event.choice),)
            case "check":
                passed = self.right / self.asked >= step["accuracy"]
                self.right, self.asked, self.streak = 0, 0, (self.streak + 1) * passed
                met = self.streak == step["blocks"]
                if met or self.step + 1 == step["skip_to"]:
                    self.streak = 0
                    return step["skip_to"]
            case "slider":
                _require_choice(event, SLIDER_STOPS, optional=event.input == "model")
            case "consent":
                _require_choice(event, 2)
                self.exit = "no-consent" if event.choice else None
            case "page":
                _require_choice(event, 1 + step.get("back", False))
                return self.step + (-1 if event.choice else 1)
            case "calibrate":
                if event.value is None:
                    raise _invalid(event, "needs a value")
                self.pixels_per_cm = event.value
            case "questions":
                _check_answers(event, step)
            case "quiz":
                _check_answers(event, step)
                if event.answers != step["right"]:
                    self.failures += 1
                    if self.failures == script["settings"]["quiz_attempts"]:
                        self.exit = "failed-quiz"
                    return self.step - step["pages"]
            case "board":
                self._sorted(event, step, deal)
        return self.step + 1

    def _trial(self, event: Event, step: Step, deal: Deal, count: int) -> None:
        task, truth = TASKS[deal.task[step["trial"]]], deal.truth[step["trial"]]
        options = count if task == "classify" else 2 if task == "one-back" and truth >= 0 else 0
        _require_choice(event, options, optional=not options or "deadline_ms" in step)
        if "pool" in step and (
            step["trial"] not in deal.options or event.card != self.picked(step, deal)
        ):
            raise _invalid(event, "is not about the item that was picked")
        if event.choice is not None and event.rt_ms is None:
            raise _invalid(event, "needs rt_ms")
        if task == "classify" and "counted" in step:
            self.asked, self.right = self.asked + 1, self.right + int(event.choice == truth)

    def _move(self, event: Event, step: Step, deal: Deal) -> None:
        if step["type"] != "board":
            raise _invalid(event, "is a move, and this step has no board of one's own")
        board, cards = step["board"], deal.drawn[self.step]
        if event.card is None or event.card >= len(cards):
            raise _invalid(event, "names no card on this board")
        if not board["free"] and board["pins"][cards[event.card]] >= 0:
            raise _invalid(event, "moves a pinned card")
        if event.pile is None:
            self.piles.pop(event.card, None)
        elif event.pile < (_MOST_PILES if board["free"] else len(board["bins"])):
            self.piles[event.card] = event.pile
        else:
            raise _invalid(event, "names no bin on this board")
        if event.place:
            self.places[event.card] = event.place

    def _sorted(self, event: Event, step: Step, deal: Deal) -> None:
        board = step["board"]
        piles = piles_by_card(board, deal.drawn[self.step], self.piles)
        if -1 in piles:
            raise _invalid(event, "ends a sort that has cards left")
        if step["practice"] and board["free"]:
            self.screened_out = not practice.is_sensible(piles)
        elif step["practice"]:
            loose = [card for card, pin in enumerate(board["pins"]) if pin < 0]
            self.score = sum(piles[card] == board["truth"][card] for card in loose), len(loose)
        self.piles, self.places = {}, {}


def piles_by_card(board: dict[str, Any], cards: list[int], piles: dict[int, int]) -> list[int]:
    """In the study's order, with -1 for a card that is in no pile."""
    found = [-1 if board["free"] else pin for pin in board["pins"]]
    for number, pile in piles.items():
        found[cards[number]] = pile
    return found


def _require_choice(event: Event, options: int, optional: bool = False) -> None:
    if not (optional if event.choice is None else event.choice < options):
        raise _invalid(event, f"needs a choice below {options}" if options else "takes no choice")


def _check_answers(event: Event, step: Step) -> None:
    if event.answers is None or len(event.answers) != len(step["fields"]):
        raise _invalid(event, f"needs {len(step['fields'])} answers")
    for asked, answer in zip(step["fields"], event.answers, strict=True):
        fits = answer in range(len(asked["options"])) if asked["options"] else type(answer) is str
        if not (fits or (answer is None and not asked["required"])):
            raise _invalid(event, f"has no valid answer to {asked['name']}")


def _invalid(event: Event, problem: str) -> Refusal:
    return Refusal(422, "invalid", f"Event {event.seq} {problem}.")
