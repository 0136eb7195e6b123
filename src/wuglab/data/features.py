"""Which columns are the features, and what they hold."""

from typing import Any

import numpy as np
import pandas as pd

from wuglab import limits
from wuglab.data.arrays import Floats
from wuglab.data.layout import is_standard_feature
from wuglab.data.names import Names, key
from wuglab.data.rows import Rows
from wuglab.data.space import Feature
from wuglab.errors import InputError, listed, suggestion

_ENOUGH_ROWS = 10


def feature_names_of(rows: Rows) -> list[str]:
    first = rows.sources[0]
    headers = {key(header) for cells in rows.sources for header in cells.frame.columns}
    names = rows.layout.features or sorted(
        filter(is_standard_feature, headers), key=lambda name: int(name[1:] or -1)
    )
    if not names:
        ours = rows.has("simulated") and rows.has("model")  # simulate or export wrote it
        raise InputError(
            f"{first.source} has no feature column (x, or x1, x2, ...). Name yours with "
            f"--features{', or their study with --study' * ours}. Its columns are: "
            f"{listed(filter(None, first.frame.columns))}."
        )
    mapped = {key(name) for columns in rows.layout.columns.values() for name in columns}
    if not rows.layout.features and names == ["x"] and "y" in headers - mapped:
        names = ["x", "y"]
    if not rows.layout.features and names[0] == "x" and len(names) > 1:
        raise InputError(
            f"{first.source} has the columns {listed(names)}. Say which are the features, with "
            "--features."
        )
    if not rows.layout.features and first.find("x") == "X" and _counts_rows(rows, "X"):
        raise InputError(
            f"In {first.source}, X looks like R's row numbers. Name the features with --features, "
            "even if that is X."
        )
    if len(names) > limits.FEATURES:
        raise InputError(f"There are {len(names):,} features; the limit is {limits.FEATURES}.")
    taken = {*rows.layout.roles, "run", "model"}
    if not rows.layout.columns.get("problem"):
        taken.discard("problem")  # a study can have a feature of that name
    for name in names:
        if key(name) in taken or key(name).startswith("p_"):
            raise InputError(f"--features {name}: that name has a role in the output. Rename it.")
    for option, named in (("--discrete", rows.layout.discrete), ("--range", rows.layout.ranges)):
        for name in named:
            if name and key(name) not in map(key, names):
                raise InputError(f"{option}: '{name}' is not a feature. {suggestion(name, names)}")
    return names


def _counts_rows(rows: Rows, column: str) -> bool:
    cells = rows.sources[0]
    steps = np.diff(pd.to_numeric(cells.column(column)[cells.origin == 0], "coerce").dropna())
    return len(steps) >= _ENOUGH_ROWS and bool(((steps >= 1) & (steps % 1 == 0)).all())


def read_feature(rows: Rows, name: str) -> tuple[Feature, Floats]:
    if key(name) in map(key, rows.layout.discrete):
        levels = rows.names([name])
        known = rows.layout.levels.get(name, levels.names)
        stray = (levels.codes >= 0) & (levels.among(known).codes < 0)
        if stray.any():
            level = levels.names[levels.codes[stray][0]]
            raise InputError(
                f"{rows.place(stray.argmax())}: {name} cannot be '{level}'. "
                f"{suggestion(level, known)}"
            )
        levels = levels.among(known)
        feature = Feature.discrete(name, levels.names)
        values = np.where(levels.codes < 0, np.nan, levels.codes)
    else:
        values = rows.numbers(name, f"Correct it, or if it names a level, add --discrete {name}.")
    if np.isnan(values).all():
        raise InputError(f"The feature '{name}' is empty in every row of {rows}.")
    if key(name) in map(key, rows.layout.discrete):
        return feature, values
    observed = float(np.nanmin(values)), float(np.nanmax(values))
    return Feature(name, *(rows.layout.range_of(name) or observed)), values


def feature_column(feature: Feature, values: Floats) -> Any:
    if not feature.levels:
        return values
    return Names(
        np.nan_to_num(values, nan=-1).astype(np.int64), [*map(str, feature.levels)]
    ).column()
