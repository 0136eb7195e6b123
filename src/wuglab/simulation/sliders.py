"""Where a model would set a slider."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wuglab.data.arrays import Floats

PROBES = 81


def setting(
    judge: str, asked: Sequence[int], x: Floats, choice: Floats, densities: Floats, lapse: Any
) -> Floats:
    """For each person, from (people, probes, categories) choices and log densities at x.

    `lapse` is one number, or a column with each person's.
    """
    if judge == "boundary":
        return central_crossing(x, choice[..., asked[1]] - choice[..., asked[0]])
    if judge == "typical":
        held = (choice[..., asked[0]] - lapse / choice.shape[2]).clip(1e-300)
        return mode(x, densities + np.log(held))
    return np.full(len(choice), np.nan)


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
