"""Random-effects model selection from a table of log evidences."""

from typing import Any

import numpy as np
import pandas as pd

from wuglab.errors import InputError
from wuglab.fitting.selection import Selection, select


def select_models(log_evidence: Any) -> Selection:
    """How common each model is among people, and the probability that it is the commonest.

    `log_evidence` has a row for each participant and a column for each model: a data frame, or
    whatever makes one. Higher is better, so pass a BIC as -BIC / 2. A column `participant` names
    the rows.

    The posterior is sampled with a fixed seed, and the probabilities are good to about 0.005.

    >>> select_models({"rule": [-40] * 9 + [-70], "exemplar": [-55] * 10}).models.round(2)
          model  frequency  exceedance  protected_exceedance  omnibus_risk
    0      rule       0.83        0.99                  0.95           0.1
    1  exemplar       0.17        0.01                  0.05           0.1
    """
    try:
        table = pd.DataFrame(log_evidence)
        table = (table.set_index("participant") if "participant" in table else table).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Give a table of numbers, with a row a participant and a column a model: {error}"
        ) from None
    if min(table.shape) < 2:
        raise InputError(
            "Selection needs at least two participants (rows) and two models (columns), and there "
            f"are {table.shape[0]} and {table.shape[1]}."
        )
    if table.columns.has_duplicates:
        raise InputError(f"The model {table.columns[table.columns.duplicated()][0]} comes twice.")
    for row, column in np.argwhere(~np.isfinite(table.to_numpy())):
        raise InputError(
            f"Participant {table.index[row]} has no finite log evidence for "
            f"{table.columns[column]}. Supply it, or leave the participant out."
        )
    positive = (table > 0).all()
    if positive.any() and (table.loc[:, ~positive] <= 0).all(axis=None):
        raise InputError(
            f"Every value of {table.columns[positive][0]} is above zero, and a log probability "
            "never is. Pass a BIC as -BIC / 2, negate a loss, and leave out columns of ids. If "
            "these are log evidences, subtract each row's largest, which changes no result."
        )
    return select(table)
