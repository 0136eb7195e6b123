"""The free sorter's speed, and its fits to published counts. Prints docs/sorting.md's tables.

Takes the folder of public data as its argument.
"""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits
from timing import best_times
from vong import FEATURES, STRATEGIES, items_and_counts

import wuglab

SORTER = "rational(labels=open, inference=local_map, {})"
VARIANTS = [
    ("coupling=0.3", 0),
    ("coupling=fit", 0),
    ("coupling=fit, label_concentration=fit", 0),
    ("coupling=fit", "fit"),
    ("coupling=fit, label_concentration=fit", "fit"),
]


def speed(items: pd.DataFrame) -> None:
    def sorts() -> pd.DataFrame:
        return wuglab.sort(items, SORTER.format("coupling=0.3"), 5000, features=FEATURES)

    (ours,) = best_times(lambda: wuglab.strategies(sorts(), items, STRATEGIES), rounds=3)
    table, theirs, agreeing = sorts(), 0.0, []
    found = wuglab.strategies(table, items, STRATEGIES)
    for condition, rows in table.groupby("condition", observed=True):
        canonical = items.loc[items["condition"] == condition, STRATEGIES].to_numpy().T
        piles, start = rows["pile"].to_numpy().reshape(5000, -1), time.perf_counter()
        index = np.array(
            [[adjusted_rand_score(each, sort) for each in canonical] for sort in piles]
        )
        theirs += time.perf_counter() - start
        shares = found.loc[found["condition"] == condition, STRATEGIES].to_numpy()
        agreeing.append((shares[np.arange(5000), index.argmax(axis=1)] > 0).mean())
    print(f"30,000 sorts made and scored: {ours:.3g} s; scikit-learn's scoring: {theirs:.3g} s;")
    print(f"ratio {theirs / ours:.0f}; the same strategy for {np.mean(agreeing):.1%}\n")


def fits(items: pd.DataFrame, counts: pd.DataFrame) -> None:
    print("| parameters | avoidance | r | RMSE | held-out RMSE | estimates |")
    print("|---|---|--:|--:|--:|---|")
    for values, avoidance in VARIANTS:
        fitting = partial(wuglab.fit_strategies, avoidance=avoidance, features=FEATURES)
        fit, *others = (fitting(counts, items, SORTER.format(values), seed=n) for n in range(5))
        r, error = fit.scores["r"], fit.scores["rmse"]
        heldout = [each.scores["rmse"]["heldout"] for each in (fit, *others)]
        estimates = ", ".join(
            f"{fit.parameters[name]:.2g} ({low:.2g} to {high:.2g})"
            for name, (low, high) in fit.intervals.items()
        )
        print(f"| `{values}` | {avoidance} | {r['fitted']:.3f} | {error['fitted']:.3f} |", end=" ")
        spread = f"{np.mean(heldout):.3f} ({min(heldout):.3f} to {max(heldout):.3f})"
        print(f"{spread} | {estimates} |", flush=True)
    print(f"\nBaseline that ignores labels, held out: RMSE {error['baseline']:.3f}")


if __name__ == "__main__":
    boards, published = items_and_counts(Path(sys.argv[1]))
    with threadpool_limits(1):
        speed(boards)
    fits(boards, published)
