"""Each population, and what counts as a right or a wrong answer on one study of it."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

import wuglab
from calibration.populations import (
    Design,
    Population,
    curve,
    five_features,
    item_order,
    learner,
    long_run,
    lopsided,
    own_rule,
    triangle,
)

Outcome = dict[str, list[bool]]
LEARNERS = {
    "exemplar": wuglab.Exemplar(bandwidth=0.6, unlabeled_weight=1),
    "prototype": wuglab.Prototype(prior_count=12, prior_scale=1, unlabeled_weight=1),
    "rational": wuglab.Rational(concentration=0.3),
}
_IN_CLOUDS = {
    "exemplar": wuglab.Exemplar(bandwidth=0.5, unlabeled_weight=1),
    "prototype": wuglab.Prototype(prior_count=3, prior_scale=0.8, unlabeled_weight=1),
    "rational": wuglab.Rational(concentration=1),
}
_OFFSET = 0.7

compare = partial(wuglab.compare, workers=1, progress=False)


class Case(NamedTuple):
    name: str
    population: Population
    judge: Callable[[pd.DataFrame, int], Outcome]

    def outcome(self, seed: int) -> Outcome:
        return self.judge(self.population.table(seed), seed)


def _covered(table: pd.DataFrame, model: str, truth: dict[str, float], seed: int) -> list[bool]:
    rows = compare(table, model, folds=0, seed=seed).parameters.set_index("parameter")
    rows = rows[rows.index.isin(truth) & rows["low"].notna()]
    return [row.low <= truth[str(row.Index)] <= row.high for row in rows.itertuples()]


def _wrong(result: wuglab.Comparison, name: str) -> bool:
    called_worse = result.comparison.set_index("model")["worse_than_best"][name]
    return bool(called_worse) or result.winner not in (None, name)


def _true_learner(name: str, truth: dict[str, float], table: pd.DataFrame, seed: int) -> Outcome:
    result = compare(table, intervals=False, seed=seed)
    return {
        "first": [result.comparison["model"][0] == name],
        "wrong": [_wrong(result, name)],
        "taught": [result.unlabeled_taught],
        "covered": _covered(table, name, truth, seed) if truth else [],
    }


def _null(name: str, truth: dict[str, float], table: pd.DataFrame, seed: int) -> Outcome:
    """`name` is the true model's, if it is among those compared."""
    result = compare(table, intervals=False, seed=seed)
    return {
        "wrong": [_wrong(result, name)] if name else [],
        "falsely taught": [result.unlabeled_taught],
        "covered": _covered(table, name, truth, seed) if truth else [],
    }


def _warped(table: pd.DataFrame, seed: int) -> Outcome:
    result = compare(table, intervals=False, seed=seed)
    return {"wrong": [result.winner not in (None, "rational") and "misses" not in result.answer]}


def _commonest(table: pd.DataFrame, seed: int) -> Outcome:
    result = compare(table, by="participant", intervals=False, seed=seed)
    others = result.selection[result.selection["model"] != "prototype"]
    return {"wrong": [others["protected_exceedance"].max() > 0.95 or _wrong(result, "prototype")]}


def _few(table: pd.DataFrame, seed: int) -> Outcome:
    return {"covered": _covered(table, "static", {"slopes[B]": 4, "offsets[B]": 0}, seed)}


def _refused(result: wuglab.Comparison, *words: str) -> Outcome:
    claims = result.winner or result.unlabeled_taught or result.comparison["worse_than_best"].any()
    return {"refused": [not claims and all(w in result.answer for w in ("no verdict", *words))]}


def _mistyped(table: pd.DataFrame, seed: int) -> Outcome:
    row = seed % len(table)
    table.loc[row, "x"] = 9999
    return _refused(compare(table, intervals=False, seed=seed), "9999", "row")


def _swapped(table: pd.DataFrame, seed: int) -> Outcome:
    table["response"] = table["response"].map({"A": "B", "B": "A"})
    return _refused(compare(table, intervals=False, seed=seed), "far below chance")


def _learning(name: str, design: Design, model: Any, title: str, truth: Any = ()) -> Case:
    population = Population(learner(model, 1.5), design)
    return Case(f"`{name}`, {title}", population, partial(_true_learner, name, dict(truth)))


_RULE = {"determinism": 1.5, "bias[B]": math.exp(_OFFSET), "repetition": 0.0}
_CURVE = {"slopes[B]": 4.0, "offsets[B]": _OFFSET}
_SHARP = Population(learner(LEARNERS["rational"], 2), differ=False, lapse=0.05)
PLAIN = Population(learner(LEARNERS["prototype"]), differ=False, lapse=0.05)
_TWIN = wuglab.Prototype(prior_count=3, prior_scale=0.8, unlabeled="ignore")

CASES = [
    Case(
        "`rational`, log odds doubled; people alike",
        _SHARP,
        partial(_true_learner, "rational", {"concentration": 0.3, "determinism": 2, "lapse": 0.05}),
    ),
    Case(
        "The same, on a warped axis",
        replace(_SHARP, evidence=learner(LEARNERS["rational"], 2, warp=0.68)),
        _warped,
    ),
    *(
        _learning(name, item_order, model, "log odds times 1.5", {**model.given, **_RULE})
        for name, model in LEARNERS.items()
    ),
    Case(
        "A fixed curve", Population(curve()), partial(_null, "static", _CURVE | {"repetition": 0})
    ),
    *(
        Case(
            f"A fixed curve, repetition {pull}, {people} people",
            Population(curve(), people=people, repetition=pull),
            partial(_null, "static", _CURVE | {"repetition": pull}),
        )
        for people in (40, 150)
        for pull in (3, 4)
    ),
    *(
        Case(f"A curve with {change}", Population(curve(change=change)), partial(_null, "", {}))
        for change in ("drift", "fatigue", "practice", "contrast")
    ),
    Case("`prototype`, `--by participant`; people alike", PLAIN, _commonest),
    *(
        Case(
            f"Boundaries with sd 0.4, 300 trials, {people} people",
            Population(curve(boundary_sd=0.4), long_run, people, differ=False),
            _few,
        )
        for people in (2, 3, 4, 5)
    ),
    Case("`prototype`, one `x` set to 9999", PLAIN, _mistyped),
    Case("`prototype`, response names swapped", PLAIN, _swapped),
]
# With several features a study takes longer, so these get half as many.
FURTHER = [
    *(
        _learning(name, triangle, model, "2 features and 3 categories")
        for name, model in _IN_CLOUDS.items()
    ),
    _learning("prototype", five_features, _IN_CLOUDS["prototype"], "5 features and 4 categories"),
    Case(
        "The prototype's twin, with unlabeled items mostly to one side",
        Population(learner(_TWIN, 1.5), lopsided),
        partial(_null, "", {}),
    ),
    Case(
        "Personal rules of no model, repetition 1, 2 features and 3 categories",
        Population(own_rule, triangle, repetition=1),
        partial(_null, "", {}),
    ),
]
CASES += FURTHER
