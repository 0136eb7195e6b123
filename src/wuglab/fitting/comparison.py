"""Fitted models in order, their tables, and what may be concluded from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from wuglab.analysis.soundness import below_chance, stray_values
from wuglab.data.arrays import UNLABELED, Integers
from wuglab.data.counts import Counts
from wuglab.data.sorted_boards import SortData
from wuglab.data.trials import Trials
from wuglab.errors import listed
from wuglab.fitting.differences import Estimate, advantage, as_family, loss
from wuglab.fitting.estimates import parameter_table, population_table, profile_table
from wuglab.fitting.fits import ModelFit
from wuglab.fitting.groups import Group
from wuglab.fitting.lineup import is_twin
from wuglab.fitting.misfit import misfit_p_value
from wuglab.fitting.responses import Responses, Scores
from wuglab.fitting.selection import Selection, select
from wuglab.fitting.settings import Settings
from wuglab.fitting.surface import FEWEST_FOR_ROBUST
from wuglab.fitting.theory_free import Predictions
from wuglab.fitting.trial_responses import People
from wuglab.fitting.yardsticks import fit_guessers
from wuglab.learners.online.static import Static, Unchanging

Data = Trials | Counts | SortData

_TOO_MANY_BELOW_CHANCE = 1 / 5


@dataclass(frozen=True)
class Ranking:
    """`fits` has the best first: by held-out loss, or by BIC where nobody could be held out."""

    data: Data
    settings: Settings
    people: Responses
    names: pd.DataFrame  # each one's participant and condition
    groups: list[Group]
    fits: list[ModelFit]
    unaided: Predictions | None  # the theory-free predictor's

    @property
    def has_heldout(self) -> bool:
        return self.fits[0].heldout is not None

    @property
    def has_unlabeled(self) -> bool:
        people: Any = self.people
        return people.unit == "trial" and bool((people.sequences.labels == UNLABELED).any())

    @property
    def theory_free(self) -> Scores | None:
        return None if self.unaided is None else Scores(self.unaided.scores[None])

    @cached_property
    def misfit_p_value(self) -> float:
        """That the theory-free predictor has nothing to add to the best model."""
        people = self.people
        if (
            self.unaided is None
            or not isinstance(people, People)
            or len(people) < FEWEST_FOR_ROBUST
        ):
            return np.nan
        return misfit_p_value(self.fits[0], self.groups, people, self.unaided.chances)

    @property
    def theory_free_loss(self) -> float | None:
        scores = self.theory_free
        return None if scores is None else loss(scores, self.people.scored_counts).value

    @property
    def pools(self) -> list[Group]:
        """The groups whose members share parameters, or a distribution of them."""
        return [each.group for each in self.fits[0].populations] or self.groups

    @property
    def over_people(self) -> bool:
        """Whether responses were added up over people, so that nobody can be told apart."""
        return isinstance(self.data, Counts) and self.data.over_people

    def advantage(self, first: ModelFit, second: ModelFit) -> Estimate:
        assert first.heldout is not None
        assert second.heldout is not None
        return advantage(first.heldout, second.heldout, self.people.scored_counts)

    def gaps(self, fit: ModelFit) -> dict[str, Estimate]:
        """Its advantage over each other model, with the tests corrected as one family."""
        others = [other for other in self.fits if other is not fit and self.has_heldout]
        gaps = as_family([self.advantage(fit, other) for other in others])
        return {other.candidate.label: gap for other, gap in zip(others, gaps, strict=True)}

    @cached_property
    def below_chance(self) -> list[str]:
        return below_chance(self.data) if isinstance(self.data, Trials) else []

    @cached_property
    def obstacles(self) -> list[str]:
        """Why there can be no verdict, in sentences. Usually there are none."""
        found = stray_values(self.data) if isinstance(self.data, Trials) else []
        if len(self.below_chance) >= _TOO_MANY_BELOW_CHANCE * len(self.names):
            found.append(
                f"{len(self.below_chance):,} of {len(self.names):,} participants are far below "
                f"chance ({listed(self.below_chance)}). Check that the responses and the labels "
                "name the categories in the same way."
            )
        if not found and not self._learner_beats_guessing():
            found.append(
                "No learner predicts these responses reliably better than guessing does. Check "
                "the columns of features, labels and responses, or try other models."
            )
        return found

    def _learner_beats_guessing(self) -> bool:
        learners = [fit for fit in self.fits if not isinstance(fit.candidate.asked, Unchanging)]
        best, counts = (learners or self.fits)[0], self.people.scored_counts
        guessing, guessers_bic = Scores(self.people.guessing[None]), -2 * self.people.guessing.sum()
        if isinstance(self.people, People):
            guessers = fit_guessers(self.people, self.pools, self.settings)
            guessing, guessers_bic = guessers.heldout or guessing, bic(guessers, self.pools, counts)
        if best.heldout is None:
            return bic(best, self.groups, counts) < guessers_bic
        gain = advantage(best.heldout, guessing, counts)
        return gain.above_zero if len(counts) >= FEWEST_FOR_ROBUST else gain.value > 0

    @cached_property
    def winner(self) -> ModelFit | None:
        """The model that reliably beats every other."""
        gaps = self.gaps(self.fits[0]).values()
        wins = gaps and all(gap.above_zero for gap in gaps) and not self.obstacles
        return self.fits[0] if wins else None

    @cached_property
    def unlabeled_taught(self) -> bool:
        """Whether the best learner that has a twin beats all that ignore unlabeled trials.

        `static` must be among them: unlabeled items can also just sharpen a learner's curve, in
        people who never learn.
        """
        has_baseline = any(isinstance(fit.candidate.asked, Static) for fit in self.fits)
        if not (has_baseline and self.has_heldout and self.twins()):
            return False
        return self.beats_all(self.twins()[0][0], self.ignoring) and not self.obstacles

    @property
    def ignoring(self) -> list[ModelFit]:
        return [fit for fit in self.fits if not fit.candidate.learns_from_unlabeled]

    def beats_all(self, fit: ModelFit, others: list[ModelFit]) -> bool:
        """Since every test must pass, they need no correction."""
        return all(self.advantage(fit, other).above_zero for other in others)

    def twins(self) -> list[tuple[ModelFit, ModelFit]]:
        """Pairs that differ only in whether unlabeled trials teach."""
        if not self.has_unlabeled:
            return []
        return [
            (learner, twin)
            for learner in self.fits
            for twin in self.fits
            if is_twin(twin.candidate.asked, learner.candidate.asked)
        ]

    @cached_property
    def table(self) -> pd.DataFrame:
        gaps = self.gaps(self.fits[0])
        return pd.DataFrame([self._row(fit, gaps.get(fit.candidate.label)) for fit in self.fits])

    def _row(self, fit: ModelFit, gap: Estimate | None) -> dict[str, Any]:
        label, counts = fit.candidate.label, self.people.scored_counts
        estimates = self.parameters[self.parameters["model"] == label]
        size, height = sum(k for k, _ in _sizes(fit, self.groups)), fit.scores.values.sum()
        heldout = behind = Estimate(np.nan)
        if fit.heldout is not None:
            heldout, behind = loss(fit.heldout, counts), gap or self.advantage(fit, fit)
        return {
            "model": label,
            "n_parameters": size,
            "log_likelihood": height,
            "heldout_log_loss": heldout.value,
            "aic": 2 * size - 2 * height,
            "bic": bic(fit, self.groups, counts),
            "heldout_low": heldout.low,
            "heldout_high": heldout.high,
            "behind_best": behind.value,
            "behind_best_low": behind.low,
            "behind_best_high": behind.high,
            "worse_than_best": None if fit.heldout is None else self._wins(behind),
            "heldout_mc_error": heldout.monte_carlo_error,
            "log_likelihood_mc_error": fit.scores.monte_carlo_error,
            "converged": fit.converged,
            "at_bound": "; ".join(estimates.loc[estimates["at_bound"], "parameter"].unique()),
            "n_scored": int(counts.sum()),
            "simulated": self.data.simulated,
        }

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Every pair, the better model first."""
        rows = []
        for place, first in enumerate(self.fits if self.has_heldout else []):
            for label, gap in list(self.gaps(first).items())[place:]:
                rows.append((first.candidate.label, label, *gap, self._wins(gap)))
        columns = ["model", "against", "advantage", "low", "high", "mc_error", "p_value", "wins"]
        return pd.DataFrame(rows, columns=columns)

    def _wins(self, gap: Estimate) -> bool:
        return gap.above_zero and not self.obstacles

    @cached_property
    def parameters(self) -> pd.DataFrame:
        return parameter_table(self.fits, self.groups).astype({"at_bound": bool})

    @cached_property
    def profiles(self) -> pd.DataFrame:
        return profile_table(self.fits, self.groups)

    @cached_property
    def population(self) -> pd.DataFrame:
        return population_table(self.fits, self.groups)

    @cached_property
    def log_evidence(self) -> pd.DataFrame | None:
        """(participants, models), where each has parameters of their own, and was held out."""
        if not (
            self.has_heldout and (self.settings.hierarchical or self.settings.by == "participant")
        ):
            return None
        columns = {fit.candidate.label: fit.heldout.values for fit in self.fits if fit.heldout}
        return pd.DataFrame(columns, self.names["participant"])

    @cached_property
    def selection(self) -> Selection | None:
        evidence = self.log_evidence
        return None if evidence is None or min(evidence.shape) < 2 else select(evidence)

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
        if self.log_evidence is not None and self.selection:
            for label, part in parts.items():
                part["log_evidence"] = self.log_evidence[label].to_numpy()
                part["posterior"] = self.selection.posteriors[label].to_numpy()
        return _stacked(parts)

    def trial_predictions(self) -> Iterator[pd.DataFrame]:
        """One model at a time, since together they can be large."""
        assert not isinstance(self.data, SortData)
        data = self.data.without_other_columns() if isinstance(self.data, Trials) else self.data
        for fit in self.fits:
            yield _stacked({fit.candidate.label: data.with_probabilities(fit.probabilities)})


def _sizes(fit: ModelFit, groups: list[Group]) -> list[tuple[int, Group]]:
    """The numbers of parameters that are paid for. Those that were integrated out are not."""
    if fit.populations:
        return [(2 * len(each.coordinates), each.group) for each in fit.populations]
    return [(each.n_parameters, group) for each, group in zip(fit.fits, groups, strict=True)]


def bic(fit: ModelFit, groups: list[Group], counts: Integers) -> float:
    """Each group's parameters are paid for by that group's own trials."""
    penalty = sum(k * np.log(counts[group.members].sum()) for k, group in _sizes(fit, groups))
    return float(penalty - 2 * fit.scores.values.sum())


def _stacked(by_model: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(by_model, names=["model", None]).reset_index(0).reset_index(drop=True)
