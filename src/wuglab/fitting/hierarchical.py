"""Hierarchical fits: each participant has parameters of their own, drawn from their group's."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from wuglab import limits
from wuglab.data.arrays import Floats, Integers
from wuglab.data.seeds import derived_seed
from wuglab.errors import InputError
from wuglab.fitting import population
from wuglab.fitting.bank import Bank, Normal, draws_from, effective_size
from wuglab.fitting.fits import ModelFit, Population, Report, for_search, score_job
from wuglab.fitting.groups import Group
from wuglab.fitting.likelihood import Likelihood
from wuglab.fitting.lineup import Candidate
from wuglab.fitting.responses import FINAL_DRAWS, Responses, Scores
from wuglab.fitting.search import Fit, Task, multi_start
from wuglab.fitting.settings import Settings
from wuglab.fitting.workers import Workers
from wuglab.learners.coordinates import Coordinates

FEWEST_MEMBERS = 3
# Effective draws behind a posterior: as many as are sought, and so few that it is flagged.
WANTED_DRAWS, TOO_FEW_DRAWS = 200, 40
KEPT_DRAWS = 40  # for predictive checks

# The group's Monte Carlo error, in its posterior standard deviations.
_WANTED_NOISE, _TOO_NOISY = 0.35, 0.7
_SETTLED_SHARE = 0.95  # of the people, for their group to be trusted
# People who share a bank share its error, which then adds up. But one run sorts a board for all.
_TO_A_BANK = {"trial": 16, "card": 128}
_ROUND = 512
_FEWEST_ROUNDS = 4
_PER_PERSON = 32
_SCOUTED_SPREAD = 0.7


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
        if len(each.coordinates) > limits.HIERARCHICAL_PARAMETERS:
            raise InputError(
                f"{each.label} has {len(each.coordinates)} free parameters; a hierarchical fit "
                f"takes {limits.HIERARCHICAL_PARAMETERS}. Fix some, or leave that model out."
            )


def fit_hierarchy(
    candidate: Candidate,
    people: Responses,
    groups: list[Group],
    settings: Settings,
    workers: Workers,
    report: Report,
) -> ModelFit:
    """The result has one fit for each participant, and scores with those integrated out."""
    parts = []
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

    rng = np.random.default_rng(derived_seed(settings.seed, "hierarchy"))
    blocks = np.array_split(np.arange(len(people)), -(-len(people) // _TO_A_BANK[people.unit]))
    banks = _filled_banks(likelihood, blocks, settings, workers, report, rng)
    posterior = population.infer(banks, population.FINAL, rng)

    def evidence(at: Floats) -> Floats:
        return np.hstack([population.log_evidence(bank, at, FINAL_DRAWS) for bank in banks])

    scores = evidence(posterior.peak)
    heldout = np.full_like(scores, np.nan)
    for fold in group.folds:
        others = [bank.only(~np.isin(who, fold)) for bank, who in zip(banks, blocks, strict=True)]
        heldout[:, fold] = evidence(population.likeliest_group(others))[:, fold]

    fits = [
        fit
        for bank, weights in zip(banks, posterior.weights, strict=True)
        for fit in _own_fits(coordinates, bank, weights, posterior.groups[:KEPT_DRAWS], rng)
    ]
    settled = bool(
        posterior.noise <= _TOO_NOISY and np.mean([fit.converged for fit in fits]) >= _SETTLED_SHARE
    )
    return _Part(Population(group, coordinates, posterior.groups, settled), fits, scores, heldout)


def _own_fits(
    coordinates: Coordinates, bank: Bank, weights: Floats, groups: Floats, rng: np.random.Generator
) -> Iterator[Fit]:
    # Draw by draw everyone is of the same group, whose error does not average out over people.
    points, priors = ndtr(bank.points), population.prior_weights(bank, groups)
    for size, own, (middle, *ends) in zip(
        effective_size(weights), bank.likelihoods, _quantiles(points, weights), strict=True
    ):
        below = (priors * own).cumsum(axis=1)
        picks = (below < rng.random((len(groups), 1)) * below[:, -1:]).sum(axis=1)
        enough = bool(size >= TOO_FEW_DRAWS)
        yield Fit(coordinates, middle, enough, [], [], ends=ends, draws=points[picks])


def _quantiles(points: Floats, weights: Floats) -> Floats:
    """(participants, 3, axes): the median, and the ends of the central 95%."""
    by_axis = []
    for values in points.T:
        order = values.argsort()
        below = weights[:, order].cumsum(axis=1)
        by_axis.append([values[order][(below < q).sum(axis=1)] for q in (0.5, 0.025, 0.975)])
    return np.transpose(by_axis)


def _filled_banks(
    likelihood: Likelihood,
    blocks: list[Integers],
    settings: Settings,
    workers: Workers,
    report: Report,
    rng: np.random.Generator,
) -> list[Bank]:
    """They begin round the pooled fit, and grow until every posterior has enough draws."""
    report("pooled fit", 0.0)
    seed, starts = derived_seed(settings.seed, "search"), -(-settings.starts // 4)
    pooled = multi_start(Task(likelihood, [], seed, starts, False, workers)).point
    centre = ndtri(pooled.clip(0.05, 0.95))
    first = [Normal.around(0 * centre, 1), *(Normal.around(centre, s) for s in (0.1, 0.25, 0.6))]
    banks = [Bank.empty(len(who), len(centre)) for who in blocks]
    own = [likelihood.only(who) for who in blocks]
    wanted = {block: [(each, _ROUND // 4) for each in first] for block in range(len(blocks))}
    while wanted:
        fresh = {block: draws_from(sources, rng) for block, sources in wanted.items()}
        jobs = [
            (own[block], point, draw)
            for block, points in fresh.items()
            for draw, point in enumerate(ndtr(points), FINAL_DRAWS + len(banks[block]))
        ]
        logs = iter(workers.batch(_by_person, jobs))
        for block, points in fresh.items():
            scored = np.column_stack(list(islice(logs, len(points))))
            banks[block] = banks[block].grown(wanted[block], points, scored)
        most = max(map(len, banks))
        report(f"{most:,} draws", most / settings.draws)
        posterior, wanted = population.infer(banks, population.STEERING, rng), {}
        for block, (bank, weights) in enumerate(zip(banks, posterior.weights, strict=True)):
            size = min(max(_ROUND, len(bank) // 3), settings.draws - len(bank))
            if size >= _ROUND // 2 and (
                len(bank) < _FEWEST_ROUNDS * _ROUND
                or posterior.noise > _WANTED_NOISE
                or effective_size(weights).min() < WANTED_DRAWS
            ):
                wanted[block] = list(_next_sources(bank, weights, posterior.groups, size))
    return banks


def _by_person(job: tuple[Likelihood, Floats, int]) -> Floats:
    likelihood, point, draw = job
    return likelihood.by_person(point, draw)


def _next_sources(
    bank: Bank, weights: Floats, groups: Floats, size: int
) -> Iterator[tuple[Normal, int]]:
    """Half for the group as a whole, and half for whoever has too few effective draws."""
    means, spreads = population.means_and_spreads(groups)
    centre, spread = means.mean(axis=0), np.sqrt(means.var(axis=0) + (spreads**2).mean(axis=0))
    yield Normal.around(centre, spread), size // 8
    for place in range(2):
        yield Normal.around(means[place], spreads[place]), size // 16
    # A group that is too narrow hides the people far from it, and so would stay too narrow.
    wider = np.where(np.eye(len(spread)), np.maximum(2 * spread, _SCOUTED_SPREAD), spread)
    for each in wider:
        yield Normal.around(centre, each), size // 4 // len(wider)
    scouted = np.mean(
        [population.own_weights(bank, np.append(centre, np.log(w))) for w in wider], 0
    )
    sizes = effective_size((weights + scouted) / 2)
    count = np.clip((sizes < WANTED_DRAWS).sum(), 4, size // 2 // _PER_PERSON)
    neediest = (weights + scouted)[sizes.argsort()[:count]]
    for own in neediest:
        yield Normal.covering(bank.points, np.log(own), 1.1), size // 2 // len(neediest)
