"""How often a model's likeliest category is the one that a person chose: Gibson 2015, 5.3."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from wuglab.data.arrays import FROZEN, UNLABELED, Floats, Integers
from wuglab.data.trials import Trials, answered
from wuglab.errors import InputError
from wuglab.learners.model import Model
from wuglab.learners.online.refitting import Refitting
from wuglab.simulation.responding import response_probabilities

_TIE = 1e-9


def agreement_table(
    trials: Trials, rows: pd.DataFrame, models: Mapping[str, Model], last: int | None, seed: int
) -> pd.DataFrame:
    """One row for each participant and model. `best` is 1 for their best model, split in a tie.

    `rows` are the trials presented. With `last`, only each person's last so many count, and no
    model learns from there on.
    """
    if last is not None:
        if type(last) is not int or last < 1:
            raise InputError(f"last must be a whole number from 1 up, not {last}.")
        rows = rows.groupby("participant").tail(last)
        trials = _frozen_from(trials, rows.drop_duplicates("participant").index.to_numpy())
    rows = answered(rows)
    predict = response_probabilities if last is None else _refitted_at_the_freeze
    given = np.arange(len(rows)), rows["response"].to_numpy()
    hits = pd.DataFrame(
        {
            name: choices(predict(model, trials, seed)[rows.index])[given]
            for name, model in models.items()
        },
        rows.index,
    )
    wide = hits.groupby([rows["participant"], rows["condition"]], observed=True).mean()
    table = wide.reset_index().melt(["participant", "condition"], None, "model", "agreement")
    table["model"] = pd.Categorical(table["model"], list(models))
    return table.assign(best=choices(wide.to_numpy()).T.ravel())


def _frozen_from(trials: Trials, firsts: Integers) -> Trials:
    labels, starts = trials.sequences.labels.copy(), trials.sequences.starts
    for first, end in zip(firsts, starts[np.searchsorted(starts, firsts, "right")], strict=True):
        labels[first:end] = FROZEN
    frozen = trials.sequences._replace(labels=labels)
    return replace(trials, records=replace(trials.records, sequences=frozen))


def _refitted_at_the_freeze(model: Model, trials: Trials, seed: int) -> Floats:
    """A model that refits in blocks gets one that ends there. Otherwise a single lost row would
    leave its block unfinished, and it would have learned nothing from the unlabeled items."""
    if not isinstance(model, Refitting):
        return response_probabilities(model, trials, seed)
    space, _, labels, starts = trials.sequences
    blocks = np.array(
        [
            (np.maximum.accumulate(own == UNLABELED) & (own != FROZEN)).sum().clip(1)
            for own in np.split(labels, starts[1:-1])
        ]
    )
    probabilities = np.empty((len(labels), len(space.categories)))
    for block in np.unique(blocks):
        people = np.flatnonzero(blocks == block)
        found = response_probabilities(model.replace(block=block), trials.only(people), seed)
        probabilities[trials.sequences.rows_of(people)] = found
    return probabilities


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
