"""What optimize, recover and power achieve, and how they scale. Prints docs/planning.md's figures.

Each design is judged again here by the study's own analysis, on seeds that its search never used.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import wuglab
from wuglab.analysis.design_findings import expected_accuracy

SEED = 31


def timed(name: str, job: Callable[..., Any], counts: tuple[int, ...] = (2, 1)) -> Any:
    seconds = []
    for workers in counts:
        began, result = time.perf_counter(), job(workers=workers, progress=False)
        seconds.append(time.perf_counter() - began)
    ratio = f"; {seconds[1]:.0f} s on one, {seconds[1] / seconds[0]:.2f}x" if seconds[1:] else ""
    print(f"\n{name}: {seconds[0]:.0f} s on two workers{ratio}", flush=True)
    return result


def recovery_error(study: wuglab.Study) -> float:
    """Of single participants with a tenth of responses flipped, by agreement on the last 100."""
    analysis, found = study.analyses[0], []
    for number, (name, spec) in enumerate(analysis.models.items()):
        trials = wuglab.simulate(study, f"{spec[:-1]}, lapse=0.2)", 200, seed=SEED + number)
        table = wuglab.agreement(trials, analysis.models, last=100, range=(0, 1))
        found.append(table.loc[table["model"] == name, "best"].mean())
    return 1 - float(np.mean(found))


def errors(study: wuglab.Study) -> pd.Series:
    rows = wuglab.simulate(study, "rational(concentration=5)", 200, seed=SEED, probabilities=True)
    rows = rows[rows["phase"] == "learning"]
    return 1 - expected_accuracy(study, rows).groupby(rows["condition"], observed=True).mean()


def main() -> None:
    discriminate = partial(wuglab.optimize, "category-shift", "discriminate")
    discriminate(designs=100, progress=False)  # compiles
    print(f"The paper's set: error {recovery_error(wuglab.load_study('category-shift')):.3f}")
    for objective, counts in (("recovery", (2, 1)), ("disagreement", (2,))):
        best = timed(objective, partial(discriminate, objective=objective), counts)
        print(f"{best}\nError: {recovery_error(best.study):.3f}")

    before = errors(wuglab.load_study("prior-exposure"))
    best = timed(
        "teach", partial(wuglab.optimize, "prior-exposure", "teach", "rational(concentration=5)")
    )
    print(f"{best}\n{before.round(3).to_dict()}; optimised {errors(best.study)['trough']:.3f}")

    print(
        timed("recover", partial(wuglab.recover, "test-item-order", repeats=40, seed=SEED))
        .findings[0]
        .sentences
    )
    null = partial(
        wuglab.power, "test-item-order", "prototype(unlabeled=ignore)", 20, repeats=1000, seed=SEED
    )
    print(timed("power", null).findings[0].sentences)


if __name__ == "__main__":
    main()
