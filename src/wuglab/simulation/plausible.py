"""The values that a model's parameters might have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wuglab.data.arrays import Floats
from wuglab.data.space import Space
from wuglab.design.study import Study
from wuglab.errors import InputError, listed, suggestion
from wuglab.learners.base import RESPONSE_PARAMETERS
from wuglab.learners.coordinates import Axis, Coordinates, may_fit
from wuglab.learners.parameters import FIT
from wuglab.learners.spec import as_first_released

EVERY_MODEL = "all"
_USUAL_LAPSES = (0.02, 0.2)


@dataclass(frozen=True)
class Plausible:
    """Boxes in the unit cube. A draw picks a box, and then a point in it."""

    label: str
    asked: Any  # the model as the user wrote it, which is what gets refitted
    coordinates: Coordinates
    boxes: Floats  # (boxes, 2, axes)

    def points(self, count: int, rng: np.random.Generator) -> Floats:
        """A Latin hypercube, which covers each range even with few draws."""
        low, high = self.boxes[rng.integers(len(self.boxes), size=count)].swapaxes(0, 1)
        strata = rng.permuted(np.broadcast_to(np.arange(count)[:, None], low.shape), axis=0)
        return low + (high - low) * (strata + rng.random(low.shape)) / count

    def draws(self, count: int, rng: np.random.Generator) -> list[Any]:
        return [self.coordinates.model_at(point) for point in self.points(count, rng)]

    @property
    def is_fixed(self) -> bool:
        return not np.ptp(self.boxes, axis=(0, 1)).any()

    def ranges(self) -> pd.DataFrame:
        corners = self.boxes.min(axis=(0, 1)), self.boxes.max(axis=(0, 1))
        low, high = map(self.coordinates.all_readings, corners)
        rows = [(self.label, name, low[name], high[name]) for name in low]
        return pd.DataFrame(rows, columns=["model", "parameter", "low", "high"])


def plausible_models(
    study: Study, models: Mapping[str, Any], fitted: pd.DataFrame | None = None, lapses: bool = True
) -> list[Plausible]:
    """Without `lapses`, a model has none unless they are stated."""
    found = []
    for label, model in models.items():
        if fitted is None:
            found.append(_stated(label, model, study, lapses))
        else:
            found.append(_from_fit(label, model, fitted, study.space))
    return found


def _stated(label: str, model: Any, study: Study, lapses: bool) -> Plausible:
    tables = study.file.plausible
    stated = {n: v for n, v in tables.get(EVERY_MODEL, {}).items() if n in model.parameters}
    stated |= tables.get(model.name, {}) | tables.get(label, {})
    for name in (name for name in stated if name not in model.parameters):
        raise InputError(
            f"plausible: {label} has no '{name}'. {suggestion(name, model.parameters)}"
        )
    fixed = {name for name, value in model.given.items() if value != FIT} | model.unused().keys()
    stated = {name: ends for name, ends in stated.items() if name not in fixed}
    changes: dict[str, Any] = {} if lapses or "lapse" in model.given else {"lapse": 0}
    changes |= dict.fromkeys(stated, FIT)
    coordinates = Coordinates.free(model.replace(**changes), study.space)
    ends = [
        [coordinates.position_of(axis, end) for end in (stated[axis.name] * 2)[:2]]
        if axis.name in stated
        else _usual(axis)
        for axis in coordinates.axes
    ]
    return Plausible(label, model, coordinates, np.sort(ends).T.reshape(1, 2, -1))


def _usual(axis: Axis) -> list[float]:
    """From half the default to twice it."""
    default, (least, most) = axis.declared.default, axis.declared.search or (0, 1)
    if axis.name == "lapse":
        return [axis.position(each) for each in _USUAL_LAPSES]
    if default and default > 0 and axis.declared.unit != "position":
        return [axis.position(min(max(default * times, least), most)) for times in (0.5, 2)]
    middle = 0.5 if default is None else axis.position(default)
    return [max(0, middle - 0.1), min(1, middle + 0.1)]


def _from_fit(label: str, model: Any, fitted: pd.DataFrame, space: Space) -> Plausible:
    """One group's fit gives its intervals, and several groups' give their estimates."""
    written, asked = repr(model), model
    rows = fitted[fitted["model"] == written]
    if "varies" not in fitted:  # the first release wrote it
        model = asked = as_first_released(model)
    estimated = {str(name).partition("[")[0] for name in rows["parameter"]}
    rule = [name for name in RESPONSE_PARAMETERS if name in estimated and may_fit(model, name)]
    unfitted = getattr(model, "values_for_counts", {}).items()
    held = {name: v for name, v in unfitted if name not in estimated and may_fit(model, name)}
    model = model.replace(**dict.fromkeys(rule, FIT), **held)
    coordinates = Coordinates.free(model, space)
    if len(coordinates) and rows.empty:
        raise InputError(f"--fit has no {written}. It has: {listed(fitted['model'].unique())}.")
    names = [next(iter(coordinates.readings(axis, 0.5))) for axis in coordinates.axes]
    middle = np.full(len(coordinates), 0.5)
    known = coordinates.all_readings(middle) | coordinates.derived(middle)
    for name in sorted({*rows["parameter"]} - {*known}):
        raise InputError(f"--fit estimates {name} for {written}, which this study would not fit.")
    groups = [own for _, own in rows.groupby(["participant", "condition"], dropna=False)] or [rows]
    boxes = np.tile(
        np.reshape([_usual(axis) for axis in coordinates.axes], (-1, 2)).T, (len(groups), 1, 1)
    )
    # Determinism trades off against other parameters, so most of a box would fit the data badly.
    apart = len(groups) == 1 and "determinism" not in estimated
    for box, group in zip(boxes, groups, strict=True):
        for row in group[group["parameter"].isin(names)].to_dict("records"):
            place, wide = names.index(row["parameter"]), apart and pd.notna(row["low"])
            ends: Sequence[float] = (row["low"], row["high"]) if wide else [row["estimate"]] * 2
            box[:, place] = [coordinates.position_of(coordinates.axes[place], end) for end in ends]
    return Plausible(label, asked, coordinates, boxes)
