"""What a ranking shows, in plain sentences that claim no more than it does."""

from collections import Counter

import numpy as np

from wuglab.data.arrays import UNLABELED
from wuglab.data.sorted_boards import SortData
from wuglab.fitting.comparison import Ranking
from wuglab.fitting.differences import Estimate
from wuglab.fitting.fits import ModelFit
from wuglab.fitting.surface import FEWEST_FOR_ROBUST
from wuglab.learners.online.static import Static

_IMPOSSIBLE = 1e-12


def answer(ranking: Ranking) -> str:
    best, *others = ranking.fits
    name, row = best.candidate.label, ranking.table.iloc[0]
    who = "simulated participants" if ranking.data.simulated else "participants"
    if not ranking.has_heldout:
        if not others:
            return f"{name} fits with a log likelihood of {row['log_likelihood']:,.1f}."
        lead = ranking.table["bic"].iloc[1] - row["bic"]
        noise = 2 * np.hypot(*ranking.table["log_likelihood_mc_error"].iloc[:2])
        caveat = ", which is within Monte Carlo error" if lead <= 2 * noise and noise else ""
        return (
            f"{name} has the lowest BIC, {lead:,.1f} below {others[0].candidate.label}{caveat}. "
            f"Nobody was held out, so this says nothing of other {who}."
        )
    loss = f"{row['heldout_log_loss']:.3f} nats per {ranking.people.unit}"
    if not others:
        return f"{name} predicts held-out {who} with a loss of {loss}."
    tied = [fit.candidate.label for fit in others if not ranking.advantage(best, fit).above_zero]
    if tied:
        return (
            f"No single model wins: {name} predicts held-out {who} best ({loss}), but these data "
            f"cannot tell it from {_joined(tied, 'or')}."
        )
    return f"{name} predicts held-out {who} best ({loss}), reliably better than every other model."


def unlabeled_answer(ranking: Ranking) -> str:
    """Sets the best model that learns from unlabeled trials against every one that does not."""
    if isinstance(ranking.data, SortData):
        return ""
    if not (ranking.data.sequences.labels == UNLABELED).any():
        return "Every trial was labeled, so these data say nothing about unlabeled trials."
    learning = [fit for fit in ranking.fits if fit.candidate.learns_from_unlabeled]
    ignoring = [fit for fit in ranking.fits if not fit.candidate.learns_from_unlabeled]
    if not ranking.twins():
        return (
            "To ask whether unlabeled trials taught anything, compare a learner with its twin "
            "and the baseline, as in prototype, prototype(unlabeled=ignore) and static."
        )
    if not ranking.has_heldout:
        return "Whether unlabeled trials taught anything is tested only on held-out participants."
    # A learner without its twin could lead for some other reason than unlabeled trials.
    learner = ranking.twins()[0][0]
    gain = ranking.advantage(learner, ignoring[0])
    pair = f"{learner.candidate.label} against {ignoring[0].candidate.label}"
    if _beats_all(ranking, learner, ignoring):
        if not any(isinstance(fit.candidate.asked, Static) for fit in ignoring):
            # Unlabeled items can also just sharpen a learner's curve, in people who never learn.
            return (
                f"Learning from unlabeled trials predicts better than ignoring them ({pair}: "
                f"{_gain(gain)}). That does not yet show that they taught anything: add the model "
                "static, to rule out that nobody learned at all."
            )
        return (
            "Unlabeled trials appear to have taught something: learning from them predicts better "
            f"than every model that ignores them ({pair}: {_gain(gain)})."
        )
    if _beats_all(ranking, ignoring[0], learning):
        return f"Models that ignore unlabeled trials predict better here ({pair}: {_gain(gain)})."
    return f"These data do not show that unlabeled trials taught anything ({pair}: {_gain(gain)})."


def cautions(ranking: Ranking) -> list[str]:
    found, people, groups = [], ranking.people, ranking.groups
    if ranking.has_heldout and len(people) < FEWEST_FOR_ROBUST:
        found.append(f"With only {len(people)} participants, comparisons are very uncertain.")
    if not ranking.has_heldout and ranking.settings.folds:
        found.append("Holding participants out needs at least two in each group that is fitted.")
    if ranking.has_heldout:
        chance = people.guessing_loss
        if ranking.table["heldout_high"].iloc[0] >= chance:
            found.append(
                f"Even the best model is not reliably better than guessing ({chance:.3f})."
            )
    for fit in ranking.fits:
        label = fit.candidate.label
        failed = sum(not each.converged for each in fit.fits)
        if failed:
            where = f" in {failed} of {len(groups)} fits" if len(groups) > 1 else ""
            found.append(f"{label}: the search did not converge{where}. Try more --starts.")
        estimates = ranking.parameters[ranking.parameters["model"] == label]
        bound = Counter(estimates.loc[estimates["at_bound"], "parameter"])
        if bound:
            found.append(
                f"{label}: at a bound of the search range: {_counted(bound, len(groups))}."
            )
        idle = Counter(
            name
            for each in fit.fits
            for axis in each.coordinates.idle
            for name in each.coordinates.readings(axis, 0.5)
        )
        if idle:
            found.append(f"{label}: not fitted, having no effect: {_counted(idle, len(groups))}.")
        impossible = int((fit.probabilities.take(people.chosen) < _IMPOSSIBLE).sum())
        if impossible:
            found.append(
                f"{label} calls {impossible:,} responses all but impossible, and they dominate its "
                "score. Leave lapse free."
            )
    return found


def _counted(counts: Counter[str], fits: int) -> str:
    names = [
        f"{name} ({count} of {fits} fits)" if fits > 1 else name for name, count in counts.items()
    ]
    return _joined(names, "and")


def _beats_all(ranking: Ranking, model: ModelFit, others: list[ModelFit]) -> bool:
    return all(ranking.advantage(model, other).above_zero for other in others)


def _gain(gain: Estimate) -> str:
    return (
        f"a gain of {gain.value:.4f} nats per trial, 95% interval {gain.low:.4f} to {gain.high:.4f}"
    )


def _joined(names: list[str], word: str) -> str:
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else names[0]
