"""Fit several models to one data set, and rank them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wuglab.data.arrays import UNLABELED, Integers
from wuglab.data.seeds import participant_seeds
from wuglab.data.sorted_boards import SortData
from wuglab.data.trials import Trials
from wuglab.design.boards import BoardPlan
from wuglab.errors import InputError, suggestion
from wuglab.fitting.differences import Estimate, advantage, loss
from wuglab.fitting.estimates import parameter_table, profile_table
from wuglab.fitting.fits import ModelFit, fit_candidate
from wuglab.fitting.grid_search import grid_lines
from wuglab.fitting.groups import Group, make_groups
from wuglab.fitting.lineup import Candidate, line_up
from wuglab.fitting.responses import Responses
from wuglab.fitting.settings import Settings
from wuglab.fitting.sort_lineup import line_up_sorters
from wuglab.fitting.sort_responses import sorters_of
from wuglab.fitting.trial_responses import People
from wuglab.fitting.workers import Workers
from wuglab.learners.batch.sorter import Sorter
from wuglab.learners.model import Model

Progress = Callable[[str, str, float], None]


@dataclass(frozen=True)
class Ranking:
    """`fits` has the best first: by held-out loss, or by BIC where nobody could be held out."""

    data: Trials | SortData
    settings: Settings
    people: Responses
    names: pd.DataFrame  # each one's participant and condition
    groups: list[Group]
    fits: list[ModelFit]

    @property
    def has_heldout(self) -> bool:
        return self.fits[0].heldout is not None

    def advantage(self, first: ModelFit, second: ModelFit) -> Estimate:
        assert first.heldout is not None
        assert second.heldout is not None
        return advantage(first.heldout, second.heldout, self.people.scored_counts)

    def twins(self) -> list[tuple[ModelFit, ModelFit]]:
        """Pairs that differ only in whether unlabeled trials teach."""
        if isinstance(self.data, SortData) or not (self.data.sequences.labels == UNLABELED).any():
            return []

        def identity(fit: ModelFit) -> tuple[str, dict[str, Any]]:
            asked, aside = fit.candidate.asked, ("unlabeled", "unlabeled_weight", "self_label")
            return asked.name, {k: v for k, v in asked.given.items() if k not in aside}

        return [
            (learner, twin)
            for learner in self.fits
            for twin in self.fits
            if learner.candidate.learns_from_unlabeled
            and not twin.candidate.learns_from_unlabeled
            and identity(learner) == identity(twin)
        ]

    @cached_property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame([self._row(fit) for fit in self.fits])

    def _row(self, fit: ModelFit) -> dict[str, Any]:
        label, counts = fit.candidate.label, self.people.scored_counts
        estimates = self.parameters[self.parameters["model"] == label]
        size, height = sum(len(each.point) for each in fit.fits), fit.scores.values.sum()
        heldout = behind = Estimate(np.nan, np.nan, np.nan, np.nan)
        if fit.heldout is not None:
            heldout, behind = loss(fit.heldout, counts), self.advantage(self.fits[0], fit)
        return {
            "model": label,
            "n_parameters": size,
            "log_likelihood": height,
            "heldout_log_loss": heldout.value,
            "aic": 2 * size - 2 * height,
            "bic": _bic(fit, self.groups, counts),
            "heldout_low": heldout.low,
            "heldout_high": heldout.high,
            "behind_best": behind.value,
            "behind_best_low": behind.low,
            "behind_best_high": behind.high,
            "worse_than_best": behind.above_zero if fit.heldout is not None else None,
            "heldout_mc_error": heldout.monte_carlo_error,
            "log_likelihood_mc_error": fit.scores.monte_carlo_error,
            "converged": all(each.converged for each in fit.fits),
            "at_bound": "; ".join(estimates.loc[estimates["at_bound"], "parameter"].unique()),
            "n_scored": int(counts.sum()),
            "simulated": self.data.simulated,
        }

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Every pair, the better model first."""
        rows = [
            (first.candidate.label, second.candidate.label, *gap, gap.above_zero)
            for first, second in combinations(self.fits if self.has_heldout else [], 2)
            for gap in [self.advantage(first, second)]
        ]
        columns = ["model", "against", "advantage", "low", "high", "mc_error", "wins"]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def parameters(self) -> pd.DataFrame:
        return parameter_table(self.fits, self.groups).astype({"at_bound": bool})

    @cached_property
    def profiles(self) -> pd.DataFrame:
        return profile_table(self.fits, self.groups)

    @cached_property
    def by_participant(self) -> pd.DataFrame:
        people = self.names.assign(n_scored=self.people.scored_counts)
        parts = {
            fit.candidate.label: people.assign(
                log_likelihood=fit.scores.values,
                heldout_log_likelihood=np.nan if fit.heldout is None else fit.heldout.values,
            )
            for fit in self.fits
        }
        return _stacked(parts)

    def trial_predictions(self) -> Iterator[pd.DataFrame]:
        """One model at a time, since together they can be large."""
        assert isinstance(self.data, Trials)
        trials = self.data.without_other_columns()
        for fit in self.fits:
            yield _stacked({fit.candidate.label: trials.with_probabilities(fit.probabilities)})


