"""What makes a design good. Each goal scores one, with higher better."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from wuglab.analysis.agreement import choices
from wuglab.data.arrays import UNLABELED, Flags, Floats
from wuglab.data.seeds import derived_seed
from wuglab.design.format import Analysis
from wuglab.design.leeway import Vary
from wuglab.design.plans import Plan
from wuglab.design.study import Study
from wuglab.errors import InputError, suggestion
from wuglab.learners.online.mixture import Mixture
from wuglab.planning.forecasts import SURE, Forecaster, Run, boundaries, boundary_probes
from wuglab.simulation.boards import mean_probabilities, sorter_for
from wuglab.simulation.plausible import Plausible
from wuglab.simulation.responding import responses_at

OBJECTIVES = ("recovery", "information", "disagreement")
_RESPONDERS = 40  # sampled for each schedule and draw of parameters


class Effort(NamedTuple):
    people: int  # for each model and condition, over all its draws
    draws: int  # of a model's parameters


@dataclass(frozen=True)
class Goal:
    models: list[Plausible]
    sign: ClassVar[int] = 1  # -1 if what is reported is an error

    @property
    def measure(self) -> str:
        raise NotImplementedError

    def usable(self, study: Study, mark: Vary) -> bool:
        """Whether this goal may make that change."""
        return True

    def check(self, study: Study) -> None:
        if study.boards:
            raise InputError("A board can be optimised only to discriminate.")

    def scores(self, study: Study, conditions: list[str], seed: int, effort: Effort) -> Floats:
        """One for each model."""
        return np.mean([self.in_condition(study, name, seed, effort) for name in conditions], 0)

    def faults(self, study: Study, conditions: list[str], seed: int, effort: Effort) -> Floats:
        """For each model, the share of learners that break a constraint."""
        return np.zeros(len(self.models))

    def in_condition(self, study: Study, condition: str, seed: int, effort: Effort) -> Floats:
        found = []
        for each in self.models:
            draws = self.draws(each, seed, effort.draws)
            own = []
            for number, model in enumerate(draws):
                people = max(1, effort.people // len(draws))
                forecaster = Forecaster.of(study, condition, derived_seed(seed, number), people)
                own.append(self.of_learner(study, condition, forecaster, model))
            found.append(np.mean(own))
        return np.array(found)

    def of_learner(self, study: Study, condition: str, forecaster: Forecaster, model: Any) -> float:
        raise NotImplementedError

    def overall(self, scores: Floats, before: Floats) -> float:
        return float(scores.mean())

    @staticmethod
    def draws(plausible: Plausible, seed: int, count: int, purpose: str = "") -> list[Any]:
        rng = np.random.default_rng(derived_seed(seed, plausible.label, purpose))
        return plausible.draws(1 if plausible.is_fixed else count, rng)


@dataclass(frozen=True)
class Discriminate(Goal):
    """Which model made one participant's responses, judged by its marginal likelihood."""

    objective: str = OBJECTIVES[0]
    one_boundary: bool = False
    scope: Analysis | None = None  # the study's own comparison of models, if it has one

    @property
    def measure(self) -> str:
        return {
            "recovery": "the chance of telling which model made one participant's responses",
            "information": "the bits that one participant's responses give about their model",
            "disagreement": "the share of items on which two models' likeliest answers differ",
        }[self.objective]

    def check(self, study: Study) -> None:
        if self.objective not in OBJECTIVES:
            raise InputError(
                f"There is no such --objective. {suggestion(self.objective, OBJECTIVES)}"
            )
        if len(self.models) < 2:
            raise InputError("To discriminate, give two models or more.")
        if self.one_boundary and (study.boards or not study.space.has_one_boundary):
            raise InputError(
                "--one-boundary needs trials, one continuous feature and two categories."
            )

    def faults(self, study: Study, conditions: list[str], seed: int, effort: Effort) -> Floats:
        """With `one_boundary`, the share of learners that end with several."""
        found = np.zeros(len(self.models))
        for name in conditions if self.one_boundary else ():
            forecaster = Forecaster.of(study, name, seed, max(2, effort.people // 4))
            for place, each in enumerate(self.models):
                draws = self.draws(each, seed, min(2, effort.draws))
                for model in draws:
                    # A step is at one crossing, however many the fitted mixture has.
                    model = (
                        model.replace(decision="posterior") if isinstance(model, Mixture) else model
                    )
                    second = forecaster.after(model, boundary_probes(study.space))[..., 1] > 0.5
                    several = np.diff(second, axis=1).sum(axis=1) > 1
                    found[place] += several.mean() / len(draws) / len(conditions)
        return found

    def in_condition(self, study: Study, condition: str, seed: int, effort: Effort) -> Floats:
        # Those who respond have draws of their own, so that no judge holds the true values.
        makers = [self.draws(each, seed, effort.draws, "makers") for each in self.models]
        judges = [self.draws(each, seed, 2 * effort.draws, "judges") for each in self.models]
        people = max(2, effort.people // max(map(len, makers)))
        forecaster = None if study.boards else Forecaster.of(study, condition, seed, people)
        chances, scored = self._predictor(study, condition, seed, people, forecaster)
        if self.objective == "disagreement":
            made = [np.array([chances(*run) for run in _runs([own], "maker")]) for own in makers]
            likeliest = np.array(
                [choices(own.reshape(-1, own.shape[3])).reshape(own.shape).mean(0) for own in made]
            )
            agreement = np.einsum("mptk,nptk,pt->mn", likeliest, likeliest, scored) / scored.sum()
            return ((1 - agreement).sum(axis=1) - (1 - agreement).diagonal()) / (len(made) - 1)
        making, judging = _runs(makers, "maker"), _runs(judges, "judge")
        rng = np.random.default_rng(derived_seed(seed, "responses"))
        heights: Iterable[Floats]
        if forecaster and any(model.repetition for model, _ in making + judging):
            luck = rng.random((people, len(making), _RESPONDERS, scored.shape[1]))
            heights = forecaster.heights_in_turn(making, judging, scored, luck)
        else:
            said, judged = (np.array([chances(*run) for run in own]) for own in (making, judging))
            heights = _independent_heights(said, judged, scored, rng)
        firsts = np.cumsum([0, *map(len, judges)])
        sources = np.repeat(np.arange(len(makers)), [len(own) * _RESPONDERS for own in makers])
        worth = [np.bincount(sources, self._worth(own, firsts, sources)) for own in heights]
        return (worth / np.bincount(sources)).mean(axis=0)

    def _worth(self, heights: Any, firsts: Any, sources: Any) -> Floats:
        likelihoods = np.exp(heights - heights.max(axis=1, keepdims=True))
        marginal = np.add.reduceat(likelihoods, firsts[:-1], axis=1) / np.diff(firsts)
        posterior, own = (
            marginal / marginal.sum(axis=1, keepdims=True),
            (np.arange(len(sources)), sources),
        )
        if self.objective == "recovery":
            return choices(posterior)[own]
        # With few draws a judge can be far too sure, and one such slip must not swamp the rest.
        return np.log2(0.999 * posterior.shape[1] * posterior[own] + 0.001)

    def _predictor(
        self, study: Study, condition: str, seed: int, people: int, forecaster: Forecaster | None
    ) -> tuple[Any, Flags]:
        """From a model and a run to (people, items, categories); and which items count."""
        if forecaster is None:
            plan = study.boards[condition]

            def of_board(model: Any, run: object) -> Floats:
                own = mean_probabilities(
                    sorter_for(model, plan), plan.board, derived_seed(seed, run)
                )
                return np.broadcast_to(own, (people, *own.shape))

            return of_board, np.broadcast_to(plan.pins < 0, (people, len(plan.pins)))
        scored = forecaster.classified
        if self.scope and condition in (self.scope.conditions or ()):
            scored = scored & np.isin(forecaster.phases, self.scope.phases or ())
            scored &= scored[:, ::-1].cumsum(axis=1)[:, ::-1] <= (
                self.scope.last or scored.shape[1]
            )
        if not scored.any():
            raise InputError(f"Nobody classifies anything in {condition}.")
        return forecaster.chances, scored


def _runs(draws: list[list[Any]], role: str) -> list[Run]:
    return [(model, (role, number)) for own in draws for number, model in enumerate(own)]


def _independent_heights(
    made: Floats, judged: Floats, scored: Flags, rng: np.random.Generator
) -> Iterator[Floats]:
    """For each person, the log likelihoods of sampled responses: (makers * responders, judges)."""
    for person, counted in enumerate(scored):
        logs = np.log(judged[:, person, counted].clip(SURE))
        luck = rng.random((len(made), _RESPONDERS, counted.sum()))
        responses = responses_at(made[:, person, counted][:, None], luck)
        responses = responses.reshape(len(made) * _RESPONDERS, -1)
        each = [(responses == k).astype(float) @ logs[..., k].T for k in range(logs.shape[2])]
        yield np.sum(each, axis=0)


@dataclass(frozen=True)
class Teach(Goal):
    sign = -1

    @property
    def measure(self) -> str:
        return "the expected share of errors in the last phase that has right answers"

    def usable(self, study: Study, mark: Vary) -> bool:
        """It may not make the test easier, or move what comes after it."""
        for condition in mark.conditions or ():
            names, test = [plan.name for plan in study.plans[condition]], _test_of(study, condition)
            moves = mark.what in ("mixture", "items")
            if mark.phase not in names[: names.index(test.name) + (not moves)]:
                return False
        return True

    def of_learner(self, study: Study, condition: str, forecaster: Forecaster, model: Any) -> float:
        tested = forecaster.classified & (forecaster.phases == _test_of(study, condition).name)
        chances, truth = forecaster.chances(model)[tested], forecaster.schedule.truth[tested]
        return float(chances[np.arange(len(truth)), truth].mean()) - 1

    def overall(self, scores: Floats, before: Floats) -> float:
        """Above all, the gain of the learner that gains least."""
        return float((scores - before).min() + 0.1 * (scores - before).mean())


def _test_of(study: Study, condition: str) -> Plan:
    for plan in reversed(study.plans[condition]):
        asked = [found for spec, found in plan.sets if plan.task_of(spec) == "classify"]
        if asked and (study.rule or all(found.names_all for found in asked)):
            return plan
    raise InputError(f"To teach, {condition} needs a phase of classifying that has right answers.")


@dataclass(frozen=True)
class Steer(Goal):
    target: float = 0
    sign = -1

    @property
    def measure(self) -> str:
        return f"the distance from a learner's final boundary to {self.target:g}"

    def usable(self, study: Study, mark: Vary) -> bool:
        plans = (plan for name in mark.conditions or () for plan in study.plans[name])
        return not any(is_labeled(plan) for plan in plans if plan.name == mark.phase)

    def check(self, study: Study) -> None:
        super().check(study)
        feature = study.space.features[0]
        if len(study.space.categories) != 2 or feature.levels:
            raise InputError("To steer takes two categories, and a continuous first feature.")
        if not feature.low <= self.target <= feature.high:
            raise InputError(f"--target {self.target:g} is outside the space ({feature}).")

    def of_learner(self, study: Study, condition: str, forecaster: Forecaster, model: Any) -> float:
        probes = boundary_probes(study.space)
        found = boundaries(probes[:, 0], forecaster.after(model, probes), rises(forecaster))
        return -float(np.abs(found - self.target).mean())


def is_labeled(plan: Plan) -> bool:
    return plan.phase.task != "one-back" and any(plan.feedback_of(spec) for spec, _ in plan.sets)


def rises(forecaster: Forecaster) -> bool:
    """Whether the second category is the one higher on the first feature."""
    x, labels = forecaster.schedule.items[..., 0], forecaster.schedule.label
    shown = labels != UNLABELED
    return not shown.any() or bool(((x[shown] - x[shown].mean()) * labels[shown]).sum() >= 0)
