"""Fitting one candidate to every group of participants, and scoring it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from wuglab.data.arrays import Floats, Integers
from wuglab.data.seeds import derived_seed
from wuglab.fitting.grid_search import grid_search
from wuglab.fitting.groups import Group, make_groups
from wuglab.fitting.likelihood import Likelihood
from wuglab.fitting.lineup import Candidate
from wuglab.fitting.responses import Responses, Scores
from wuglab.fitting.search import Fit, Task, multi_start
from wuglab.fitting.settings import Settings
from wuglab.fitting.trial_responses import People
from wuglab.fitting.trials.fit import fit_trials, suits
from wuglab.fitting.trials.marginal import marginal_probabilities, marginal_scores
from wuglab.fitting.trials.rules import RuleGroup
from wuglab.fitting.workers import SERIAL, Workers
from wuglab.learners.base import Parameterised
from wuglab.learners.coordinates import Coordinates

Report = Callable[[str, float], None]

_MOST_DONORS = 40
_MOST_EFFORT = 4
_TRIALS_PER_EVALUATION = 40_000


class Population(NamedTuple):
    """In a hierarchical fit, how the parameters vary over one group of people."""

    group: Group
    coordinates: Coordinates
    draws: Floats  # from the posterior of its means and spreads
    converged: bool


@dataclass(frozen=True)
class ModelFit:
    candidate: Candidate
    fits: list[Fit]  # one a group
    scores: Scores
    heldout: Scores | None
    probabilities: Floats  # by row, from the fit to each row's own group
    populations: Sequence[Population] = ()

    @property
    def converged(self) -> bool:
        return all(f.converged for f in self.fits) and all(p.converged for p in self.populations)


class _GroupFit(NamedTuple):
    fit: Fit
    scores: Scores
    heldout: Floats | None
    probabilities: Floats


def fit_candidate(
    candidate: Candidate,
    people: Responses,
    groups: list[Group],
    settings: Settings,
    workers: Workers,
    report: Report,
) -> ModelFit:
    parts = [(group, people.only(group.members)) for group in groups]
    results: list[_GroupFit] = []
    # Spread whichever there are enough of: the groups, or the steps of each search.
    if len(groups) > workers.count:
        arriving = workers.within("groups").each(
            partial(_fit_group, candidate, settings, SERIAL, _silent), parts
        )
    else:
        arriving = map(partial(_fit_group, candidate, settings, workers, report), parts)
    for result in arriving:
        results.append(result)
        if len(groups) > 1:
            report(f"{len(results)} of {len(groups)} fits", 0.9 * len(results) / len(groups))

    members = np.concatenate([group.members for group in groups])
    order = np.argsort(members)
    heldout, scores = None, results[0].scores
    if settings.by == "participant" and len(groups) > 1 and settings.folds:
        report("held-out scores", 0.9)
        responses = int(people.scored_counts.sum())
        models = [_for_new_people(r.fit, responses) for r in results]
        heldout = _score_by_others(models, members, people, settings.seed, workers.within("others"))
        # Fits to one person are noisy, the more so for a flexible model, which this alone would
        # penalise. So a new person is as likely to be like the others' pooled fit.
        pooled = replace(settings, by="pooled", intervals=False)
        names, conditions = [g.participant for g in groups], [g.condition for g in groups]
        everyone = make_groups(names, conditions, pooled)
        alike = fit_candidate(
            candidate, people, everyone, pooled, workers.within("pooled"), _silent
        )
        assert alike.heldout is not None
        heldout = heldout._replace(rows=np.logaddexp(heldout.rows, alike.heldout.rows) - np.log(2))
    elif all(result.heldout is not None for result in results):
        rows = np.hstack([r.heldout for r in results if r.heldout is not None])
        heldout = scores._replace(rows=rows[:, order])
    probabilities = np.vstack([result.probabilities for result in results])
    report("done", 1.0)
    return ModelFit(
        candidate,
        [result.fit for result in results],
        scores._replace(rows=np.hstack([result.scores.rows for result in results])[:, order]),
        heldout,
        probabilities[
            np.argsort(np.concatenate([people.rows_of(each.members) for each in groups]))
        ],
    )


def _silent(_stage: str, _done: float) -> None:
    pass


def for_search(candidate: Candidate, people: Responses) -> tuple[Likelihood, Coordinates]:
    """The likelihood that is cheap enough to search, and the same axes for the full model."""
    # Small groups can afford more effort, and need it: noise shrinks more slowly than evidence.
    effort = min(_MOST_EFFORT, max(1, _TRIALS_PER_EVALUATION // people.size))
    coordinates = _in_use(candidate.coordinates, people)
    model = coordinates.model
    searched = replace(coordinates, model=model.for_search(effort))
    repeats = effort if model.stochastic and searched.model is model else 1
    return Likelihood(searched, people, repeats), coordinates


def _in_use(coordinates: Coordinates, people: Responses) -> Coordinates:
    cheap = replace(coordinates, model=coordinates.model.for_search())
    return replace(cheap.without_idle(people.probe), model=coordinates.model)


def _fit_group(
    candidate: Candidate,
    settings: Settings,
    workers: Workers,
    report: Report,
    part: tuple[Group, Responses],
) -> _GroupFit:
    (group, people), seed = part, derived_seed(settings.seed, "search")
    (likelihood, coordinates), everyone = for_search(candidate, people), np.arange(len(people))
    training_sets = [np.setdiff1d(everyone, fold) for fold in group.folds]
    intervals = settings.intervals and not group.too_few
    task = Task(likelihood, training_sets, seed, settings.starts, intervals, workers, report)
    if not (len(coordinates) or candidate.personal or candidate.plugged_in):
        fit = Fit(coordinates, np.empty(0), True)
        fit = fit._replace(folds=[fit] * len(group.folds))
    elif settings.search == "multistart" and isinstance(people, People) and suits(candidate):
        fit = fit_trials(candidate, coordinates, people, task)
    else:
        fit = grid_search(settings.grid, task) if settings.search == "grid" else multi_start(task)
        folds = [each._replace(coordinates=coordinates) for each in fit.folds]
        fit = fit._replace(coordinates=coordinates, folds=folds)

    report("scoring", 0.9)
    jobs = [(fit, fit.model, people, True)]
    for own, fold, training in zip(fit.folds, group.folds, training_sets, strict=True):
        responses = int(people.scored_counts[training].sum())
        jobs.append((own, _for_new_people(own, responses), people.only(fold), False))
    (scores, probabilities), *by_fold = workers.each(_scored, jobs)
    heldout = None
    if by_fold:
        order = np.argsort(np.concatenate(group.folds))
        heldout = np.hstack([fold_scores.rows for fold_scores, _ in by_fold])[:, order]
    return _GroupFit(fit, scores, heldout, probabilities)


def _for_new_people(fit: Fit, responses: int) -> Parameterised:
    """Seeing no lapse in so many responses does not rule one out: Laplace's rule of succession.

    With a fitted lapse of zero, one stray response could decide the ranking.
    """
    model, least = fit.model, 1 / (responses + 2)
    fitted = any(axis.name == "lapse" for axis in fit.coordinates.axes)
    return model.with_checked({"lapse": least}) if fitted and model.lapse < least else model


def _scored(job: tuple[Fit, Parameterised, Any, bool]) -> tuple[Scores, Floats]:
    fit, model, people, predicts = job
    if not fit.spreads:
        return people.score(model)
    group = rule_group(fit, model)
    probabilities = marginal_probabilities(group, people) if predicts else np.empty(0)
    return marginal_scores(group, people), probabilities


def rule_group(fit: Fit, model: Parameterised) -> RuleGroup:
    spreads = {name: spread.estimate for name, spread in fit.spreads.items()}
    return RuleGroup(model, fit.coordinates.space, spreads)


def score_job(job: tuple[Parameterised, Responses]) -> tuple[Scores, Floats]:
    model, people = job
    return people.score(model)


def _scores_only(people: Responses, model: Parameterised) -> Scores:
    return people.score(model)[0]


def _score_by_others(
    models: list[Parameterised], owners: Integers, people: Responses, seed: int, workers: Workers
) -> Scores:
    """A held-out person has no parameters of their own, so is like any one of the others."""
    donors = np.random.default_rng(seed).permutation(len(models))[:_MOST_DONORS]
    by_donor = list(workers.each(partial(_scores_only, people), [models[d] for d in donors]))
    others = owners[donors, None] != np.arange(len(people))
    rows, weights = np.array([scores.rows for scores in by_donor]), others / others.sum(axis=0)
    return by_donor[0]._replace(rows=logsumexp(rows, axis=0, b=weights[:, None, :]))
