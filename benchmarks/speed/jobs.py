"""Each command's job, as it is given to the function and to the command line alike."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import wuglab
from speed.inputs import clusters, study

# Participants in each of two conditions, features, categories.
SHAPES = {"small": (2, 1, 2), "usual": (20, 1, 2), "tenfold": (200, 1, 2), "wide": (20, 20, 10)}
FITTED = "prototype(unlabeled_weight=1, lapse=0)"


class Job(NamedTuple):
    command: str
    size: str
    arguments: list[Any]
    options: dict[str, Any]
    note: str = ""
    script_input: Path | None = None  # if speed.scripts has a peer

    @property
    def name(self) -> str:
        return f"`{self.command}`{self.note}"


def _of_size(rng: np.random.Generator, folder: Path, size: str) -> Iterator[Job]:
    people, features, categories = SHAPES[size]
    design = study(rng, features, categories, participants=people).save(folder / "study.toml")
    data, items, curves = (folder / f"{name}.csv" for name in ("trials", "items", "curves"))
    wuglab.simulate(design, "prototype(prior_count=3, prior_scale=0.3)", out=data)
    x, labels = clusters(rng, 50 * people, max(features, 2), categories, 0.05)
    pd.DataFrame(x).add_prefix("x").assign(label=labels).to_csv(items, index_label="item")
    pd.DataFrame({"condition": "rising", "block": [1, 2], "error": [0.3, 0.2]}).to_csv(curves)
    table, report = {"out": folder / "out.csv"}, {"out": folder / "report"}
    two = {"model": ["prototype", "exemplar"], "workers": 1, "progress": False}
    one_fit = two | {"model": FITTED, "study": design, "folds": 0, "intervals": False, "starts": 1}
    one_fit |= {"by": "pooled", "rule": "lapse"}  # the model that the script fits

    yield Job("check", size, [data], {})
    yield Job("predict", size, [data], {"model": "prototype", "study": design} | table, "", data)
    yield Job("simulate", size, [design], {"model": "prototype", "out": folder / "s.csv"}, "", data)
    yield Job("sort", size, [items], {"model": "harmonic"} | table)
    yield Job(
        "compare", size, [data], one_fit | report, ", one fit", data if people < 200 else None
    )
    yield Job("compare", size, [data], two | report, ", two models in full")
    yield Job("analyze", size, [design, data], report)
    yield Job("fit-curves", size, [design, curves], two | {"orders": people} | report)
    if size in ("usual", "wide"):
        yield Job("preview", size, [design], report)
    if size in ("usual", "tenfold"):
        many = {"participants": 5, "repeats": people // 5}
        yield Job("recover", size, [design], two | many | report)
        yield Job(
            "power",
            size,
            [design],
            two | many | {"model": "prototype", "repeats": people // 4} | report,
        )
        search = {"goal": "discriminate", "designs": 5 * people, "out": folder / "better.toml"}
        yield Job("optimize", size, [design], two | search)


def jobs(rng: np.random.Generator, folder: Path) -> Iterator[Job]:
    for size in SHAPES:
        (folder / size).mkdir()
        yield from _of_size(rng, folder / size, size)
    yield from (Job(command, "usual", [], {}) for command in ("models", "studies"))
    for command in ("demo", "replicate"):
        yield Job(command, "usual", [], {"out": folder / command})
