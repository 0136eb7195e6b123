"""Who stopped training because they had learned, and how their curves go on.

Leaving them out would make a late mean that of the slowest learners. The convention (Nosofsky et
al. 1994) is to count them as staying at the accuracy with which they finished.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from wuglab.data.arrays import Floats
from wuglab.data.names import key
from wuglab.design.plans import Plan
from wuglab.design.study import Study

# What it takes to see a criterion in data whose study declares none.
_FEWEST_PEOPLE, _SHORTEST_RUN, _LEAST_SHARE = 5, 8, 0.75


class _Attempt(NamedTuple):
    """One person's trials in one phase of one problem."""

    condition: str
    rows: pd.Index
    right: Floats


def carried_forward(rows: pd.DataFrame, study: Study | None) -> pd.DataFrame:
    """`rows` has participant, problem, condition, phase, trial and correct, in order.

    Each finisher gains rows to the end of the phase, and their later trials move along. `carried`
    marks the new rows, and `inferred` those for which no criterion was declared.
    """
    rows = rows.reset_index(drop=True).assign(carried=False, inferred=False)
    step = rows.groupby("problem")["trial"].diff().median()
    added, delays = [], pd.Series(0.0, rows.index)
    for phase, own in rows.groupby("phase", observed=True):
        attempts = [
            _Attempt(
                key(each["condition"].iloc[0]), each.index, each["correct"].fillna(0).to_numpy()
            )
            for _, each in own.groupby("problem")
        ]
        for attempt, missing, level, inferred in _finishers(attempts, _plans(study, str(phase))):
            last = attempt.rows[-1]
            delays[last] = missing * step
            copies = rows.loc[[last] * missing]
            trials = copies["trial"] + step * np.arange(1, missing + 1)
            added.append(
                copies.assign(trial=trials, correct=level, carried=True, inferred=inferred)
            )
    if not added:
        return rows
    earlier = delays.groupby(rows["problem"]).cumsum() - delays
    rows = pd.concat([rows, *added]).sort_index(kind="stable")
    trials = rows["trial"].to_numpy() + earlier.to_numpy()[rows.index]
    return rows.assign(trial=trials).reset_index(drop=True)


def _plans(study: Study | None, phase: str) -> dict[str, Plan]:
    """By condition. Data need not name a study's only phase, or its only condition."""
    if study is None:
        return {}
    found = {
        key(name): plan
        for name, own in study.plans.items()
        for plan in own
        if key(plan.name) == key(phase) or len(study.file.phases) == 1
    }
    if len(study.plans) == 1 and found:
        found["all"] = next(iter(found.values()))
    return found


def _finishers(
    attempts: list[_Attempt], plans: dict[str, Plan]
) -> list[tuple[_Attempt, int, float, bool]]:
    """Each with the trials that they were spared, their last accuracy, and whether we inferred."""
    longest = max(len(each.right) for each in attempts)
    ends = {name: _block(plan) * plan.phase.blocks for name, plan in plans.items()}
    if any(len(each.right) > ends.get(each.condition, longest) for each in attempts):
        ends = {}  # the data are from a longer procedure than the study's
    found, unexplained = [], []
    for each in attempts:
        missing = min(ends.get(each.condition, longest), longest) - len(each.right)
        if missing <= 0:
            continue
        level = _criterion_accuracy(each.right, plans.get(each.condition))
        if level is None:
            unexplained.append((each, missing))
        else:
            found.append((each, missing, level, False))
    return found + [(each, missing, 1.0, True) for each, missing in _learned(unexplained, attempts)]


def _block(plan: Plan) -> int:
    """The classifications in one block."""
    if plan.phase.adaptive:
        return plan.block_length
    return plan.fewest_classified // (plan.phase.criterion or plan.phase).blocks


def _criterion_accuracy(right: Floats, plan: Plan | None) -> float | None:
    """Accuracy over the last blocks, if they meet the phase's criterion."""
    if plan is None or plan.phase.criterion is None:
        return None
    criterion, block = plan.phase.criterion, _block(plan)
    if len(right) % block or len(right) < criterion.blocks * block:
        return None
    shares = right.reshape(-1, block)[-criterion.blocks :].mean(axis=1)
    return float(shares.mean()) if (shares >= criterion.accuracy).all() else None


def _learned(
    early: list[tuple[_Attempt, int]], everyone: list[_Attempt]
) -> list[tuple[_Attempt, int]]:
    """Those who stopped at an undeclared criterion of so many right answers in a row.

    Such a rule leaves a mark that dropping out does not: people stop at different times, on
    errorless runs of about one length, and nobody ever has a run of twice that.
    """
    if len(early) < _FEWEST_PEOPLE:
        return []
    least = max(_SHORTEST_RUN, max(_runs(each.right).max() for each in everyone) // 2 + 1)
    found = [(each, missing) for each, missing in early if _runs(each.right)[-1] >= least]
    enough = len(found) >= max(_FEWEST_PEOPLE, _LEAST_SHARE * len(early))
    return found if enough and len({len(each.right) for each, _ in found}) > 1 else []


def _runs(right: Floats) -> Floats:
    """The lengths of the errorless runs between errors. The last may be 0."""
    return np.diff([-1, *np.flatnonzero(right < 1), len(right)]) - 1
