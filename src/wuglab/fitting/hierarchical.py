"""Hierarchical fits: each participant has parameters of their own, drawn from their group's."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from wuglab import limits
from wuglab.data.arrays import Floats
from wuglab.data.seeds import derived_seed
from wuglab.errors import InputError
from wuglab.fitting import population
from wuglab.fitting.bank import Bank
from wuglab.fitting.evidence import Evidence
from wuglab.fitting.fits import ModelFit, Population, Report, for_search, score_job
from wuglab.fitting.groups import Group
from wuglab.fitting.likelihood import Likelihood
from wuglab.fitting.lineup import Candidate
from wuglab.fitting.normals import effective_size
from wuglab.fitting.responses import FINAL_DRAWS, Responses, Scores
from wuglab.fitting.sampler import Sampler
from wuglab.fitting.search import Fit, Task, multi_start
from wuglab.fitting.settings import Settings
from wuglab.fitting.trial_responses import People
from wuglab.fitting.trials.fit import fit_trials, suits
from wuglab.fitting.workers import Workers
from wuglab.learners.base import RESPONSE_PARAMETERS
from wuglab.learners.coordinates import Coordinates

FEWEST_MEMBERS = 3
TOO_FEW_DRAWS = 40  # effective ones, behind a posterior
KEPT_DRAWS = 40  # for predictive checks

# In the group's posterior standard deviations: its Monte Carlo error, and its last move.
_TOO_NOISY, _STILL_MOVING = 0.7, 2.0
_SETTLED_SHARE = 0.95  # of the people, for their group to be trusted
_MOST_BIASED = 6  # categories; each has an axis, and draws thin out fast as axes are added
_AVERAGED_GROUPS = 128
_QUANTILES = np.array([0.5, 0.025, 0.975])[:, None, None]


class _Part(NamedTuple):
    population: Population
    fits: list[Fit]
    scores: Floats
    heldout: Floats


def check_size(candidates: list[Candidate], groups: list[Group], settings: Settings) -> None:
    for group in groups:
        size, where = len(group.members), group.condition or "the data"
        if size < FEWEST_MEMBERS:
            raise InputError(
                f"--by {settings.by} needs at least {FEWEST_MEMBERS} participants in a group, and "
                f"{where} has {size}. Use --by participant."
            )
        if size * settings.draws > limits.SCORED_DRAWS:
            raise InputError(
                f"{size:,} participants times {settings.draws:,} draws is over the limit of "
                f"{limits.SCORED_DRAWS:,}. Lower --draws."
            )
    for each in candidates:
        own = sum(not _from_rule(each, axis.name) for axis in each.coordinates.axes)
        if own > limits.HIERARCHICAL_PARAMETERS:
            raise InputError(
                f"{each.label} has {own} free parameters; a hierarchical fit "
                f"takes {limits.HIERARCHICAL_PARAMETERS}. Fix some, or leave that model out."
            )


def _from_rule(candidate: Candidate, name: str) -> bool:
    """Whether a free parameter is so only because every model gets the same response rule."""
    asked = candidate.asked
    return name in RESPONSE_PARAMETERS and name not in (*asked.given, *asked.fitted_by_default())


def _samplable(candidate: Candidate) -> Candidate:
    """With many categories the rule has no bias. That holds for every model alike."""
    coordinates = candidate.coordinates
    axes = tuple(axis for axis in coordinates.axes if axis.name != "bias")
    if len(coordinates) - len(axes) < _MOST_BIASED or not _from_rule(candidate, "bias"):
        return candidate
    model = coordinates.model.replace(bias=None)
    return replace(candidate, coordinates=replace(coordinates, model=model, axes=axes))


def fit_hierarchy(
    candidate: Candidate,
    people: Responses,
    groups: list[Group],
    settings: Settings,
    workers: Workers,
    report: Report,
) -> ModelFit:
    """The result has one fit for each participant, and scores with those integrated out."""
    candidate, parts = _samplable(candidate), []
    for number, group in enumerate(groups):

        def within(stage: str, done: float, before: int = number) -> None:
            report(stage, 0.9 * (before + done) / len(groups))

        own = people.only(group.members)
        parts.append(_fit_group(candidate, own, group, settings, workers, within))
    order = np.argsort(np.concatenate([group.members for group in groups]))
    in_groups = [fit for part in parts for fit in part.fits]
    fits = [in_groups[place] for place in order]

    report("scoring", 0.9)
    alone = np.arange(len(people))[:, None]
    jobs = [(fit.model, people.only(who)) for fit, who in zip(fits, alone, strict=True)]
    probabilities = np.vstack([own for _, own in workers.batch(score_job, jobs)])
    scores = Scores(np.hstack([part.scores for part in parts])[:, order], shared_seeds=True)
    heldout = scores._replace(rows=np.hstack([part.heldout for part in parts])[:, order])
    report("done", 1.0)
    return ModelFit(
        candidate,
        fits,
        scores,
        heldout if settings.folds else None,
        probabilities[np.argsort(np.concatenate([people.rows_of(who) for who in alone]))],
        [part.population for part in parts],
    )


def _fit_group(
    candidate: Candidate,
    people: Responses,
    group: Group,
    settings: Settings,
    workers: Workers,
    report: Report,
) -> _Part:
    likelihood, coordinates = for_search(candidate, people)
    if not len(coordinates):
        rows = np.broadcast_to(
            people.score(coordinates.model)[0].rows, (1 + FINAL_DRAWS, len(people))
        )
        fit = Fit(coordinates, np.empty(0), True, [], [], draws=np.empty((KEPT_DRAWS, 0)))
        alike = Population(group, coordinates, np.empty((0, 0)), True)
        return _Part(alike, [fit] * len(people), rows, rows)

    report("first fit", 0.0)
    rng = np.random.default_rng(derived_seed(settings.seed, "hierarchy"))
    centre = ndtri(_shared_point(candidate, likelihood, settings, workers).clip(0.05, 0.95))
    sampler = Sampler(likelihood, centre, workers, rng, report)
    sampler.warm_up()
    # The first rounds may use a cheaper version of the model, but all that is reported is its own.
    scored = replace(likelihood, coordinates=coordinates)
    banks, evidence, peak, groups, noise, move = sampler.sample(scored, settings.draws)

    report("held-out fits", 0.85)
    scores = evidence.jackknifed(peak.group, FINAL_DRAWS)
    heldout = np.full_like(scores, np.nan)
    for fold in group.folds:
        held = np.isin(np.arange(len(people)), fold)
        others = population.likeliest_group(evidence.only(~held), peak)
        heldout[:, held] = evidence.only(held).jackknifed(others, FINAL_DRAWS)

    report("intervals", 0.9)
    fits = list(_own_fits(coordinates, banks, evidence, groups, rng))
    sampled = np.mean([fit.converged for fit in fits])
    settled = bool(noise <= _TOO_NOISY and move <= _STILL_MOVING and sampled >= _SETTLED_SHARE)
    return _Part(Population(group, coordinates, groups, settled), fits, scores, heldout)


def _shared_point(
    candidate: Candidate, likelihood: Likelihood, settings: Settings, workers: Workers
) -> Floats:
    """Where the group starts. On trials it is the mixed fit, since a pooled one would take
    differences between people for lapses."""
    seed, starts = derived_seed(settings.seed, "search"), -(-settings.starts // 4)
    task, coordinates = Task(likelihood, [], seed, starts, False, workers), likelihood.coordinates
    rule = dict.fromkeys(axis.name for axis in coordinates.axes[coordinates.learner_axes :])
    mixed, people = replace(candidate, personal=tuple(rule)), likelihood.people
    if isinstance(people, People) and suits(mixed):
        return fit_trials(mixed, coordinates, people, task).point
    return multi_start(task).point


def _own_fits(
    coordinates: Coordinates,
    banks: list[Bank],
    evidence: Evidence,
    groups: Floats,
    rng: np.random.Generator,
) -> Iterator[Fit]:
    # Draw by draw everyone is of the same group, whose error does not average out over people.
    posteriors, picks = (
        evidence.posteriors(groups[:_AVERAGED_GROUPS]),
        evidence.picks(groups[:KEPT_DRAWS], rng),
    )
    for bank in banks:
        orders = bank.points.argsort(axis=1)
        for weights in islice(posteriors, len(bank.logs)):
            places = (weights[orders].cumsum(axis=1) < _QUANTILES).sum(axis=2)
            axes = np.arange(len(orders))
            middle, *ends = ndtr(bank.points[axes, orders[axes, places]].astype(float))
            draws = ndtr(bank.points.T[next(picks)].astype(float))
            enough = bool(effective_size(weights) >= TOO_FEW_DRAWS)
            yield Fit(coordinates, middle, enough, ends=ends, draws=draws)
