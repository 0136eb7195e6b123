"""Summaries of a person's earlier trials, from which the theory-free predictor works.

Arrays are (stretches, trials, ...). Every summary of a trial uses only its item and what came
before it in its stretch.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wuglab.data.arrays import Flags, Floats, Integers
from wuglab.data.trial_records import TrialRecords

LONGEST, _OVERLAP = 512, 192  # trials in a stretch, and those that it shares with the one before
_MEMORIES = (1.0, 0.97, 0.75)  # the weight that a trial keeps at each step
_SENSITIVITIES = (0, 3, 9, 30)  # of similarity to distance
_AT_ONCE = 250_000  # numbers in a working array, which then stays in the processor's cache
_ITEM_TERMS = 64  # at most, that give categories their own weights on the item
_KNOTS = np.linspace(-2, 2, 9)  # standard deviations
_RAW_FEATURES = 8

_Votes = dict[tuple[float, int], Any]  # by memory and sensitivity


class Stretches(NamedTuple):
    """Runs of trials in one problem. A long problem has several, which overlap."""

    owners: Integers
    problems: Integers
    firsts: Integers
    new: Integers  # the first row that the stretch before did not have
    ends: Integers

    @classmethod
    def of(cls, records: TrialRecords) -> "Stretches":
        """Those with something to score."""
        starts, step = records.problem_starts, LONGEST - _OVERLAP
        counts = np.maximum(1, -((_OVERLAP - np.diff(starts)) // step))
        problems = np.repeat(np.arange(len(counts)), counts)
        numbers = np.arange(len(problems)) - np.searchsorted(problems, problems)
        firsts = starts[problems] + numbers * step
        new = firsts + _OVERLAP * (numbers > 0)
        ends = np.minimum(firsts + LONGEST, starts[problems + 1])
        scored = np.append(0, np.cumsum(records.responses >= 0))
        owners = np.searchsorted(records.first_problems, problems, "right") - 1
        return cls(owners, problems, firsts, new, ends).only(scored[ends] > scored[new])

    def only(self, wanted: Any) -> "Stretches":
        return Stretches._make(column[wanted] for column in self)

    @property
    def lengths(self) -> Integers:
        return self.ends - self.firsts


class Block(NamedTuple):
    """Stretches side by side. Categories are numbered among those that the problem offers."""

    owners: Integers  # each stretch's participant
    categories: Integers  # (stretches, choices): places in the space, or -1
    items: Any  # in standard deviations
    labels: Integers
    responses: Integers
    previous: Integers
    positions: Integers  # in the problem
    places: Integers  # among all of the participant's trials
    scored: Flags


@dataclass(frozen=True)
class Source:
    """Trials, with what must be the same for every subset of the participants."""

    records: TrialRecords
    width: int  # the most categories that any problem offers
    mean: Floats
    spread: Floats

    @classmethod
    def of(cls, records: TrialRecords) -> "Source":
        space, items, _, _ = records.sequences
        sample = items[:: len(items) // 100_000 + 1]
        sample = np.where(np.isnan(sample), space.middle, sample)
        spread = np.where(np.ptp(sample, axis=0) > 0, sample.std(axis=0), space.span)
        return cls(records, int(records.offered.sum(axis=1).max()), sample.mean(axis=0), spread)

    def summaries(self, stretches: Stretches) -> Iterator["Summaries"]:
        """A few stretches at a time, of similar lengths so that little is padding."""
        order, done = np.argsort(-stretches.lengths, kind="stable"), 0
        features = self.records.sequences.items.shape[1]
        while done < len(order):
            length = int(stretches.lengths[order[done]])
            count = max(1, _AT_ONCE // (length * max(length, self.width * features, 64)))
            block = self._block(stretches.only(order[done : done + count]), length)
            yield _summaries(block, self.records.offered.shape[1])
            done += count

    def _block(self, stretches: Stretches, length: int) -> Block:
        records, mean, spread = self.records, self.mean, self.spread
        rows = stretches.firsts[:, None] + np.arange(length)
        real = rows < stretches.ends[:, None]
        rows = np.where(real, rows, 0)
        offered = records.offered[stretches.problems]
        places = np.cumsum(offered, axis=1) - 1
        labels, responses, previous = (
            np.where(real & (codes >= 0), np.take_along_axis(places, codes.clip(0), 1), -1)
            for codes in (
                column[rows]
                for column in (records.sequences.labels, records.responses, records.previous)
            )
        )
        categories = np.argsort(~offered, axis=1, kind="stable")[:, : self.width]
        return Block(
            stretches.owners,
            np.where(np.take_along_axis(offered, categories, 1), categories, -1),
            np.nan_to_num((records.sequences.items[rows] - mean) / spread).clip(-1e3, 1e3),
            labels,
            responses,
            previous,
            (rows - records.problem_starts[stretches.problems, None]).clip(0),
            rows - records.sequences.starts[stretches.owners, None],
            (responses >= 0) & (rows >= stretches.new[:, None]),
        )


class Summaries(NamedTuple):
    """One row for each scored trial."""

    history: Any  # (trials, choices, terms): the evidence for each category
    item: Any  # likewise: each category's own terms in the item
    context: Any  # (trials, terms): what is the same for every category
    categories: Integers  # (trials, choices): places in the space, or -1
    responses: Integers  # among the choices
    owners: Integers
    places: Integers  # among the owner's trials

    def only(self, rows: Any) -> "Summaries":
        return Summaries._make(column[rows] for column in self)

    @classmethod
    def joined(cls, parts: "list[Summaries]") -> "Summaries":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))


def _summaries(block: Block, categories: int) -> Summaries:
    """`categories` counts those of the whole space."""
    choices = np.arange(block.categories.shape[1])
    labels, responses, previous = (
        (codes[..., None] == choices).astype(np.float32)
        for codes in (block.labels, block.responses, block.previous)
    )
    offered = (block.categories >= 0)[:, None]
    even = offered / offered.sum(axis=2, keepdims=True)
    told = (block.labels >= 0) & (block.responses >= 0)
    right = told & (block.labels == block.responses)
    accuracy = {
        memory: (_earlier(right, memory) + even[..., 0]) / (_earlier(told, memory) + 1)
        for memory in (*_MEMORIES, 0.3)
    }
    shown, chosen, familiarity = _votes(block.items, labels, responses)
    rules = [
        rule
        for seen in (labels, responses)
        for memory in (1.0, 0.9)
        for rule in _rules(block.items, seen, even, memory)
    ]
    last_label, erred = _last(labels), _last((told & ~right)[..., None])
    step = np.sqrt(np.mean((block.items - _last(block.items)) ** 2, axis=2, keepdims=True))
    near = np.exp(-2 * step)
    history = [*shown.values(), *chosen.values(), *rules]
    history += [previous, previous * near, previous * erred, last_label, last_label * near]

    # How far people follow the labels depends on how well they have been doing.
    taught = [shown[1.0, 3], shown[1.0, 9], shown[1.0, 30], shown[0.75, 3], rules[1]]
    history += [(accuracy[m] - 0.7)[..., None] * each for m in _MEMORIES[1:] for each in taught]

    # Each person relies on some kinds of evidence more than on others.
    reliance = []
    votes = (shown[1.0, 9], chosen[0.97, 3], chosen[0.97, 9])
    for evidence in (*rules, *(np.tanh(each - each.max(axis=2, keepdims=True)) for each in votes)):
        centred = evidence - (evidence * even).sum(axis=2, keepdims=True)
        followed = _earlier((centred * responses).sum(axis=2), 0.93)
        available = _earlier((centred**2 * offered).sum(axis=2) * (block.responses >= 0), 0.93)
        reliance.append(followed / (available + 1))
        history.append(centred * reliance[-1][..., None])

    context = [*reliance, *accuracy.values(), *familiarity, near[..., 0]]
    context += [np.log1p(block.positions), _earlier(block.labels >= 0, 0.9)]
    context += [*np.moveaxis(block.items[..., :_RAW_FEATURES], 2, 0)]
    scored = block.scored
    stretches = np.nonzero(scored)[0]
    return Summaries(
        np.stack(history, -1, dtype=np.float32)[scored],
        _item_terms(block, categories)[scored],
        np.stack(context, -1, dtype=np.float32)[scored],
        block.categories[stretches],
        block.responses[scored],
        block.owners[stretches],
        block.places[scored],
    )


def _earlier(values: Any, memory: float) -> Any:
    """For each trial, the sum over earlier ones, which fade by `memory` at each step."""
    if memory == 1:
        return _last(np.cumsum(values, axis=1, dtype=np.float64))
    growth = (memory ** -np.arange(values.shape[1])).reshape(-1, *[1] * (values.ndim - 2))
    return _last(np.cumsum(values * growth, axis=1) / growth)


def _last(values: Any) -> Any:
    return np.concatenate([np.zeros_like(values[:, :1]), values[:, :-1]], axis=1)


def _votes(items: Any, labels: Any, responses: Any) -> tuple[_Votes, _Votes, list[Any]]:
    """Log counts of earlier labels, and of responses, weighted by recency and by similarity to
    the item; and how many labeled items were similar."""
    squares = (items**2).sum(axis=2)
    gaps = squares[:, :, None] + squares[:, None] - 2 * items @ items.transpose(0, 2, 1)
    # Two items at random are about 1 apart.
    distances = np.sqrt(gaps.astype(np.float32).clip(0) / (2 * items.shape[2]))
    steps, seen = np.arange(items.shape[1]), np.concatenate([labels, responses], axis=2)
    ages = np.subtract.outer(steps, steps)
    # The floors keep products above the smallest normal number, below which arithmetic is slow.
    similarity = {c: np.exp(np.maximum(-c * distances, -30)) if c else 1 for c in _SENSITIVITIES}
    shown, chosen, familiarity = {}, {}, []
    for memory in _MEMORIES:
        weights = np.where(ages > 0, (memory**steps).clip(1e-13)[ages - 1], 0).astype(np.float32)
        for c in _SENSITIVITIES:
            counts = np.split((weights * similarity[c]) @ seen, 2, axis=2)
            shown[memory, c], chosen[memory, c] = (np.log(each + 0.03) for each in counts)
            if memory == 1:
                familiarity.append(np.log1p(counts[0].sum(axis=2)))
    return shown, chosen, familiarity


def _rules(items: Any, seen: Any, even: Any, memory: float) -> list[Any]:
    """Each category's regression on each feature so far: summed, and from the best features."""
    counted = seen.sum(axis=2, keepdims=True)
    totals = _earlier(seen, memory)
    count = totals.sum(axis=2, keepdims=True) + 1e-9
    mean = _earlier(items * counted, memory) / count
    spread = _earlier(items**2 * counted, memory) - count * mean**2 + 1
    products = _earlier(seen[..., None] * items[:, :, None], memory)
    products -= totals[..., None] * mean[:, :, None]
    slopes = products / spread[:, :, None]
    merit = np.einsum("stkf,stk->stf", products * slopes, count / (totals + 1)) / 2
    best = np.exp(merit - merit.max(axis=2, keepdims=True))
    offsets, shares = items - mean, (totals - count * even) / (count + 2)
    return [
        np.tanh(3 * (shares + np.einsum("stkf,stf->stk", slopes, offsets * weights)))
        for weights in (items.shape[2] ** -0.5, best / best.sum(axis=2, keepdims=True))
    ]


def _item_terms(block: Block, categories: int) -> Any:
    """As many kinds as there is room for: a constant, the item, the items before, and a curve."""
    items = block.items.clip(-4, 4)
    kinds = [np.ones_like(items[..., :1])]
    room = _ITEM_TERMS // (categories - 1) - 1
    if room < 0:
        return np.zeros((*items.shape[:2], block.categories.shape[1], 0), np.float32)
    if items.shape[2] <= room:
        kinds.append(items)
    if 3 * items.shape[2] <= room:
        kinds += [_last(items), _earlier(items, 1.0) / (np.arange(items.shape[1])[:, None] + 1)]
    if (3 + len(_KNOTS)) * items.shape[2] <= room:
        kinds += [np.tanh(2 * (items - knot)) for knot in _KNOTS]
    own = block.categories[:, None, :, None] == np.arange(1, categories)
    terms = own[..., None] * np.concatenate(kinds, axis=2, dtype=np.float32)[:, :, None, None]
    return terms.reshape(*terms.shape[:3], -1)
