"""Trials in the form that learners take, from whatever users pass to `Model.run`."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wuglab import limits
from wuglab.data.arrays import FROZEN, NO_RESPONSE, UNLABELED, Floats, Integers
from wuglab.data.boards import Board
from wuglab.data.sequences import Sequences
from wuglab.data.space import Feature, Space, as_table, in_order, is_missing
from wuglab.errors import InputError, listed, suggestion
from wuglab.learners.jit import kernel


def one_sequence(
    x: Any,
    labels: Any,
    space: Space | None,
    categories: Sequence[Hashable] | None,
    frozen: Any,
    most: int = limits.TRIALS_PER_PARTICIPANT,
) -> tuple[Sequences, bool]:
    """Also says whether any feature value is missing."""
    items = as_table(x, np.float64) if space is None else space.encode(x)
    if len(items) > most:
        raise InputError(f"There are {len(items):,} trials; the limit is {most:,}.")
    ranges = np.empty((items.shape[1], 2))
    incomplete = _measure(items, ranges)
    if space is not None:
        if categories is not None:
            raise InputError("Give either space or categories: a space holds its categories.")
        categories = space.categories
        if np.abs(ranges).max() > limits.FEATURE_MAGNITUDE:
            raise InputError(f"Items must be finite, within {limits.FEATURE_MAGNITUDE:g} of zero.")
    codes, categories = label_codes(labels, categories)
    if len(codes) != len(items):
        raise InputError(
            f"There are {len(items):,} items and {len(codes):,} labels. "
            "Give each trial a label, with None or NaN where none was shown."
        )
    if space is None:
        features = [
            Feature("x" if len(ranges) == 1 else f"x{number}", low, high)
            for number, (low, high) in enumerate(ranges.tolist(), 1)
        ]
        space = Space(tuple(features), tuple(categories), items=items, items_found=True)
    if frozen is not None:
        frozen = np.asarray(frozen)
        if frozen.dtype != bool or frozen.shape != codes.shape:
            raise InputError("frozen needs True or False for each trial.")
        codes[frozen] = FROZEN
    return Sequences(space, items, codes, np.array([0, len(items)])), incomplete


def one_board(
    x: Any,
    labels: Any,
    space: Space | None,
    categories: Sequence[Hashable] | None,
    graph: Any = None,
) -> Board:
    """The features keep a data frame's column names, since views and rules refer to them."""
    spaced = space is not None
    (space, items, codes, _), _ = one_sequence(x, labels, space, categories, None, limits.ROWS)
    if not spaced and (names := column_names(x)):
        if len(set(names)) < len(names):
            raise InputError(f"A column is named twice in: {listed(names)}.")
        pairs = zip(space.features, names, strict=True)
        space = replace(space, features=tuple(each._replace(name=name) for each, name in pairs))
    if graph is not None:
        from scipy import sparse

        graph = sparse.csr_array(graph, dtype=np.float64)
        square = graph.shape == (len(items), len(items))
        if (
            not square
            or not (np.isfinite(graph.data) & (graph.data >= 0)).all()
            or (graph != graph.T).nnz
        ):
            raise InputError("graph must be a symmetric matrix of weights, one row an item.")
    return Board(space, items, codes, graph)


def column_names(x: Any) -> list[str]:
    """Empty unless `x` is a table with names for its columns."""
    names = list(getattr(x, "columns", ()))
    return names if all(isinstance(name, str) for name in names) else []


def label_codes(
    labels: Any, categories: Sequence[Hashable] | None
) -> tuple[Integers, Sequence[Hashable]]:
    """Each label's place among the categories, which are the sorted labels unless given."""
    if hasattr(labels, "to_numpy"):
        labels = labels.to_numpy()
    if isinstance(labels, np.ndarray) and labels.dtype.kind == "f" and labels.ndim == 1:
        codes = np.empty(len(labels), np.int64)
        found = np.empty(limits.CATEGORIES)
        count = _rank(labels.astype(np.float64), found, codes)
        distinct = found[:count].tolist()
        if count >= 0 and (categories is None or list(categories) == distinct):
            return codes, distinct
    try:
        labels = labels.tolist() if isinstance(labels, np.ndarray) else list(labels)
        code = dict.fromkeys(labels, UNLABELED)
    except TypeError:
        raise InputError("labels must be a flat list, one name or number a trial.") from None
    named = [label for label in code if not is_missing(label)]
    categories = in_order(named) if categories is None else list(categories)
    place = {category: index for index, category in enumerate(categories)}
    for label in named:
        if label not in place:
            raise InputError(f"Label {label!r} is not a category. {suggestion(label, categories)}")
        code[label] = place[label]
    return np.fromiter(map(code.__getitem__, labels), np.int64, len(labels)), categories


def response_codes(responses: Any, space: Space, trials: int) -> Integers:
    try:
        codes = label_codes(responses, space.categories)[0]
    except InputError as error:
        raise InputError(f"Responses are written like labels. {error}") from None
    if len(codes) != trials:
        raise InputError(
            f"There are {trials:,} items and {len(codes):,} responses. "
            "Give each trial a response, with None or NaN where there was none."
        )
    return np.where(codes < 0, NO_RESPONSE, codes)


@kernel
def _measure(items: Floats, ranges: Floats) -> bool:
    incomplete = False
    for feature in range(items.shape[1]):
        low, high = np.inf, -np.inf
        for trial in range(len(items)):
            value = items[trial, feature]
            incomplete |= value != value
            low = value if value < low else low
            high = value if value > high else high
        ranges[feature, 0] = low if low <= high else 0.0
        ranges[feature, 1] = high if low <= high else 0.0
    return incomplete


@kernel
def _rank(labels: Floats, found: Floats, codes: Integers) -> int:
    """np.unique for a handful of values, without the sort. Returns -1 if there are too many."""
    count = 0
    for label in labels:
        known = label != label
        for place in range(count):
            known |= found[place] == label
        if not known:
            if count == len(found):
                return -1
            place = count
            while place > 0 and found[place - 1] > label:
                found[place] = found[place - 1]
                place -= 1
            found[place] = label
            count += 1
    for trial in range(len(labels)):
        codes[trial] = UNLABELED
    for place in range(count):
        category = found[place]
        for trial in range(len(labels)):
            codes[trial] = place if labels[trial] == category else codes[trial]
    return count
