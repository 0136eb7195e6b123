"""The loop that takes a learner through the same trials at many parameter values, side by side."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.data.sequences import Sequences
from wuglab.learners.jit import inlined, kernel, template
from wuglab.learners.lanes import REGISTER, Number, Numbers, split, store, where
from wuglab.learners.layout import SideBySide, opened
from wuglab.learners.repeats import Numbering
from wuglab.learners.response import SMALLEST_PROBABILITY
from wuglab.learners.vector_math import LN_2, exp2, log2

#: For a learner whose time goes in waiting on its last step: two registers hide half the wait.
WIDE = 2 * REGISTER
_UNNUMBERED = Numbering()
_REPEATED = np.array([[0.0], [1.0]])


class Responses(NamedTuple):
    given: Integers
    previous: Integers
    by_trial: bool


class Scoring(NamedTuple):
    """The response rule, and what it scores."""

    lapse: Number
    determinism: Number
    weights: Numbers  # (2, categories): each response's bias, and that with its repetition
    raises: bool  # whether any determinism differs from 1
    responses: Integers
    previous: Integers
    by_trial: bool


class Job(NamedTuple):
    lanes: tuple[int, ...]  # its length is known when compiling
    settings: Floats  # (values, settings)
    rows: Integers  # each setting's, in the workspace
    workspace: Floats
    items: Floats
    labels: Integers
    starts: Integers
    least_label: int  # of a trial that teaches
    numbers: Integers
    is_new: Any
    beliefs: Any  # (1, categories), or a row for each number if nothing is learned
    out: Floats


@template
def sweep(
    reset: Callable[..., None],
    predict: Callable[..., Any],
    learn: Callable[..., None],
    plan: Any,
    scoring: Scoring | None,
    job: Job,
) -> None:
    """The steps are those of `drive`. `predict` also gets the item's number, or -1, and whether
    that number is new."""
    width, count = len(job.lanes), len(job.settings)
    # Backwards, so that what the last group's spare lanes write is later written over.
    for group in range((count + width - 1) // width):
        first = ((count - 1) // width - group) * width
        _load(job, first)
        memory, rule = (
            opened(plan, job.workspace, job.lanes),
            opened(scoring, job.workspace, job.lanes),
        )
        beliefs = opened(job.beliefs, job.workspace, job.lanes)
        for sequence in range(len(job.starts) - 1):
            reset(memory, 0)
            product = _certain(beliefs)
            for signed_trial in range(job.starts[sequence], job.starts[sequence + 1]):
                trial = np.uint64(signed_trial)  # spares the checks for a negative index
                item, label = job.items[trial], job.labels[trial]
                meeting = (
                    (job.numbers[trial], job.is_new[trial]) if len(job.numbers) else (-1, True)
                )
                belief = beliefs[meeting[0] if len(beliefs) > 1 else 0]
                if meeting[1] or len(beliefs) == 1:
                    predict(memory, item, belief, meeting)
                product = _record(rule, belief, product, signed_trial, job.out, first, count)
                if label >= job.least_label:
                    learn(memory, item, label, belief)
            _close(rule, product, job.out, sequence * count + first)


@inlined
def _load(job: Job, first: int) -> None:
    """Spare lanes repeat the last value."""
    width, last = len(job.lanes), len(job.settings) - 1
    for lane in range(width):
        value = first + lane if first + lane < last else last
        for column in range(len(job.rows)):
            job.workspace[job.rows[column] * width + lane] = job.settings[value, column]


@inlined
def _certain(beliefs: Numbers) -> tuple[Number, Number]:
    """A product of probabilities is a mantissa and an exponent, which cannot underflow."""
    return split(where(True, 1.0, beliefs[0, 0]))


@inlined
def _chance(rule: Scoring, belief: Numbers, response: int, previous: int) -> Number:
    """`ResponseRule.apply`, for one response. Strengths are taken relative to its own."""
    chosen, weight = belief[response], rule.weights[int(response == previous), response]
    own = weight * chosen
    if rule.raises:
        own = where((chosen > 0.0) | (rule.determinism == 0.0), weight, own)
    total = own
    for step in range(len(belief) - 1):
        other = step + (step >= response)
        strength = belief[other]
        if rule.raises:
            level = rule.determinism * log2(strength / max(chosen, 1e-305))
            possible = (strength > 0.0) | (rule.determinism == 0.0)
            strength = where(possible, where(level < 1000.0, exp2(level), np.inf), strength)
        total += rule.weights[int(other == previous), other] * strength
    guess = rule.lapse * (1.0 / len(belief)) + SMALLEST_PROBABILITY
    return guess + (1.0 - rule.lapse) * (own / total)


@inlined
def _record(
    rule: Scoring | None,
    belief: Numbers,
    product: tuple[Number, Number],
    trial: int,
    out: Floats,
    first: int,
    count: int,
) -> tuple[Number, Number]:
    if rule is None:
        for category in range(len(belief)):
            store(out, (trial * len(belief) + category) * count + first, belief[category])
        return product
    if rule.responses[trial] >= 0:
        chance = _chance(rule, belief, rule.responses[trial], rule.previous[trial])
        mantissa, exponent = split(product[0] * chance)
        product = mantissa, product[1] + where(chance == chance, exponent, chance)
    if not rule.by_trial:
        return product
    store(out, trial * count + first, LN_2 * (product[1] + log2(product[0])))
    return split(where(True, 1.0, product[0]))


@inlined
def _close(rule: Scoring | None, product: tuple[Number, Number], out: Floats, place: int) -> None:
    if rule is None:
        return
    if not rule.by_trial:
        store(out, place, LN_2 * (product[1] + log2(product[0])))


def run_sweep(
    compiled: Callable[..., None],
    plan: Any,
    layout: SideBySide,
    width: int,
    sequences: Sequences,
    least_label: int,
    responses: Responses | None,
    numbering: Numbering = _UNNUMBERED,
    learns: bool = True,
) -> Floats:
    """Beliefs as `many_beliefs` gives them, or with `responses`, as `many_likelihoods` does."""
    space, items, labels, starts = sequences
    categories = len(space.categories)
    if responses is None:
        scoring, shape = None, [len(items), categories]
    else:
        scoring = _scoring(layout, responses)
        shape = [len(items) if responses.by_trial else len(starts) - 1]
    beliefs = layout.array(1 if learns else max(numbering.distinct, 1), categories)
    size = layout.count * shape[0] * (categories if responses is None else 1)
    out = np.empty(size + width)
    (settings, rows), (numbers, is_new, _) = layout.settings(), numbering
    lanes = (0,) * width, settings, rows, layout.workspace(width)
    job = Job(*lanes, items, labels, starts, least_label, numbers, is_new, beliefs, out)
    compiled(plan, scoring, job)
    return out[:size].reshape(*shape, layout.count)


def _scoring(layout: SideBySide, responses: Responses) -> Scoring:
    determinism, weights = (
        layout.values("determinism"),
        np.ones((1, 2, len(layout.space.categories))),
    )
    if layout.has("bias"):
        weights = weights * layout.values("bias")[:, None]
    weights = weights * np.exp(layout.values("repetition")[:, None, None] * _REPEATED)
    return Scoring(
        layout.parameter("lapse"),
        layout.setting(determinism),
        layout.setting(weights),
        bool((determinism != 1).any()),
        *responses,
    )


@inlined
def no_reset(_memory: Any, _seed: int) -> None:
    pass


@inlined
def no_learning(_memory: Any, _item: Floats, _label: int, _belief: Numbers) -> None:
    pass


@inlined
def _believe(_memory: Any, item: Floats, belief: Numbers, _meeting: Any) -> None:
    for category in range(len(belief)):
        belief[category] = item[category]


@kernel
def _replay(plan: None, scoring: Scoring, job: Job) -> None:
    sweep(no_reset, _believe, no_learning, plan, scoring, job)


def likelihoods_of_run(
    layout: SideBySide, beliefs: Floats, sequences: Sequences, responses: Responses
) -> Floats:
    """`many_likelihoods` where only the response rule varies, so that one run serves for all."""
    replayed = sequences._replace(items=np.ascontiguousarray(beliefs))
    return run_sweep(_replay, None, layout, WIDE, replayed, 0, responses)
