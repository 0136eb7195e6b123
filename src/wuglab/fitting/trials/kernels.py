"""The response rule's likelihood and derivatives, for one person's trials at a time.

A rule is a vector: the log of the determinism, the logit of the lapse, the repetition, and the log
bias of each slot. `odds` is (runs, rivals, trials), and probabilities are averaged over runs.
"""

import math
from typing import NamedTuple

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.fitting.trials.scored import Choices
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.response import SMALLEST_PROBABILITY
from wuglab.learners.vector_math import LN_2, LOG2_E, exp2, log2

DETERMINISM, LAPSE, REPETITION, BIASES = range(4)

_MOST_NEWTON_STEPS = 40
_NEAR_THE_MODE = 0.01  # squared posterior standard deviations
_NEGLIGIBLE_WEIGHT = 1e-9


class Room(NamedTuple):
    """Working space for one person."""

    rivals: Floats  # (runs, rivals, trials): each one's odds against the choice, under the rule
    shares: Floats  # (runs, trials): the choice's probability, before any lapse
    chance: Floats  # (trials): the response's probability
    own_bias: Floats  # (trials)

    @classmethod
    def to_fit(cls, choices: Choices, odds: Floats) -> "Room":
        longest, (runs, rivals, _) = (
            int((choices.starts[1:] - choices.starts[:-1]).max()),
            odds.shape,
        )
        return cls(
            np.empty((runs, rivals, longest)), np.empty((runs, longest)), *np.empty((2, longest))
        )


class Slopes(NamedTuple):
    """Of each trial's log probability."""

    by_rule: Floats  # (rule, trials)
    by_odds: Floats  # (rivals, trials)
    by_chance: Floats  # (trials): along the probability itself

    @classmethod
    def zeros(cls, odds: Floats) -> "Slopes":
        _, rivals, trials = odds.shape
        return cls(
            np.zeros((BIASES + rivals + 1, trials)), np.zeros((rivals, trials)), np.zeros(trials)
        )


class Modes(NamedTuple):
    """Each person's most probable standard scores, and their likelihood's shape there."""

    scores: Floats  # (people, effects): where to start, and then the mode
    roots: Floats  # (people, effects, effects): the posterior precision's Cholesky factor
    logs: Floats  # (people)
    gradients: Floats  # (people, rule)
    information: Floats  # (people, rule, rule): the sum of the trials' squared slopes
    slopes: Slopes


@inlined
def _respond(
    choices: Choices, odds: Floats, first: int, end: int, rule: Floats, room: Room
) -> None:
    """Fills the room."""
    count, runs = end - first, len(odds)
    chosen, guess = choices.chosen[first:end], choices.guess[first:end]
    determinism, lapse = math.exp(rule[DETERMINISM]), 1 / (1 + math.exp(-rule[LAPSE]))
    repetition, own_bias, chance = rule[REPETITION], room.own_bias, room.chance
    for slot in range(odds.shape[1] + 1):
        bias = rule[BIASES + slot]
        for trial in range(count):
            own_bias[trial] = bias if chosen[trial] >= slot else own_bias[trial]
    for run in range(runs):
        shares = room.shares[run]
        for rival in range(odds.shape[1]):
            below, above = rule[BIASES + rival], rule[BIASES + rival + 1]
            learned, repeats = odds[run, rival, first:end], choices.repeats[rival, first:end]
            against = room.rivals[run, rival]
            for trial in range(count):
                bias = (below if chosen[trial] > rival else above) - own_bias[trial]
                lead = determinism * learned[trial] + repetition * repeats[trial] + bias
                own = exp2(min(LOG2_E * lead, 1000.0))
                against[trial], shares[trial] = own, own + (shares[trial] if rival else 1.0)
        for trial in range(count):
            share = 1 / shares[trial]
            before = chance[trial] if run else lapse * guess[trial] + SMALLEST_PROBABILITY
            shares[trial], chance[trial] = share, before + (1 - lapse) / runs * share


