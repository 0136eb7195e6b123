"""Learning curves as a logistic mixed model: correct ~ t * condition + (1 + t | participant)."""

from dataclasses import dataclass
from itertools import chain, combinations

import numpy as np
import pandas as pd
import scipy

from wuglab.analysis.mixed_logistic import fit_mixed
from wuglab.analysis.response_curves import bins_of
from wuglab.analysis.significance import holm
from wuglab.data.arrays import Floats, Integers
from wuglab.data.trials import Trials, answered
from wuglab.errors import InputError

MEASURES = {"start": (1, 0), "speed": (0, 1), "midway": (1, 0.5)}  # of intercept and slope


@dataclass(frozen=True)
class LearningCurves:
    """t runs from 0 at the first trial to 1 at the last. The first condition is the reference."""

    coefficients: pd.DataFrame
    means: pd.DataFrame  # accuracy in bins of trials, and who is left in each
    covariance: Floats
    influence: dict[tuple[str, ...], Floats]  # by conditions: each person's pull on coefficients
    conditions: list[str]
    log_likelihood: float
    converged: bool
    singular: bool  # the participants' own starts and speeds have a variance at zero
    first_trial: float
    last_trial: float

    def _line(self, condition: str) -> Floats:
        """The weights that give one condition's intercept and slope from the coefficients."""
        others = np.array(self.conditions[1:]) == condition
        return np.array([[1, 0, *others, *0 * others], [0, 1, *0 * others, *others]], dtype=float)

    def curve(self, condition: str, trials: Floats) -> Floats:
        """A typical participant's chance of being right."""
        intercept, slope = self._line(condition) @ self.coefficients["estimate"].to_numpy()
        return scipy.special.expit(
            intercept + slope * (trials - self.first_trial) / (self.last_trial - self.first_trial)
        )

    @property
    def contrasts(self) -> pd.DataFrame:
        """Differences between conditions in log odds. `p_holm` is corrected over the whole table.

        The standard errors are the jackknife's over participants, with Welch's degrees of
        freedom. The model's own are too small with few people, or when its curve does not fit.
        """
        rows, estimates = [], self.coefficients["estimate"].to_numpy()
        for measure, mix in MEASURES.items():
            for first, second in combinations(self.conditions, 2):
                weights = np.array(mix) @ (self._line(first) - self._line(second))
                error = df = np.nan
                if self.converged and {first, second} <= set(chain(*self.influence)):
                    error, df = self._jackknife(weights, {first, second})
                rows.append((measure, first, second, weights @ estimates, error, df))
        numbers = dict.fromkeys(["estimate", "standard_error", "df"], float)
        table = pd.DataFrame(rows, columns=["measure", "first", "second", *numbers]).astype(numbers)
        t = table["estimate"] / table["standard_error"]
        p = 2 * scipy.stats.t.sf(t.abs(), table["df"])
        return table.assign(t=t, p=p, p_holm=holm(np.asarray(p)))

    def _jackknife(self, weights: Floats, pair: set[str]) -> tuple[float, float]:
        samples = [own for names, own in self.influence.items() if pair & set(names)]
        df = np.array([len(own) - 1 for own in samples])
        variances = df * [np.var(own @ weights) for own in samples]
        if variances.sum() < 1e-12:
            return np.nan, np.nan
        # A small group that happens to look alike would be given the large one's degrees of
        # freedom, so they are capped at what equally varied people would have.
        welch = (parts.sum() ** 2 / (parts**2 / df).sum() for parts in (variances, 1 / (df + 1)))
        return np.sqrt(variances.sum()), min(welch)

    def __repr__(self) -> str:
        return self.coefficients.to_string(index=False)

    def _repr_html_(self) -> str:
        return self.coefficients.to_html(index=False)


def fit_learning_curves(rows: pd.DataFrame) -> LearningCurves:
    """`rows` has participant, condition, trial, correct and carried.

    The fit is Laplace's, as in lme4, to the responses that were really given.
    """
    rows = rows.dropna(subset="correct")
    means, rows = _means(rows), rows[~rows["carried"]]
    condition = pd.Categorical(rows["condition"]).remove_unused_categories()
    names, first, last = list(condition.categories), rows["trial"].min(), rows["trial"].max()
    if rows["participant"].nunique() < len(names) + 2 or rows["trial"].nunique() < 3:
        raise InputError(
            "Learning curves need three trials, and two more participants than conditions."
        )
    accuracy = rows.groupby("condition", observed=True)["correct"].mean()
    if accuracy.isin([0, 1]).any():
        name = accuracy.index[accuracy.isin([0, 1])][0]
        raise InputError(f"Responses in {name} are all right or all wrong, so there is no curve.")

    t = ((rows["trial"] - first) / (last - first)).to_numpy(float)
    marks = condition.codes[:, None] == np.arange(1, len(names))
    design = np.column_stack([np.ones(len(t)), t, marks, t[:, None] * marks])
    who = pd.factorize(rows["participant"])[0]
    fit = fit_mixed(design, rows["correct"].to_numpy(float), who)
    coefficients = pd.DataFrame(
        {
            "term": ["intercept", "t", *names[1:], *(f"t:{name}" for name in names[1:])],
            "estimate": fit.estimates,
            "standard_error": np.sqrt(fit.covariance.diagonal()),
        }
    )
    members = {name: np.unique(who[condition == name]) for name in names}
    return LearningCurves(
        coefficients,
        means,
        fit.covariance,
        _samples(fit.influence, members),
        names,
        fit.log_likelihood,
        fit.converged,
        fit.singular,
        first,
        last,
    )


def _samples(moves: Floats, members: dict[str, Integers]) -> dict[tuple[str, ...], Floats]:
    """A condition needs two people. If anyone is in several, everyone is one sample."""
    enough = {name: own for name, own in members.items() if len(own) > 1}
    if sum(map(len, members.values())) > len(moves):
        return {tuple(enough): moves}
    return {(name,): moves[own] for name, own in enough.items()}


def _means(rows: pd.DataFrame) -> pd.DataFrame:
    """Accuracy counts finishers. In each bin a person is responding, finished or absent."""
    real = rows.assign(
        responding=rows["participant"].where(~rows["carried"]),
        responded=rows["correct"].where(~rows["carried"]),
    )
    table = real.groupby(["condition", bins_of(rows["trial"]).rename("bin")], observed=True).agg(
        trial=("trial", "mean"),
        accuracy=("correct", "mean"),
        responding=("responding", "nunique"),
        finished=("participant", "nunique"),
        accuracy_of_responding=("responded", "mean"),
    )
    table = table.reset_index().drop(columns="bin")
    everyone = rows.groupby("condition", observed=True)["participant"].nunique()
    table.insert(5, "absent", everyone[table["condition"]].to_numpy() - table["finished"])
    return table.assign(finished=table["finished"] - table["responding"])


def accuracy_rows(trials: Trials, presented: pd.DataFrame) -> pd.DataFrame:
    """Time counts every presented trial, answered or not, and starts again with each problem.

    `correct` is empty where there is no response, or no right answer.
    """
    if not (answered(presented)["truth"] >= 0).any():
        raise InputError("No scored trial has a label or a truth, so none is right or wrong.")
    problem = np.searchsorted(trials.records.problem_starts, presented.index, "right")
    known = (presented[["response", "truth"]] >= 0).all(axis=1)
    return presented[["participant", "condition", "phase"]].assign(
        problem=problem,
        trial=presented.groupby(problem).cumcount() + 1,
        correct=(presented["response"] == presented["truth"]).astype(float).where(known),
        carried=False,
    )
