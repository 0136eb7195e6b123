"""The response rule as a vector, and how it varies from person to person."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import helmert
from scipy.special import logit

from wuglab.data.arrays import Floats, Integers
from wuglab.data.space import Space
from wuglab.fitting.trials.kernels import BIASES, DETERMINISM, LAPSE, REPETITION
from wuglab.learners.coordinates import Axis

_ENTRIES = {"determinism": DETERMINISM, "lapse": LAPSE, "repetition": REPETITION}
_TINY = 1e-20  # in place of zero, which has no log


def entry_of(axis: Axis) -> int:
    return BIASES + axis.entry[0] if axis.name == "bias" else _ENTRIES[axis.name]


def rule_vector(model: Any, space: Space) -> Floats:
    """With an entry for each category's bias."""
    lapse, determinism, bias, repetition = model.response_rule(space)
    biases = np.ones(len(space.categories)) if bias is None else bias
    plain = np.append([determinism, lapse, repetition], biases)
    vector = linked(plain, np.arange(len(plain)))[0]
    vector[LAPSE] = logit(lapse).clip(-700, 700)
    return vector


def linked(values: Floats, entries: Integers) -> tuple[Floats, Floats]:
    """Parameters as the entries of a rule, and the slope of each entry along its parameter."""
    is_lapse, is_plain = entries == LAPSE, entries == REPETITION
    positive = np.maximum(values, _TINY)
    rest = np.where(is_lapse, np.maximum(1 - values, 1e-9), 1.0)
    return (
        np.where(is_plain, values, np.log(positive / rest)),
        np.where(is_plain, 1.0, 1 / (positive * rest)),
    )


@cache
def unit_loadings(names: tuple[str, ...], slots: int) -> tuple[Floats, Integers]:
    """From standard normal effects to a rule, if each spread is 1; and each effect's parameter.

    Every category is treated alike, and the spread of `bias` is that of the log odds between two.
    """
    columns, owners = [np.empty((BIASES + slots, 0))], []
    for place, name in enumerate(names):
        if name == "bias":
            own = np.vstack([np.zeros((BIASES, slots - 1)), helmert(slots).T / np.sqrt(2)])
        else:
            own = np.eye(BIASES + slots)[:, [_ENTRIES[name]]]
        columns.append(own)
        owners += [place] * own.shape[1]
    return np.hstack(columns), np.array(owners, np.int64)


@dataclass(frozen=True)
class RuleGroup:
    """People's rules are normal round a model's own, with independent effects."""

    model: Any
    space: Space
    spreads: Mapping[str, float]  # standard deviations, of the rule's entries

    def means(self, slots: Integers) -> Floats:
        return rule_vector(self.model, self.space)[entries_of(slots)]

    def loadings(self, slots: int) -> Floats:
        loadings, owners = unit_loadings(tuple(self.spreads), slots)
        return loadings * np.array([*self.spreads.values()])[owners]


def entries_of(slots: Integers) -> Integers:
    """Where each person's rule lies in the vector that has every category."""
    return np.hstack([np.tile(np.arange(BIASES), (len(slots), 1)), BIASES + slots])
