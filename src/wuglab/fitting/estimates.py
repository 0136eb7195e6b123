"""Fitted points as tables in the data's units, with a flag on whatever should not be trusted."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from wuglab.fitting.evidence import means_and_spreads
from wuglab.fitting.fits import ModelFit, Population
from wuglab.fitting.groups import Group

PARAMETER_COLUMNS = [
    *("model", "participant", "condition", "parameter", "estimate", "low", "high"),
    *("at_bound", "interval_at_bound", "converged", "varies"),
]
PROFILE_COLUMNS = ["model", "participant", "condition", "parameter", "log_scale", "value", "drop"]
POPULATION_COLUMNS = [
    *("model", "condition", "parameter", "statistic", "estimate", "low", "high", "converged")
]

_EDGE = 0.002  # of the search range
_EVEN_PEOPLE = ndtri((np.arange(201) + 0.5) / 201)  # standard scores that stand for a whole group
_PROBITS = np.linspace(-5, 5, 1001)


def is_at_bound(position: float) -> bool:
    return not _EDGE < position < 1 - _EDGE


def parameter_table(fits: list[ModelFit], groups: list[Group]) -> pd.DataFrame:
    return pd.DataFrame(_parameter_rows(fits, groups), columns=PARAMETER_COLUMNS)


def _parameter_rows(fits: list[ModelFit], groups: list[Group]) -> Iterator[tuple[Any, ...]]:
    for model in fits:
        for group, fit in zip(groups, model.fits, strict=True):
            coordinates = fit.coordinates
            for place, axis in enumerate(coordinates.axes):
                at, lows, highs, open_ended = fit.point[place], {}, {}, False
                at_bound = is_at_bound(at)
                if fit.profiles:
                    along = fit.profiles[place]
                    lows, highs = (coordinates.readings(axis, e) for e in (along.low, along.high))
                    open_ended = along.low <= 0 or along.high >= 1
                if fit.ends:
                    lows, highs = (coordinates.readings(axis, e[place]) for e in fit.ends)
                    open_ended = fit.ends[0][place] < _EDGE or fit.ends[1][place] > 1 - _EDGE
                if fit.grid_ends:
                    at_bound = at in fit.grid_ends[place]
                for name, estimate in coordinates.readings(axis, at).items():
                    yield (
                        *(model.candidate.label, group.participant, group.condition, name),
                        *(estimate, lows.get(name), highs.get(name)),
                        *(at_bound, open_ended, fit.converged, axis.name in fit.spreads),
                    )
            for name, estimate in coordinates.derived(fit.point).items():
                yield (
                    *(model.candidate.label, group.participant, group.condition, name),
                    *(estimate, None, None, False, False, fit.converged, False),
                )


def population_table(fits: list[ModelFit], groups: list[Group]) -> pd.DataFrame:
    """How each parameter varies over people."""
    rows = [
        (fit.candidate.label, each.group.condition, *row, each.converged)
        for fit in fits
        for each in fit.populations
        for row in _population_rows(each)
    ]
    rows += [
        (model.candidate.label, group.condition, name, "spread", *spread, fit.converged)
        for model in fits
        for group, fit in zip(groups, model.fits, strict=True)
        for name, spread in fit.spreads.items()
    ]
    return pd.DataFrame(rows, columns=POPULATION_COLUMNS)


def _population_rows(population: Population) -> Iterator[tuple[Any, ...]]:
    coordinates, (means, spreads) = population.coordinates, means_and_spreads(population.draws)
    for place, axis in enumerate(coordinates.axes):
        probits = means[:, place, None] + spreads[:, place, None] * _EVEN_PEOPLE
        scale = pd.DataFrame([coordinates.readings(axis, at) for at in ndtr(_PROBITS)])
        for name in scale:
            values = np.interp(probits, _PROBITS, scale[name])
            statistics = np.median(values, axis=1), values.mean(axis=1), values.std(axis=1)
            for statistic, draws in zip(("median", "mean", "sd"), statistics, strict=True):
                estimate, *ends = np.quantile(draws, [0.5, 0.025, 0.975])
                yield (
                    name,
                    statistic,
                    estimate,
                    *([np.nan] * 2 if population.group.too_few else ends),
                )


def profile_table(fits: list[ModelFit], groups: list[Group]) -> pd.DataFrame:
    """`drop` is the log likelihood lost at that value, with the other parameters refitted."""
    rows = [
        (
            model.candidate.label,
            group.participant,
            group.condition,
            name,
            axis.declared.log,
            at,
            drop,
        )
        for model in fits
        for group, fit in zip(groups, model.fits, strict=True)
        for place, along in enumerate(fit.profiles)
        for axis in [fit.coordinates.axes[place]]
        for point, drop in zip(along.points, along.drops, strict=True)
        for name, at in fit.coordinates.readings(axis, point[place]).items()
    ]
    return pd.DataFrame(rows, columns=PROFILE_COLUMNS).drop_duplicates(ignore_index=True)
