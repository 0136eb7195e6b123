"""What a ranking shows, in plain sentences that claim no more than it does."""

from collections import Counter

import numpy as np

from wuglab.data.trials import Trials
from wuglab.errors import listed
from wuglab.fitting.comparison import Ranking
from wuglab.fitting.differences import Estimate, advantage
from wuglab.fitting.responses import Scores
from wuglab.fitting.surface import FEWEST_FOR_ROBUST

_IMPOSSIBLE = 1e-12
_CLEARLY = 0.95
_MISFIT_LEVEL = 0.1  # the test is cautious, and to overlook a misfit is the worse error


def answer(ranking: Ranking) -> str:
    """Which model predicts best, and how well."""
    if ranking.obstacles:
        return " ".join(["There is no verdict.", *ranking.obstacles])
    heldout, theory_free = ranking.fits[0].heldout, ranking.theory_free
    if heldout is None or theory_free is None:
        return _best(ranking)
    best = f"{_best(ranking)} {_yardstick(ranking, heldout, theory_free)}"
    gap = advantage(theory_free, heldout, ranking.people.scored_counts)
    if gap.above_zero:
        return (
            "Every model here misses something in these responses: a theory-free predictor is "
            f"reliably better than the best of them ({_gain(gap)}). {best}"
        )
    return f"{best} {_misfit(ranking)}".strip()


def _best(ranking: Ranking) -> str:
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
    if ranking.winner:
        return (
            f"{name} predicts held-out {who} best ({loss}), reliably better than every other model."
        )
    tied = [label for label, gap in ranking.gaps(best).items() if not gap.above_zero]
    return (
        f"No single model wins: {name} predicts held-out {who} best ({loss}), but these data "
        f"cannot tell it from {_joined(tied, 'or')}."
    )


def _misfit(ranking: Ranking) -> str:
    if not ranking.misfit_p_value < _MISFIT_LEVEL:
        return ""
    p_value = ranking.misfit_p_value
    shown = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
    return (
        "But it does not fit fully: it misses something that the theory-free predictor finds "
        f"({shown}), so the true account may be none of these."
    )


def _yardstick(ranking: Ranking, heldout: Scores, theory_free: Scores) -> str:
    counts = ranking.people.scored_counts
    totals = ranking.people.guessing, heldout.values, theory_free.values
    guessing, own, unaided = (-each.sum() / counts.sum() for each in totals)
    ends = f"from guessing ({guessing:.3f}) to the theory-free predictor ({unaided:.3f})"
    if own <= unaided:
        return f"It gets all of the way {ends}."
    return f"It gets {min((guessing - own) / (guessing - unaided), 0.99):.0%} of the way {ends}."


def unlabeled_answer(ranking: Ranking) -> str:
    """Sets the best model that learns from unlabeled trials against every one that does not."""
    if ranking.obstacles or not (ranking.has_unlabeled or isinstance(ranking.data, Trials)):
        return ""
    if not ranking.has_unlabeled:
        return "Every trial was labeled, so these data say nothing about unlabeled trials."
    if not ranking.twins():
        return (
            "To ask whether unlabeled trials taught anything, compare a learner with its twin "
            "and the baseline, as in prototype, prototype(unlabeled=ignore) and static."
        )
    if not ranking.has_heldout:
        return "Whether unlabeled trials taught anything is tested only on held-out participants."
    if len(ranking.people) < FEWEST_FOR_ROBUST:
        return f"To test whether unlabeled trials taught anything takes {FEWEST_FOR_ROBUST} people."
    # A learner without its twin could lead for some other reason than unlabeled trials.
    learner, ignoring = ranking.twins()[0][0], ranking.ignoring
    gain = ranking.advantage(learner, ignoring[0])
    pair = f"{learner.candidate.label} against {ignoring[0].candidate.label}"
    if ranking.unlabeled_taught:
        return (
            "Unlabeled trials appear to have taught something: learning from them predicts better "
            f"than every model that ignores them ({pair}: {_gain(gain)})."
        )
    if ranking.beats_all(learner, ignoring):
        return (
            f"Learning from unlabeled trials predicts better than ignoring them ({pair}: "
            f"{_gain(gain)}). That does not yet show that they taught anything: add the model "
            "static, to rule out that nobody learned at all."
        )
    learning = [fit for fit in ranking.fits if fit.candidate.learns_from_unlabeled]
    if ranking.beats_all(ignoring[0], learning):
        return f"Models that ignore unlabeled trials predict better here ({pair}: {_gain(gain)})."
    return f"These data do not show that unlabeled trials taught anything ({pair}: {_gain(gain)})."


def selection_answer(ranking: Ranking) -> str:
    if ranking.selection is None or ranking.obstacles:
        return ""
    best = ranking.selection.models.nlargest(1, "frequency").iloc[0]
    numbers = (
        f"expected frequency {best['frequency']:.2f}, protected exceedance probability "
        f"{best['protected_exceedance']:.3f}"
    )
    if best["protected_exceedance"] > _CLEARLY:
        return f"If people differ in their model, {best['model']} is the commonest ({numbers})."
    return (
        "If people differ in their model, none is clearly the commonest "
        f"({best['model']} leads: {numbers})."
    )


def cautions(ranking: Ranking) -> list[str]:
    found, people, groups = [], ranking.people, ranking.groups
    if ranking.below_chance and not ranking.obstacles:
        found.append(
            f"Reliably below chance, and still included: {listed(ranking.below_chance, 20)}. "
            "They may have swapped the response keys."
        )
    if any(group.too_few for group in ranking.pools):
        tests = ", and no model is called better" if len(people) < FEWEST_FOR_ROBUST else ""
        found.append(
            f"Fewer than {FEWEST_FOR_ROBUST} participants cannot show how people vary. So a fit "
            f"to so few has no intervals{tests}."
        )
    if not ranking.has_heldout and ranking.settings.folds:
        found.append("Holding participants out needs at least two in each group that is fitted.")
    if ranking.over_people:
        found.append(
            "Counts that are added up over people are taken as independent responses. If people "
            "differ, the intervals are too narrow and the gaps in BIC too large."
        )
    if ranking.settings.by == "hierarchical" and ranking.names["condition"].nunique() > 1:
        found.append(
            "All conditions are shrunk toward one group, which understates their differences. To "
            "compare parameters between conditions, use --by hierarchical-condition."
        )
    for fit in ranking.fits:
        label = fit.candidate.label
        failed = sum(not each.converged for each in fit.fits)
        if failed:
            where = f" in {failed} of {len(groups)} fits" if len(groups) > 1 else ""
            found.append(
                f"{label}: too few draws fell where the posterior lies{where}, so those estimates "
                "are unreliable. Raise --draws, or fix some parameters."
                if fit.populations
                else f"{label}: the search did not converge{where}. Try more --starts."
            )
        if not all(each.converged for each in fit.populations):
            found.append(
                f"{label}: the group's estimates and intervals would change with the seed. Raise "
                "--draws, or fix some parameters."
            )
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
        impossible = int(
            ((fit.probabilities.take(people.chosen) < _IMPOSSIBLE) * people.weights).sum()
        )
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


def _gain(gain: Estimate) -> str:
    return (
        f"a gain of {gain.value:.4f} nats per trial, 95% interval {gain.low:.4f} to {gain.high:.4f}"
    )


def _joined(names: list[str], word: str) -> str:
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else names[0]