@inlined
def _log_likelihood(count: int, room: Room) -> float:
    total = 0.0
    for trial in range(count):
        total += log2(room.chance[trial])
    return LN_2 * total


@kernel
def log_likelihoods(
    choices: Choices, odds: Floats, people: Integers, rules: Floats, room: Room, logs: Floats
) -> None:
    """Fills `logs` (people, nodes) from `rules` (people, nodes, rule)."""
    for place in range(len(people)):
        first, end = choices.starts[people[place]], choices.starts[people[place] + 1]
        for node in range(rules.shape[1]):
            _respond(choices, odds, first, end, rules[place, node], room)
            logs[place, node] = _log_likelihood(end - first, room)


@kernel
def weighted_slopes(
    choices: Choices,
    odds: Floats,
    people: Integers,
    rules: Floats,
    weights: Floats,
    room: Room,
    slopes: Slopes,
) -> None:
    """Adds each node's slopes, times its weight."""
    for place in range(len(people)):
        first, end = choices.starts[people[place]], choices.starts[people[place] + 1]
        for node in range(rules.shape[1]):
            rule, weight = rules[place, node], weights[place, node]
            if weight > _NEGLIGIBLE_WEIGHT:
                _respond(choices, odds, first, end, rule, room)
                _add_slopes(choices, odds, first, end, rule, weight, room, slopes)


@inlined
def _add_slopes(
    choices: Choices,
    odds: Floats,
    first: int,
    end: int,
    rule: Floats,
    weight: float,
    room: Room,
    slopes: Slopes,
) -> None:
    """From the room, as `_respond` left it."""
    count, chosen, guess = end - first, choices.chosen[first:end], choices.guess[first:end]
    determinism, lapse = math.exp(rule[DETERMINISM]), 1 / (1 + math.exp(-rule[LAPSE]))
    kept = weight / (1 + math.exp(rule[LAPSE])) / len(odds)
    by_rule, pulled, inverse = slopes.by_rule, room.own_bias, room.chance
    by_power, by_lapse = by_rule[DETERMINISM, first:end], by_rule[LAPSE, first:end]
    by_repetition, by_chance = by_rule[REPETITION, first:end], slopes.by_chance[first:end]
    for trial in range(count):
        inverse[trial], pulled[trial] = 1 / room.chance[trial], 0.0
    for trial in range(count):
        by_lapse[trial] += weight * lapse * (guess[trial] * inverse[trial] - 1)
        by_chance[trial] += weight * inverse[trial]
    for run in range(len(odds)):
        shares = room.shares[run]
        for rival in range(odds.shape[1]):
            learned, repeats = odds[run, rival, first:end], choices.repeats[rival, first:end]
            below, above = (
                by_rule[BIASES + rival, first:end],
                by_rule[BIASES + rival + 1, first:end],
            )
            pulls, by_odds = room.rivals[run, rival], slopes.by_odds[rival, first:end]
            for trial in range(count):  # the slope along the rival's lead
                share = shares[trial]
                pulls[trial] = -kept * (pulls[trial] * share) * (share * inverse[trial])
            for trial in range(count):
                by_odds[trial] += determinism * pulls[trial]
                by_power[trial] += determinism * pulls[trial] * learned[trial]
            for trial in range(count):
                by_repetition[trial] += pulls[trial] * repeats[trial]
                pulled[trial] += pulls[trial]
            for trial in range(count):
                pull = pulls[trial]
                below[trial] += pull if chosen[trial] > rival else 0.0
                above[trial] += 0.0 if chosen[trial] > rival else pull
    for slot in range(odds.shape[1] + 1):
        by_bias = by_rule[BIASES + slot, first:end]
        for trial in range(count):
            by_bias[trial] -= pulled[trial] if chosen[trial] == slot else 0.0


@inlined
def _clear(values: Floats, first: int, end: int) -> None:
    for row in range(len(values)):
        own = values[row, first:end]
        for trial in range(end - first):
            own[trial] = 0.0


