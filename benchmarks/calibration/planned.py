"""`power` and `analyze`, against what they promise."""

from dataclasses import replace

import wuglab
from calibration.cases import PLAIN, compare
from calibration.populations import Population, curve, long_run

SOURCE = "prototype(prior_count=12, prior_scale=1, unlabeled_weight=1, lapse=0.05)"
IN_A_CONDITION = 10


def promised_power(studies: int, seed: int, workers: int | None) -> tuple[float, float]:
    """With its false-alarm rate."""
    report = wuglab.power(
        "test-item-order",
        SOURCE,
        IN_A_CONDITION,
        against="prototype(unlabeled=ignore)",
        repeats=studies,
        seed=seed,
        workers=workers,
        progress=False,
    )
    row = report.tables["power"].iloc[0]
    return float(row["power"]), float(row["false_alarm"])


def curves_differ(seed: int) -> bool:
    """Two conditions of people who differ, and learn in the same way."""
    table = Population(curve(change="practice"), long_run, 2 * IN_A_CONDITION).table(seed)
    return bool((wuglab.learning_curves(table).contrasts["p_holm"] < 0.05).any())


def says_taught(seed: int) -> bool:
    table = replace(PLAIN, people=2 * IN_A_CONDITION).table(seed)
    return compare(table, intervals=False, seed=seed).unlabeled_taught
