"""`wuglab demo`."""

from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from wuglab.api.compare import Comparison, compare
from wuglab.data.reading import read_trials
from wuglab.data.writing import save_table
from wuglab.learners.spec import as_model
from wuglab.simulation.responding import draw_responses, response_probabilities

SOURCE = "prototype(prior_count=4, unlabeled_weight=1, lapse=0.05)"
_PARTICIPANTS = 15  # in each condition


def demo(
    out: str | PathLike[str] | None = None,
    *,
    seed: int = 0,
    workers: int | None = None,
    progress: bool = True,
) -> Comparison:
    """Simulate the test-item order task from a prototype learner, and compare the models on it."""
    sweep = np.linspace(-2, 2, 81)
    table = pd.concat(
        pd.DataFrame(
            {
                "participant": f"{condition}-{number + 1:02}",
                "condition": condition,
                "trial": range(1, 92),
                "x": np.append(np.tile([-2, 2], 5), test),
                "label": ["A", "B"] * 5 + [None] * 81,
            }
        )
        for condition, test in (("left-to-right", sweep), ("right-to-left", sweep[::-1]))
        for number in range(_PARTICIPANTS)
    )
    probabilities = response_probabilities(as_model(SOURCE), read_trials(table), seed)
    responses = draw_responses(probabilities, np.random.default_rng(seed))
    table = table.assign(response=np.array(["A", "B"])[responses], simulated=True)
    result = compare(table, out=out, seed=seed, workers=workers, progress=progress)
    if out is not None:
        save_table(table, Path(out) / "simulated_trials.csv")
    return result