class Contest(NamedTuple):
    data: Trials | SortData
    people: Responses
    participants: list[str]
    conditions: list[str]
    candidates: list[Candidate]

    @property
    def identity(self) -> list[Any]:
        """All that the fits depend on."""
        data: Any = self.data
        if isinstance(data, SortData):
            numbers = [(b.condition, *b.board[:3], b.sorters, b.piles) for b in data.boards]
        else:
            numbers = [*data.sequences, data.responses]
        return [numbers, self.participants, self.conditions, [c.asked for c in self.candidates]]


def on_trials(trials: Trials, models: Sequence[Model], settings: Settings) -> Contest:
    trials = trials.of_responders()
    seeds = participant_seeds(settings.seed, trials.participants)
    people = People(trials.sequences, trials.responses, seeds)
    return Contest(trials, people, trials.participants, trials.conditions, line_up(models, trials))


def on_sorts(
    data: SortData,
    plans: Mapping[str, BoardPlan],
    models: Sequence[Model | Sorter],
    settings: Settings,
) -> Contest:
    people, names, conditions = sorters_of(data, plans, settings.by == "condition", settings.seed)
    return Contest(data, people, names, conditions, line_up_sorters(models, people))


def rank(contest: Contest, settings: Settings, workers: Workers, progress: Progress) -> Ranking:
    data, people, participants, conditions, candidates = contest
    _check_grid(candidates, settings)
    groups = make_groups(participants, conditions, settings)

    def fit(candidate: Candidate) -> ModelFit:
        report, own = partial(progress, candidate.label), workers.within(candidate.label)
        return fit_candidate(candidate, people, groups, settings, own, report)

    fits = workers.together(fit, candidates)
    fits.sort(
        key=lambda fit: (
            _bic(fit, groups, people.scored_counts)
            if fit.heldout is None
            else -fit.heldout.values.sum()
        )
    )
    names = pd.DataFrame({"participant": participants, "condition": conditions})
    return Ranking(data, settings, people, names, groups, fits)


def _bic(fit: ModelFit, groups: list[Group], counts: Integers) -> float:
    """Each group's parameters are paid for by that group's own trials."""
    pairs = zip(fit.fits, groups, strict=True)
    penalty = sum(len(each.point) * np.log(counts[group.members].sum()) for each, group in pairs)
    return float(penalty - 2 * fit.scores.values.sum())


def _check_grid(candidates: list[Candidate], settings: Settings) -> None:
    free = {axis.name for candidate in candidates for axis in candidate.coordinates.axes}
    for name in settings.grid.keys() - free:
        raise InputError(f"--grid {name}: no model fits that. {suggestion(name, sorted(free))}")
    if settings.search == "grid":
        for candidate in candidates:
            grid_lines(candidate.coordinates, settings.grid)


def _stacked(by_model: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(by_model, names=["model", None]).reset_index(0).reset_index(drop=True)
