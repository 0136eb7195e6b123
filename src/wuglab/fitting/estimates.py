"""Fitted points as tables in the data's units, with a flag on whatever should not be trusted."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from wuglab.fitting.fits import ModelFit
from wuglab.fitting.groups import Group

PARAMETER_COLUMNS = [
    *("model", "participant", "condition", "parameter", "estimate", "low", "high"),
    *("at_bound", "interval_at_bound", "converged"),
]
PROFILE_COLUMNS = ["model", "participant", "condition", "parameter", "log_scale", "value", "drop"]

_EDGE = 0.002  # of the search range


def parameter_table(fits: list[ModelFit], groups: list[Group]) -> pd.DataFrame:
    return pd.DataFrame(_parameter_rows(fits, groups), columns=PARAMETER_COLUMNS)


def _parameter_rows(fits: list[ModelFit], groups: list[Group]) -> Iterator[tuple[Any, ...]]:
    for model in fits:
        for group, fit in zip(groups, model.fits, strict=True):
            coordinates = fit.coordinates
            for place, axis in enumerate(coordinates.axes):
                at, lows, highs, open_ended = fit.point[place], {}, {}, False
                at_bound = not _EDGE < at < 1 - _EDGE
                if fit.profiles:
                    along = fit.profiles[place]
                    lows, highs = (coordinates.readings(axis, e) for e in (along.low, along.high))
                    open_ended = along.low <= 0 or along.high >= 1
                if fit.grid_ends:
                    at_bound = at in fit.grid_ends[place]
                for name, estimate in coordinates.readings(axis, at).items():
                    yield (
                        *(model.candidate.label, group.participant, group.condition, name),
                        *(estimate, lows.get(name), highs.get(name)),
                        *(at_bound, open_ended, fit.converged),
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
