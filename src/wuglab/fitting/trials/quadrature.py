"""Integrating over a person's response rule, with nodes placed round their posterior's mode.

This is the adaptive importance sampling of Pinheiro and Bates (1995). Each person keeps their own
nodes, so that the result changes smoothly with the parameters and the errors do not add up.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.fitting.trials import kernels
from wuglab.fitting.trials.kernels import Modes, Room, Slopes
from wuglab.fitting.trials.scored import Choices

_SETS = 32
_STRETCHES, _FEWEST_STRETCHED, _NODES_AN_EFFECT = 25, 32, 4


class Trials(NamedTuple):
    """Some people's scored trials, with a learner's log odds."""

    choices: Choices
    odds: Floats
    people: Integers

    def modes(self, means: Floats, loadings: Floats, start: Floats | None = None) -> Modes:
        (count, size), effects = means.shape, loadings.shape[1]
        modes = Modes(
            np.zeros((count, effects)) if start is None else start.copy(),
            np.zeros((count, effects, effects)),
            np.empty(count),
            np.empty((count, size)),
            np.empty((count, size, size)),
            Slopes.zeros(self.odds),
        )
        room, vectors = Room.to_fit(self.choices, self.odds), np.empty((3, size))
        kernels.find_modes(*self, means, loadings, room, vectors, modes)
        return modes

    def logs(self, rules: Floats) -> Floats:
        """(people, nodes), from (people, nodes, rule)."""
        logs, room = np.empty(rules.shape[:2]), Room.to_fit(self.choices, self.odds)
        kernels.log_likelihoods(*self, rules, room, logs)
        return logs

    def slopes(self, rules: Floats, weights: Floats) -> Slopes:
        """Averaged over each person's nodes."""
        slopes, room = Slopes.zeros(self.odds), Room.to_fit(self.choices, self.odds)
        kernels.weighted_slopes(*self, rules, weights, room, slopes)
        return slopes


def standard_nodes(seeds: Integers, count: int, effects: int) -> Floats:
    """(people, count, effects), with exactly the mean and covariance of a standard normal."""
    return _node_sets(count, effects)[seeds % _SETS]


@cache
def _node_sets(count: int, effects: int) -> Floats:
    half = _whitened(np.random.default_rng(0).standard_normal((_SETS, count // 2, effects)))
    # Whitening shortens the tails, and spreads would come out too small. So the lengths are
    # stretched until their fourth moment is a normal distribution's too. A few nodes have no room
    # for that.
    has_room = effects > 0 and count >= _NODES_AN_EFFECT * effects and count >= _FEWEST_STRETCHED
    for _ in range(_STRETCHES if has_room else 0):
        squares = (half**2).mean(axis=2, keepdims=True)
        shortfall = 2 / effects - squares.var(axis=1, keepdims=True)
        half = _whitened(half * squares ** (effects * shortfall / 8))
    return np.concatenate([half, -half], axis=1)


def _whitened(nodes: Floats) -> Floats:
    left, _, right = np.linalg.svd(nodes, full_matrices=False)
    return left @ right * np.sqrt(nodes.shape[1])


def log_mean_exp(logs: Floats) -> tuple[Floats, Floats]:
    """Along the last axis, and each term's share."""
    top = logs.max(axis=-1, keepdims=True)
    shares = np.exp(logs - top)
    total = shares.sum(axis=-1, keepdims=True)
    return (top + np.log(total / logs.shape[-1]))[..., 0], shares / total
