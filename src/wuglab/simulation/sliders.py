"""Where a model would set a slider."""

import numpy as np

from wuglab.data.arrays import Floats
from wuglab.data.space import Space

PROBES = 81


def probes(space: Space, feature: int) -> Floats:
    """Even steps along the slider's feature, with the others at their middle or first level."""
    items = np.tile([0.0 if each.levels else each.middle for each in space.features], (PROBES, 1))
    items[:, feature] = np.linspace(*space.features[feature][1:3], PROBES)
    return items


def central_crossing(x: Floats, lead: Floats) -> Floats:
    """For each row of `lead`, where it changes sign nearest to the middle of x. NaN if nowhere."""
    left, right = lead[:, :-1], lead[:, 1:]
    # A lead of zero throughout is no boundary, and rounding must not make one of it.
    decided = (lead.min(axis=1) < -1e-9) & (lead.max(axis=1) > 1e-9)
    row, step = np.nonzero(((left > 0) != (right > 0)) & decided[:, None])
    at = x[step] + np.diff(x)[step] * left[row, step] / (left[row, step] - right[row, step])
    found = np.full(len(lead), np.nan)
    nearest_last = np.argsort(-np.abs(at - (x[0] + x[-1]) / 2), kind="stable")
    found[row[nearest_last]] = at[nearest_last]
    return found


def mode(x: Floats, log_height: Floats) -> Floats:
    """Each row's highest point, refined by a parabola, which is exact for a Gaussian."""
    rows, top = np.arange(len(log_height)), log_height.argmax(axis=1)
    centre = top.clip(1, len(x) - 2)
    before, at, after = (log_height[rows, centre + step] for step in (-1, 0, 1))
    bend = before - 2 * at + after
    shift = np.divide(
        before - after, 2 * bend, out=np.zeros(len(rows)), where=(bend < 0) & (top == centre)
    )
    return np.where(np.isnan(at), np.nan, x[top] + shift * (x[1] - x[0]))
