"""Reading a trial table against the study that it came from."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from wuglab.data.names import key
from wuglab.data.trials import within
from wuglab.design.study import Study
from wuglab.errors import InputError, listed, suggestion

# Shares of a phase's trials, below which someone did not really do it.
_LEAST_PRESENTED, _LEAST_ANSWERED = 0.9, 0.5


def in_study_terms(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    """Conditions and phases take the study's spelling. Any that it lacks is an error."""
    for column, known in (("condition", study.plans), ("phase", study.file.phases)):
        spellings = {key(name): name for name in known}
        if len(known) == 1:
            spellings |= dict.fromkeys(("", "all"), next(iter(known)))
        for name in (name for name in rows[column].unique() if key(name) not in spellings):
            raise InputError(
                f"The data have no {column} on some rows. Name its column with --columns "
                f"{column}=COLUMN."
                if name in ("", "all")
                else f"The data have the {column} '{name}', and the study {study.name} does not. "
                f"{suggestion(name, known)} To leave it out, add --where '{column}!={name}'."
            )
        names = {name: spellings[key(name)] for name in rows[column].unique()}
        rows = rows.assign(**{column: rows[column].astype(object).map(names)})
    return rows


def with_truth(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    """Where the table gives no right answer, the study does if it can: by a listed item's own
    category, or else by its rule."""
    truth, items = rows["truth"].to_numpy(copy=True), rows[study.space.names].to_numpy(float)
    unknown = (truth < 0) & ~np.isnan(items).any(axis=1)
    for condition, plans in study.plans.items():
        for plan in (plan for plan in plans if plan.sets):
            here = (
                unknown
                & (rows["condition"] == condition).to_numpy()
                & (rows["phase"] == plan.name).to_numpy()
            )
            sets = [found for _, found in plan.sets]
            if not here.any() or any(found.names_some and found.possible is None for found in sets):
                continue  # an item from a labeled mixture could have come from any component
            if study.rule is not None:
                truth[here] = study.rule.categories(items[here])
            named: dict[bytes, set[int]] = {}
            for found in (found for found in sets if found.names_some):
                for item, category in zip(found.possible, found.possible_categories, strict=True):  # type: ignore[arg-type]
                    named.setdefault(_rounded(study, item), set()).add(int(category))
            for row in np.flatnonzero(here) if named else ():
                categories = named.get(_rounded(study, items[row]), {-1})
                if categories != {-1}:
                    truth[row] = min(categories) if len(categories) == 1 else -1
    return rows.assign(truth=truth)


def _rounded(study: Study, item: np.ndarray) -> bytes:
    return (((item - study.space.middle) / study.space.span).round(6) + 0.0).tobytes()


def selected(rows: pd.DataFrame, phases: Iterable[str], conditions: Iterable[str]) -> pd.DataFrame:
    """Those of the phases and conditions that the data have, in the order given."""
    phases, conditions = list(phases), list(conditions)
    rows = rows[rows["phase"].isin(phases) & rows["condition"].isin(conditions)]
    if rows.empty:
        raise InputError(f"There are no responses in {listed(phases)}.")
    phases = [name for name in phases if (rows["phase"] == name).any()]
    conditions = [name for name in conditions if (rows["condition"] == name).any()]
    return within(rows, phase=phases, condition=conditions)


def finished(study: Study, rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Without the phases that people quit or mostly left unanswered, and a sentence on those."""
    planned = {
        (condition, plan.name): plan.fewest_classified
        for condition, plans in study.plans.items()
        for plan in plans
    }
    cells = rows.assign(answered=rows["response"] >= 0).groupby(
        ["participant", "phase"], observed=True
    )
    due = np.array(
        [planned.get(pair, 0) for pair in zip(rows["condition"], rows["phase"], strict=True)]
    )
    short = cells["answered"].transform("size") < _LEAST_PRESENTED * due
    short |= cells["answered"].transform("mean") < _LEAST_ANSWERED
    if not short.any():
        return rows, []
    gone = rows[short].drop_duplicates(["participant", "phase"])
    names = listed(
        f"{who} in {phase}" for who, phase in zip(gone["participant"], gone["phase"], strict=True)
    )
    sentence = (
        f"Left out, for having under {_LEAST_PRESENTED:.0%} of a phase's trials or answering under "
        f"{_LEAST_ANSWERED:.0%}: {names}."
    )
    if short.all():
        raise InputError(f"Nobody is left. {sentence}")
    return rows[~short], [sentence]
