"""How predictable the responses are, by a predictor that has no theory of learning."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from wuglab.data.arrays import Floats, Integers
from wuglab.data.trial_records import TrialRecords
from wuglab.fitting.choice_network import ChoiceNetwork
from wuglab.fitting.histories import Source, Stretches, Summaries

_SAMPLED_CELLS = 200_000  # trials times choices, which are kept in memory and trained on
_LEAST_STRETCHES = 10
_SCORED_CELLS = 20_000  # at once


class _Fold(NamedTuple):
    people: Integers  # in order
    seed: tuple[int, int]
    rest: tuple[Source, Stretches] | None  # their trials, and those that the sample lacks


class Predictions(NamedTuple):
    scores: Floats  # each participant's log likelihood
    chances: Floats  # of each scored response


def heldout_predictions(
    records: TrialRecords,
    folds: list[Integers],
    seed: int,
    each: Callable[[Any, Any], Iterable[Any]] = map,
) -> Predictions:
    """Each participant is predicted from the people outside their fold.

    `folds` divide the participants among them, and `each(job, items)` maps a job over workers.
    """
    source, stretches = Source.of(records), Stretches.of(records)
    scores = np.zeros(len(records))
    if not len(stretches.owners):
        return Predictions(scores, np.empty(0))
    scored = np.append(0, np.cumsum(records.responses >= 0))
    order = np.random.default_rng(seed).permutation(len(stretches.owners))
    cells = np.cumsum((scored[stretches.ends] - scored[stretches.new])[order]) * source.width
    sampled = (cells <= _SAMPLED_CELLS)[np.argsort(order)]
    sampled[order[:_LEAST_STRETCHES]] = True
    with threadpool_limits(1):
        sample = Summaries.joined([*source.summaries(stretches.only(sampled))])

    jobs = []
    for number, people in enumerate(map(np.sort, folds)):
        left, rest = ~sampled[np.isin(stretches.owners, people)], None
        if left.any():
            own = records.of(people)
            rest = replace(source, records=own), Stretches.of(own).only(left)
        jobs.append(_Fold(people, (seed, number), rest))
    found = each(partial(_gains, sample, records.offered.shape[1]), jobs)

    guessing = -np.add.reduceat(
        np.log(records.choices) * (records.responses >= 0), records.sequences.starts[:-1]
    )
    chances = 1 / records.choices
    for fold, (owners, places, above) in zip(jobs, found, strict=True):
        chances[records.sequences.starts[fold.people[owners]] + places] *= np.exp(above)
        gains = np.bincount(owners, above, len(fold.people))
        # A held-out person may be like none of the others, and is then taken to guess. Laplace's
        # rule gives the chance of that, and their own earlier trials then settle it.
        unlike = 1 / (len(records) - len(fold.people) + 2)
        mixed = np.logaddexp(np.log1p(-unlike) + gains, np.log(unlike))
        scores[fold.people] = guessing[fold.people] + mixed
    return Predictions(scores, chances[records.responses >= 0])


def _gains(sample: Summaries, categories: int, fold: _Fold) -> tuple[Any, ...]:
    """Each held-out trial's owner and place, and its log likelihood above that of guessing."""
    rng = np.random.default_rng(fold.seed)
    found = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
    held = np.isin(sample.owners, fold.people)
    if held.all():
        return found[0]
    pieces = np.array_split(np.flatnonzero(held), sample.categories[held].size // _SCORED_CELLS + 1)
    parts: Iterable[Summaries] = (
        part._replace(owners=np.searchsorted(fold.people, part.owners))
        for part in map(sample.only, pieces)
    )
    if fold.rest is not None:
        parts = chain(parts, fold.rest[0].summaries(fold.rest[1]))
    with threadpool_limits(1):
        training = sample.only(rng.permutation(np.flatnonzero(~held)))
        network = ChoiceNetwork(training, categories, rng)
        for part in parts:
            above = network.log_likelihoods(part) + np.log((part.categories >= 0).sum(axis=1))
            found.append((part.owners, part.places, above))
    return tuple(map(np.concatenate, zip(*found, strict=True)))
