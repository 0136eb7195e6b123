"""What `compare` returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from wuglab.analysis.response_curves import Curves, named_curves
from wuglab.data.sorted_boards import SortData
from wuglab.data.space import Space
from wuglab.data.writing import check_report_folder, staged, write_csv
from wuglab.errors import InputError, listed, suggestion
from wuglab.fitting import verdict
from wuglab.fitting.comparison import Ranking
from wuglab.fitting.predictive import predictive_checks
from wuglab.fitting.selection import SELECTION_COLUMNS
from wuglab.fitting.sort_predictions import prediction_charts, sort_predictions

if TYPE_CHECKING:
    from wuglab.report.drawing import Picture

TABLES = (
    *("comparison", "parameters", "predictions", "differences", "participants", "profiles"),
    *("population", "selection", "checks"),
)


@dataclass(frozen=True, repr=False)
class Comparison:
    """Fitted and ranked models. Each table is also written as the CSV file of the same name."""

    ranking: Ranking
    options: dict[str, Any]

    @property
    def answer(self) -> str:
        """Which model predicts best, and whether unlabeled trials taught anything, in words."""
        return f"{verdict.answer(self.ranking)} {verdict.unlabeled_answer(self.ranking)}".strip()

    @property
    def winner(self) -> str | None:
        """The label of the model that reliably beats every other, or None."""
        return self.ranking.winner.candidate.label if self.ranking.winner else None

    @property
    def unlabeled_taught(self) -> bool:
        """Whether the answer says that unlabeled trials taught something."""
        return self.ranking.unlabeled_taught

    @property
    def theory_free_loss(self) -> float | None:
        """The theory-free predictor's held-out loss. It is None unless trials were held out."""
        return self.ranking.theory_free_loss

    @property
    def cautions(self) -> list[str]:
        """What to know before trusting the answer, such as estimates at a bound."""
        return verdict.cautions(self.ranking)

    @property
    def space(self) -> Space:
        """The features, ranges and categories that the models started from."""
        return self.ranking.people.space

    @property
    def comparison(self) -> pd.DataFrame:
        """One row a `model`, the best first.

        - `n_parameters`, `log_likelihood`, `aic`, `bic`: of the fit to all `n_scored` responses.
        - `heldout_log_loss`, from `heldout_low` to `heldout_high`: nats per scored response.
        - `behind_best`, from `behind_best_low` to `behind_best_high`: its excess over the best's.
        - `worse_than_best`: whether the best model wins against it.
        - `heldout_mc_error`, `log_likelihood_mc_error`: Monte Carlo errors.
        - `converged`, `at_bound`: whether the search settled, and the parameters at a bound.
        - `simulated`: whether a model made the responses.
        """
        return self.ranking.table

    @property
    def parameters(self) -> pd.DataFrame:
        """One row an estimate.

        - `model`, `parameter`; `participant` and `condition`, both empty if the fit is pooled.
        - `estimate`, from `low` to `high`: in the data's units, with its 95% interval.
        - `at_bound`, `interval_at_bound`: whether either reaches a bound of the search.
        - `converged`: whether the search settled.
        - `varies`: whether people differ on it, so that the estimate is the group's median.
        """
        return self.ranking.parameters

    @property
    def predictions(self) -> pd.DataFrame:
        """One row a `model` and trial: the trial table, with `p_<category>` for each category.

        Each is from the fit that includes that trial, and in a mixed fit is averaged over the
        group's response rules. Counts have a row an item. Sorts have the
        `observed` and `predicted` share for each card and bin, or if free for each two cards.
        """
        return pd.concat(self._predictions(), ignore_index=True)

    def _predictions(self) -> Iterable[pd.DataFrame]:
        if isinstance(self.ranking.data, SortData):
            return [self._sort_predictions]
        return self.ranking.trial_predictions()

    @cached_property
    def _sort_predictions(self) -> pd.DataFrame:
        return sort_predictions(self.ranking)

    @property
    def differences(self) -> pd.DataFrame:
        """One row a pair of models, if there are held-out scores.

        - `model`, `against`: the better one, and the other.
        - `advantage`, from `low` to `high`: the gap in held-out loss, with its 95% interval.
        - `mc_error`: the gap's Monte Carlo error.
        - `p_value`: of the gap, with Holm's correction for all the comparisons of `model`.
        - `wins`: whether that is under 0.05, and the gap is over twice its Monte Carlo error.
        """
        return self.ranking.differences

    @property
    def participants(self) -> pd.DataFrame:
        """One row a `model` and `participant`, with their `condition`.

        - `log_likelihood`, `heldout_log_likelihood`: of their `n_scored` responses.
        - `log_evidence`, `posterior`: only with random-effects selection.
        """
        return self.ranking.by_participant

    @property
    def profiles(self) -> pd.DataFrame:
        """One row a point on a profile of the likelihood.

        - `model`, `participant`, `condition`, `parameter`: which estimate it belongs to.
        - `value`, `drop`: the parameter's value, and the fall in log likelihood there.
        - `log_scale`: whether the parameter is searched on one.
        """
        return self.ranking.profiles

    @property
    def population(self) -> pd.DataFrame:
        """In a mixed or hierarchical fit, how parameters vary over people. Otherwise it is empty.

        - `model`, `condition`, `parameter`: the group, and what varies in it.
        - `statistic`: in a hierarchical fit, the median, mean or sd over people. In a mixed fit it
          is the spread: the sd of the log of determinism or bias, of the logit of lapse, or of
          repetition itself.
        - `estimate`, from `low` to `high`: with its 95% interval.
        - `converged`: whether there were enough draws.
        """
        return self.ranking.population

    @property
    def selection(self) -> pd.DataFrame:
        """How common each `model` is. It is empty unless each participant has their own evidence.

        - `frequency`: the expected share of people who follow the model.
        - `exceedance`: the probability that it is the commonest.
        - `omnibus_risk`: the probability that all are equally common.
        - `protected_exceedance`: the exceedance, allowing for that risk.
        """
        found = self.ranking.selection
        return found.models if found else pd.DataFrame(columns=SELECTION_COLUMNS)

    def fitted(self, model: str | None = None, group: str | None = None) -> Any:
        """A model at its estimates: the best by default. `group` is a condition or participant.

        After a mixed fit, it has the response rule of the median person.
        """
        fits = {fit.candidate.label: fit for fit in self.ranking.fits}
        if model is not None and model not in fits:
            raise InputError(f"'{model}' was not compared. {suggestion(model, fits)}")
        groups = [each.participant or each.condition for each in self.ranking.groups]
        name = groups[0] if group is None and len(groups) == 1 else str(group)
        if group is None and len(groups) > 1:
            raise InputError(f"Each group has its own fit. Name one with group: {listed(groups)}.")
        if name not in groups:
            raise InputError(f"There is no fit to the group {group}. {suggestion(name, groups)}")
        fit = fits[model] if model else self.ranking.fits[0]
        return fit.fits[groups.index(name)].model

    @cached_property
    def checks(self) -> pd.DataFrame:
        """Observed shares, beside the range that each fitted `model` gives. Empty for sorts.

        - `curve`, `measure`, `against`: the curve's number, and what its two axes show.
        - `condition`, `x`, `observed`: a point on it.
        - `low`, `high`, `outside`: the central 95% of simulations, and whether the point misses it.
        """
        return predictive_checks(self.ranking, list(self._curves.values()))

    @cached_property
    def _curves(self) -> dict[str, Curves]:
        if isinstance(self.ranking.data, SortData):
            return {}
        predicted = {fit.candidate.label: fit.probabilities for fit in self.ranking.fits}
        return named_curves(self.ranking.data, predicted)

    @cached_property
    def figures(self) -> "dict[str, Picture]":
        """The report's figures, by the names of their files."""
        from wuglab.report.comparison_page import comparison_figures

        sorts = isinstance(self.ranking.data, SortData)
        charts = prediction_charts(self.predictions) if sorts else []
        drawn = comparison_figures(self.ranking, self._curves, self.checks, charts)
        return {name: each.marked(self.ranking.data.simulated) for name, each in drawn.items()}

    def save(self, out: str | PathLike[str]) -> Path:
        """Write the report, tables and figures. Returns the report's path."""
        from wuglab.report.comparison_page import comparison_page

        folder = Path(out)
        check_report_folder(folder, TABLES, self.ranking.data.sources)
        with staged(folder) as scratch:
            (scratch / "figures").mkdir()
            for name, picture in self.figures.items():
                (scratch / "figures" / f"{name}.svg").write_text(picture.svg, "utf-8")
            for name in TABLES:
                large = name == "predictions"
                for part in self._predictions() if large else [getattr(self, name)]:
                    write_csv(part, scratch / f"{name}.csv")
            page = comparison_page(self.ranking, self.figures, self.checks, self.options)
            (scratch / "report.html").write_text(page, "utf-8")
        for family in ("responses", "over-time", "profile", "check", "people", "selection"):
            for file in (folder / "figures").glob(f"{family}-*.svg"):
                if file.stem.rpartition("-")[2].isdigit() and file.stem not in self.figures:
                    file.unlink()  # an earlier run's, which would pass for this one's
        return folder / "report.html"

    def __repr__(self) -> str:
        columns = ["model", "heldout_log_loss", "n_parameters", "log_likelihood", "aic", "bic"]
        table = self.comparison[columns].dropna(axis=1).round({"heldout_log_loss": 4})
        text = table.round(dict.fromkeys(columns[3:], 1)).to_string(index=False)
        answers = filter(None, [self.answer, verdict.selection_answer(self.ranking)])
        notes = [f"Note: {caution}" for caution in self.cautions]
        return "\n".join([*self.ranking.data.summary(), "", text, "", *answers, *notes])

    def _repr_html_(self) -> str:
        from wuglab.report.comparison_page import comparison_summary

        return comparison_summary(self.ranking)
