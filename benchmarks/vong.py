"""Vong, Navarro and Perfors's (2016) boards and counts, as wuglab's tables."""

from pathlib import Path

import pandas as pd

STRATEGIES = ["three_category", "two_by_length", "two_by_height"]
FEATURES = "height,length"


def items_and_counts(shared: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    folder = shared / "data" / "vong"
    stimuli, counts = (
        pd.read_csv(folder / f"{name}.csv") for name in ("stimuli", "strategy_counts")
    )
    items = pd.concat(
        stimuli.assign(
            condition=stimuli["structure"] + "/" + labels, label=stimuli.get(f"label_{labels}")
        )
        for labels in ("none", "distinct", "ambiguous")
    )
    counts["condition"] = counts["structure"] + "/" + counts["labels"]
    return items, counts.rename(columns={"human_count": "count"})
