"""Published claims, and what a study's replication has at hand to check them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wuglab.analysis.board_findings import Sorted
from wuglab.analysis.design_findings import by_condition
from wuglab.analysis.findings import Chart, Panel
from wuglab.data.reading import read_trials
from wuglab.data.sorted_boards import read_known_boards
from wuglab.data.trials import Trials
from wuglab.design.study import Study
from wuglab.learners.model import Model
from wuglab.learners.spec import LEARNERS, AnySpec, as_any_model, as_model
from wuglab.simulation.boards import simulate_boards
from wuglab.simulation.participants import simulate_study
from wuglab.simulation.sliders import central_crossing

MODEL, COUNTS, SIMULATED = "model", "published counts", "simulated participants"
REPRODUCED, DIFFERS, NEEDS_PEOPLE = "reproduced", "differs", "needs-human-data"
# These are no fair test of a published claim, whether or not their criterion holds.
BY_CONSTRUCTION, TUNED, NEW_TEST = "by-construction", "tuned", "new-test"
VERDICTS = (REPRODUCED, DIFFERS, BY_CONSTRUCTION, TUNED, NEW_TEST, NEEDS_PEOPLE)
AVERAGED_OVER = 50


class Claim(NamedTuple):
    claim: str
    source: str
    published: str
    ours: str
    basis: str
    verdict: str
    criterion: str
    holds: str  # whether the criterion does: yes, no, or untested
    why: str = "a fair test of a published claim"

    def by_construction(self, why: str) -> "Claim":
        """It follows from how the model or the items were made."""
        return self._set_apart(BY_CONSTRUCTION, why)

    def tuned(self, why: str) -> "Claim":
        """It rests on something that was chosen after seeing the target."""
        return self._set_apart(TUNED, why)

    def new_test(self, why: str) -> "Claim":
        """The paper makes no such claim."""
        return self._set_apart(NEW_TEST, why)

    def _set_apart(self, verdict: str, why: str) -> "Claim":
        # Missing a published target in spite of an advantage is still a difference.
        if self.holds == "no" and verdict != NEW_TEST:
            return self._replace(why=why)
        return self._replace(verdict=verdict, why=why)


def checked(
    claim: str, source: str, published: str, ours: str, basis: str, criterion: str, holds: object
) -> Claim:
    verdict, answer = (REPRODUCED, "yes") if holds else (DIFFERS, "no")
    return Claim(claim, source, published, ours, basis, verdict, criterion, answer)


def about_people(claim: str, source: str, published: str, command: str = "analyze") -> Claim:
    """The responses were never published, and no simulation can stand in for them."""
    ours = f"not computed; wuglab {command} gives it for new data"
    return Claim(
        claim,
        source,
        published,
        ours,
        "none",
        NEEDS_PEOPLE,
        "people's responses",
        "untested",
        "the responses were not published",
    )


@dataclass
class Bench:
    """One study, with the thesis's parameter values for it."""

    study: Study
    seed: int
    settings: dict[str, dict[str, float]] = field(default_factory=dict)
    _runs: dict[Model, pd.DataFrame] = field(default_factory=dict)

    def model(self, spec: str, **changes: object) -> Any:
        """The defaults are Table 4.1's values, as shares of the range."""
        model = as_any_model(spec)
        return model.replace(**{**self.settings.get(model.name, {}), **model.given, **changes})

    def expected(self, model: Model, phase: str) -> pd.DataFrame:
        """Simulated trials with the probabilities behind them, which have no response noise."""
        if model not in self._runs:
            self._runs[model] = simulate_study(
                self.study, as_model(model), AVERAGED_OVER, self.seed, True
            )
        return self._runs[model][self._runs[model]["phase"] == phase]

    def participants(self, model: Model, seed: int) -> Trials:
        """The study at its target size."""
        return read_trials(simulate_study(self.study, model, None, seed), self.study.space)

    def sorts(self, model: AnySpec, participants: int | None = None, *conditions: str) -> Sorted:
        """A board study's simulated sorts, perhaps in only some of its conditions."""
        study = self.study
        table = simulate_boards(
            study, as_any_model(model), participants, self.seed, only=conditions
        )
        data = read_known_boards(table, study.space, study.known_boards)
        return [(each, study.boards[each.condition]) for each in data.boards]

    def share(self, model: Model, phase: str) -> pd.Series:
        """The mean chance of answering B, by condition."""
        return self.expected(model, phase).groupby("condition", observed=True)["p_B"].mean()

    def boundaries(self, model: Model, phase: str) -> pd.Series:
        """Where each condition's mean curve crosses one half. NaN if it does not."""
        found = {}
        for condition, rows in self.expected(model, phase).groupby("condition", observed=True):
            curve = rows.groupby("x")["p_B"].mean()
            found[condition] = central_crossing(
                curve.index.to_numpy(), curve.to_numpy()[None] - 0.5
            )[0]
        return pd.Series(found)

    def panel(self, model: Model, phase: str, title: str) -> Panel:
        return by_condition(title, self.expected(model, phase), "x", "p_B")


class Phenomenon(NamedTuple):
    """Something that people do. A model shows it if its effect is above the threshold."""

    name: str
    source: str
    measure: str
    threshold: float
    effect: Callable[[Bench, Any], float]  # raises InputError if the model cannot do the task

    @property
    def criterion(self) -> str:
        return f"{self.measure} is above {self.threshold:g}"

    def shown_by(
        self, bench: Bench, model: Model, claim: str, published: str, detail: str = ""
    ) -> Claim:
        effect = self.effect(bench, model)
        ours = f"effect {number(effect)}{detail}"
        return checked(
            claim, self.source, published, ours, MODEL, self.criterion, effect > self.threshold
        )

    def needs_unlabeled(self, bench: Bench) -> Claim:
        effects = [self.effect(bench, bench.model(name, unlabeled="ignore")) for name in LEARNERS]
        return checked(
            f"The {self.name} vanishes in learners that ignore unlabeled items",
            self.source,
            "implied",
            ", ".join(f"{name} {number(e)}" for name, e in zip(LEARNERS, effects, strict=True)),
            MODEL,
            f"{self.measure} is within {self.threshold / 10:g} of zero for all three",
            np.abs(effects).max() < self.threshold / 10,
        ).by_construction("the conditions differ only in the unlabeled items")


class Replication(NamedTuple):
    check: Callable[[Bench], tuple[list[Claim], list[Chart]]]
    phenomena: tuple[Phenomenon, ...] = ()
    settings: dict[str, dict[str, float]] = {}  # noqa: RUF012
    paper: str = "Gibson 2015"
    notes: tuple[str, ...] = ()  # what a reader should know of the paper


def number(value: float) -> str:
    return "none" if np.isnan(value) else f"{round(value, 3) + 0:.3g}"


def values(series: pd.Series) -> str:
    return ", ".join(f"{name} {number(value)}" for name, value in series.items())
