"""`wuglab demo`."""

from os import PathLike
from pathlib import Path
from typing import Any

from wuglab.api.compare import compare
from wuglab.api.comparison import Comparison
from wuglab.api.simulate import simulate
from wuglab.data.writing import save_table
from wuglab.fitting.local_pool import starts_workers

STUDY = "test-item-order"
SOURCE = "prototype(prior_count=4, unlabeled_weight=1, lapse=0.05)"


@starts_workers
def demo(
    out: str | PathLike[str] | None = None,
    *,
    seed: int = 0,
    workers: int | None = None,
    progress: bool = True,
) -> Comparison:
    """Simulate the test-item order study from a prototype learner, and compare the models on it."""
    table = simulate(STUDY, SOURCE, seed=seed)
    brief: Any = {"starts": 2, "folds": 2, "seed": seed, "workers": workers, "progress": progress}
    result = compare(table, out=out, study=STUDY, **brief)
    if out is not None:
        save_table(table, Path(out) / "simulated_trials.csv")
    return result