@inlined
def _add_up(slopes: Floats, first: int, end: int, gradient: Floats, information: Floats) -> None:
    for row in range(len(slopes)):
        one, total = slopes[row, first:end], 0.0
        for trial in range(end - first):
            total += one[trial]
        gradient[row] = total
        for column in range(row + 1):
            other, total = slopes[column, first:end], 0.0
            for trial in range(end - first):
                total += one[trial] * other[trial]
            information[row, column] = information[column, row] = total


@inlined
def _newton_step(modes: Modes, person: int, loadings: Floats, step: Floats, room: Floats) -> float:
    """Fills in the step and the person's root. Returns the step's squared standardised length."""
    scores, root = modes.scores[person], modes.roots[person]
    gradient, information, length = modes.gradients[person], modes.information[person], 0.0
    for row in range(len(scores)):
        pull = -scores[row]
        for entry in range(len(gradient)):
            pull += loadings[entry, row] * gradient[entry]
            # Squared slopes miss the curvature of what never happened, such as an error.
            room[entry] = abs(gradient[entry]) * loadings[entry, row]
            for other in range(len(gradient)):
                room[entry] += information[entry, other] * loadings[other, row]
        for column in range(row + 1):
            total = 1.0 if row == column else 0.0
            for entry in range(len(gradient)):
                total += room[entry] * loadings[entry, column]
            for earlier in range(column):
                total -= root[row, earlier] * root[column, earlier]
            root[row, column] = (
                math.sqrt(max(total, 1.0)) if row == column else total / root[column, column]
            )
        for earlier in range(row):
            pull -= root[row, earlier] * step[earlier]
        step[row] = pull / root[row, row]
        length += step[row] * step[row]
    for row in range(len(scores) - 1, -1, -1):
        for later in range(row + 1, len(scores)):
            step[row] -= root[later, row] * step[later]
        step[row] /= root[row, row]
    return length


@kernel
def find_modes(
    choices: Choices,
    odds: Floats,
    people: Integers,
    means: Floats,
    loadings: Floats,
    room: Room,
    vectors: Floats,
    modes: Modes,
) -> None:
    """A person's rule is their row of `means`, plus `loadings` times standard normal scores."""
    rule, step, spare, slopes = vectors[0], vectors[1], vectors[2], modes.slopes
    for place in range(len(people)):
        first, end = choices.starts[people[place]], choices.starts[people[place] + 1]
        scores, best = modes.scores[place], -np.inf
        for _ in range(_MOST_NEWTON_STEPS):
            for entry in range(len(rule)):
                rule[entry] = means[place, entry]
                for effect in range(len(scores)):
                    rule[entry] += loadings[entry, effect] * scores[effect]
            _respond(choices, odds, first, end, rule, room)
            height = logs = _log_likelihood(end - first, room)
            for effect in range(len(scores)):
                height -= scores[effect] * scores[effect] / 2
            if height < best:
                for effect in range(len(scores)):
                    step[effect] /= 2
                    scores[effect] -= step[effect]
                continue
            best, modes.logs[place] = height, logs
            _clear(slopes.by_rule, first, end)
            _clear(slopes.by_odds, first, end)
            _add_slopes(choices, odds, first, end, rule, 1.0, room, slopes)
            _add_up(slopes.by_rule, first, end, modes.gradients[place], modes.information[place])
            length = _newton_step(modes, place, loadings, step, spare)
            for effect in range(len(scores)):
                scores[effect] += step[effect]
            if length < _NEAR_THE_MODE:
                break


@kernel
def products(starts: Integers, people: Integers, left: Floats, right: Floats, out: Floats) -> None:
    """Each person's `left` (rows, trials) times their `right` (columns, trials), transposed."""
    for place in range(len(people)):
        first, end = starts[people[place]], starts[people[place] + 1]
        for row in range(len(left)):
            one = left[row, first:end]
            for column in range(len(right)):
                other, total = right[column, first:end], 0.0
                for trial in range(end - first):
                    total += one[trial] * other[trial]
                out[place, row, column] = total
