"""A table that says only whether each response was right."""

from typing import Unpack

import numpy as np
import pandas as pd

from wuglab.data.layout import Layout, ReadOptions
from wuglab.data.names import NO, YES
from wuglab.data.opening import recognised
from wuglab.data.ordering import required_names, trial_order
from wuglab.data.rows import Sources
from wuglab.errors import InputError, listed


def read_accuracy(sources: Sources, **options: Unpack[ReadOptions]) -> pd.DataFrame | None:
    """None unless the table has `correct` in place of responses."""
    layout = Layout.of(**options)
    rows, tool = recognised(sources, layout)
    if tool is not None:
        return None
    if not rows.has("correct") or layout.columns.get("response", rows.has("response")):
        return None
    rows.drop(~rows.passing([*layout.where, *layout.score_when]), "left out")
    rows.drop(rows.names(["correct"], valid=()).codes < 0, "no response")
    found = rows.names(["correct"])
    marks = found.among([*NO, *YES]).codes
    if not len(rows) or (marks < 0).any():
        raise InputError(f"The column correct must hold 0 and 1, not: {listed(found.names)}.")
    columns = {role: layout.columns.get(role, [role]) for role in ("participant", "trial")}
    participants = required_names(rows, columns, "participant")
    problems = layout.columns.get("problem", ["problem"] if rows.has("problem") else [])
    if len(rows.names([*columns["participant"], *problems]).names) > len(participants.names):
        raise InputError(
            "People have several problems here, and a table of accuracy alone holds one curve "
            "each. Pick a problem with --where, or ignore that column with --columns problem=."
        )
    table = {"participant": participants.column(), "correct": marks >= len(NO)}
    for role in ("condition", "phase"):
        names = rows.names(layout.columns.get(role, [role] if rows.has(role) else []))
        table[role] = np.array([*names.names, "all"], dtype=object)[names.codes]
    order, table["trial"] = trial_order(rows, columns, participants)
    return pd.DataFrame(table).iloc[order]
