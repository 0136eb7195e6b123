"""Hierarchical against separate estimates, on short simulated runs whose truth is known.

Each person's parameters are log-normal, which is not the family that the fit assumes.
Usage: hierarchical.py [FIRST_SEED [SEEDS [MODEL...]]]
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import wuglab

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from samples import people_who_differ, quick_compare

PEOPLE, TRIALS = 30, 60
# The model, and each parameter's median and log standard deviation.
CASES = {
    "exemplar": (
        wuglab.Exemplar(),
        {"bandwidth": (0.5, 0.4), "unlabeled_weight": (0.3, 0.5), "lapse": (0.1, 0.5)},
    ),
    "prototype": (
        wuglab.Prototype(),
        {
            "prior_count": (3, 0.7),
            "prior_scale": (1, 0.3),
            "unlabeled_weight": (0.3, 0.5),
            "lapse": (0.08, 0.6),
        },
    ),
    "hard": (
        wuglab.Prototype(self_label="hard", prior_scale=1, unlabeled_weight=0.5),
        {"prior_count": (5, 0.9), "lapse": (0.1, 0.6)},
    ),
    "static": (wuglab.Static(), {"slopes": (2, 0.5), "offsets": (0.5, 0.7), "lapse": (0.08, 0.5)}),
    "gcm": (wuglab.GCM(noise=0), {"sensitivity": (2, 0.5), "lapse": (0.1, 0.6)}),
    "rational": (wuglab.Rational(), {"concentration": (2, 0.8), "lapse": (0.1, 0.6)}),
    # Fitted with the default response rule. The others have a lapse alone.
    "whole-rule": (
        wuglab.Prototype(prior_scale=1),
        {
            "prior_count": (3, 0.7),
            "unlabeled_weight": (0.3, 0.5),
            "determinism": (1.5, 0.3),
            "lapse": (0.08, 0.6),
        },
    ),
}


def measured(name: str, seed: int) -> pd.DataFrame:
    model, spreads = CASES[name]
    table, truth = people_who_differ(model, spreads, PEOPLE, seed, TRIALS)
    options = {
        "folds": 0,
        "intervals": False,
        "seed": seed,
        "rule": None if name == "whole-rule" else "lapse",
    }
    parts = []
    for by in ("hierarchical", "participant"):
        start = time.process_time()
        result = quick_compare(table, model, by=by, **options)
        rows = result.parameters.assign(by=by, seconds=time.process_time() - start)
        rows["parameter"] = rows["parameter"].str.partition("[")[0]
        rows = rows[rows["parameter"].isin(spreads)].copy()
        rows["truth"] = truth.stack()[
            list(zip(rows.participant, rows.parameter, strict=True))
        ].array
        parts.append(rows.assign(statistic="person"))
        if by == "hierarchical":
            group = result.population.query("statistic != 'mean'").copy()
            group["parameter"] = group["parameter"].str.partition("[")[0]
            group = group[group["parameter"].isin(spreads)]
            median, spread = np.array([spreads[each] for each in group["parameter"]]).T
            deviation = median * np.sqrt(np.exp(spread**2) * np.expm1(spread**2))
            parts.append(
                group.assign(by=by, truth=np.where(group.statistic == "sd", deviation, median))
            )
    return pd.concat(parts).assign(model=name)


def main(first: str = "300", seeds: str = "5", *names: str) -> None:
    numbers = range(int(first), int(first) + int(seeds))
    rows = pd.concat([measured(name, seed) for name in names or CASES for seed in numbers])
    rows = rows.astype({"low": float, "high": float})
    rows["error"] = (rows["estimate"] - rows["truth"]).abs()
    rows["covered"] = (rows["low"] <= rows["truth"]) & (rows["truth"] <= rows["high"])
    people, shrunk = rows.query("statistic == 'person'"), rows.query("by == 'hierarchical'")
    print("Median absolute error, and the coverage of 95% intervals:")
    errors = people.pivot_table("error", ["model", "parameter"], "by", "median")
    coverage = shrunk.pivot_table("covered", ["model", "parameter"], "statistic")
    print(errors.join(coverage).round(3).to_string())
    print(shrunk.groupby("statistic")[["covered", "converged"]].mean().round(3))
    print(people.pivot_table("seconds", "model", "by").round(1))


if __name__ == "__main__":
    main(*sys.argv[1:])
