"""How often a model's likeliest category is the one that a person chose: Gibson 2015, 5.3."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from wuglab.data.arrays import FROZEN, Floats
from wuglab.data.trials import Trials
from wuglab.errors import InputError
from wuglab.learners.model import Model
from wuglab.simulation.responding import response_probabilities

_TIE = 1e-9


def agreement_table(
    trials: Trials, rows: pd.DataFrame, models: Mapping[str, Model], last: int | None, seed: int
) -> pd.DataFrame:
    """One row for each participant and model. `best` is 1 for their best model, split in a tie.

    With `last`, only each person's last so many of `rows` count, and no model learns from there on.
    """
    if last is not None:
        if type(last) is not int or last < 1:
            raise InputError(f"last must be a whole number from 1 up, not {last}.")
        rows, labels = rows.groupby("participant").tail(last), trials.sequences.labels.copy()
        firsts, starts = rows.drop_duplicates("participant").index, trials.sequences.starts
        for first, end in zip(
            firsts, starts[np.searchsorted(starts, firsts, "right")], strict=True
        ):
            labels[first:end] = FROZEN
        trials = replace(trials, sequences=trials.sequences._replace(labels=labels))
    responses = rows["response"].to_numpy()
    hits = pd.DataFrame(
        {
            name: choices(response_probabilities(model, trials, seed)[rows.index])[
                np.arange(len(rows)), responses
            ]
            for name, model in models.items()
        },
        rows.index,
    )
    wide = hits.groupby([rows["participant"], rows["condition"]], observed=True).mean()
    table = wide.reset_index().melt(["participant", "condition"], None, "model", "agreement")
    table["model"] = pd.Categorical(table["model"], list(models))
    return table.assign(best=choices(wide.to_numpy()).T.ravel())


def choices(scores: Floats) -> Floats:
    """1 for each row's highest, shared among ties."""
    winners = scores >= scores.max(axis=1, keepdims=True) - _TIE
    return winners / winners.sum(axis=1, keepdims=True)


def agreement_summary(table: pd.DataFrame) -> pd.DataFrame:
    """The best model first."""
    by_model = table.groupby("model", observed=True)
    summary = by_model.agg(
        agreement=("agreement", "mean"),
        standard_error=("agreement", "sem"),
        best_for=("best", "sum"),
    )
    return summary.sort_values("agreement", ascending=False, kind="stable").reset_index()
