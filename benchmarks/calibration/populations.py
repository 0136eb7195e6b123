"""Designs, and simulated people who respond by rules that are written here and not in wuglab."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax

import wuglab

Array = NDArray[np.float64]
Rng = np.random.Generator

LINE = wuglab.Space.of({"x": (-2, 2)}, "AB")
PLANE = wuglab.Space.of({"x1": (-2, 2), "x2": (-2, 2)}, "ABC")
SPACE = wuglab.Space.of({f"x{number}": (-2, 2) for number in range(1, 6)}, "ABCD")


class Session(NamedTuple):
    space: wuglab.Space
    x: Array  # (trials, features)
    labels: list[str | None]


Design = Callable[[int, Rng], Session]  # from the condition, which is 0 or 1
Evidence = Callable[[Session, Rng], Array]  # (trials, categories), in log odds


def item_order(condition: int, _rng: Rng) -> Session:
    """The built-in study test-item-order."""
    test = np.linspace(-2, 2, 81)[:: -1 if condition else 1]
    return Session(LINE, np.append([-2.0, 2.0] * 5, test)[:, None], [*"AB" * 5, *[None] * 81])


def long_run(_condition: int, rng: Rng) -> Session:
    x = rng.uniform(-2, 2, 300)
    return Session(LINE, x[:, None], ["AB"[int(each > 0)] for each in x])


def lopsided(_condition: int, rng: Rng) -> Session:
    """The unlabeled items reach much further to one side than the labeled ones."""
    x = np.append([-1.5, 0.0] * 5 + rng.normal(0, 0.15, 10), rng.uniform(-1.8, 2, 80))
    return Session(LINE, x[:, None], [*"AB" * 5, *[None] * 80])


def _shifting_clouds(space: wuglab.Space, centres: Array, shift: Array, rng: Rng) -> Session:
    """Labeled items round each centre, and then unlabeled ones from clouds that slide away."""
    labeled, unlabeled = 5 * len(centres), 75
    kinds = np.append(rng.permutation(labeled), rng.permutation(unlabeled)) % len(centres)
    moved = np.append(np.zeros(labeled), np.linspace(0, 1, unlabeled))[:, None] * shift
    x = centres[kinds] + moved + rng.normal(0, 0.35, moved.shape)
    labels = [space.categories[kind] for kind in kinds[:labeled]] + [None] * unlabeled
    return Session(space, x.clip(-2, 2), labels)


def triangle(condition: int, rng: Rng) -> Session:
    centres = np.array([[-0.9, -0.5], [0.9, -0.5], [0.0, 1.0]])
    return _shifting_clouds(PLANE, centres, np.array([0.9, 0.3]) * (1 - 2 * condition), rng)


def five_features(condition: int, rng: Rng) -> Session:
    centres = 1.3 * np.eye(4, 5) - 0.3
    shift = np.array([0.8, -0.8, 0.4, -0.4, 0.5]) * (1 - 2 * condition)
    return _shifting_clouds(SPACE, centres, shift, rng)


def learner(model: wuglab.Model, times: float = 1.0, warp: float = 1.0) -> Evidence:
    """With `warp`, people perceive a power of each feature's place in its range."""

    def evidence(session: Session, rng: Rng) -> Array:
        seen = 4 * ((session.x + 2) / 4) ** warp - 2
        beliefs = model.run(seen, session.labels, space=session.space, seed=rng.integers(2**31))
        return times * np.log(beliefs + 1e-300)

    return evidence


def curve(boundary_sd: float = 0.0, change: str = "") -> Evidence:
    """A logistic curve with a slope of 4. It can change with time, but never with the labels."""

    def evidence(session: Session, rng: Rng) -> Array:
        x, time = session.x[:, 0], np.linspace(0, 1, len(session.x))
        odds = 4 * (x - rng.normal(0, boundary_sd))
        if change == "drift":
            odds = odds + np.cumsum(rng.normal(0, 0.1, len(x)))
        elif change == "fatigue":
            odds = odds * (1 - 0.6 * time)
        elif change == "practice":
            odds = odds * (0.4 + 0.6 * time)
        elif change == "contrast":
            odds = odds + np.diff(x, prepend=x[0])
        return np.column_stack([0 * odds, odds])

    return evidence


def own_rule(session: Session, rng: Rng) -> Array:
    """None of wuglab's models: each person has weights of their own on the features, takes the
    city-block distance to the first example of each category, and learns nothing after it."""
    firsts = [session.labels.index(name) for name in session.space.categories]
    weights = rng.dirichlet(np.full(session.x.shape[1], 2.0))
    known = np.arange(len(session.x))[:, None] > firsts
    return np.where(known, -6 * np.abs(session.x[:, None] - session.x[firsts]) @ weights, -4.0)


@dataclass(frozen=True)
class Population:
    evidence: Evidence
    design: Design = item_order
    people: int = 40
    differ: bool = True
    lapse: float = 0.0  # if people do not differ
    repetition: float = 0.0

    def table(self, seed: int) -> pd.DataFrame:
        rng, parts = np.random.default_rng(seed), []
        for person in range(self.people):
            session = self.design(person % 2, rng)
            names = np.array(session.space.categories)
            columns = {
                "participant": f"p{person + 1:03}",
                "condition": ("one", "other")[person % 2],
                "trial": np.arange(len(session.x)) + 1,
                **dict(zip(session.space.names, session.x.T, strict=True)),
                "label": session.labels,
                "response": names[self._responses(self.evidence(session, rng), rng)],
            }
            parts.append(pd.DataFrame(columns))
        return pd.concat(parts, ignore_index=True).assign(simulated=True)

    def _responses(self, odds: Array, rng: Rng) -> list[int]:
        categories, lapse = odds.shape[1], self.lapse
        if self.differ:
            offsets = np.append(0, rng.normal(0.7, 0.5, categories - 1))
            odds, lapse = rng.lognormal(0, 0.3) * odds + offsets, rng.uniform(0, 0.1)
        # For each previous response, and last for none.
        pulls = self.repetition * np.eye(categories + 1, categories)[:, None]
        below = (lapse / categories + (1 - lapse) * softmax(odds + pulls, axis=2)).cumsum(axis=2)
        given, responses = (below[..., :-1] < rng.random((len(odds), 1))).sum(axis=2), [-1]
        for trial in range(len(odds)):
            responses.append(int(given[responses[-1], trial]))
        return responses[1:]
