"""Which categories each problem offered, where conditions or problems have their own.

Labels and right answers narrow the choice, and only where they leave no doubt. Responses can
only undo that, so no one's choices make their own easier to predict.
"""

from collections.abc import Callable

import numpy as np

from wuglab.data.arrays import Flags, Integers
from wuglab.errors import listed

_BY_CHANCE = 0.005  # a category that is absent more often than this by chance is kept
_SETS_LISTED = 4


def offered_categories(
    answers: list[Integers], starts: Integers, designs: Integers, count: int
) -> tuple[Flags, Integers]:
    """A (groups, categories) table of those offered, and each problem's group.

    `answers` are columns of category codes. Problems with the same number in `designs` are
    pooled, unless they share no category.
    """
    lengths = np.diff(starts)
    rows = np.concatenate([np.flatnonzero(column >= 0) for column in answers])
    codes = np.concatenate([column[column >= 0] for column in answers])
    problems = np.repeat(np.arange(len(lengths)), lengths)[rows]
    first = np.full((len(lengths), count), lengths.max(), np.int32)
    np.minimum.at(first, (problems, codes), (rows - starts[problems]).astype(np.int32))
    met = first < lengths.max()
    if met.all() or not met.any():
        return np.ones((1, count), dtype=bool), np.zeros(len(lengths), np.int64)

    groups = _linked(met, designs)
    size = groups.max() + 1
    named = np.bincount(groups[problems] * count + codes, minlength=size * count).reshape(size, -1)
    present = named > 0
    shares = named.sum(axis=0) / np.maximum(named.sum(axis=1) @ present, 1)
    told = np.add.reduceat(np.maximum.reduce(answers) >= 0, starts[:-1], dtype=np.int64)
    missed_by_chance = (1 - shares) ** np.bincount(groups, told)[:, None] > _BY_CHANCE

    # A run may end before a category that goes with its own has been introduced.
    longest = np.zeros(size, np.int64)
    np.maximum.at(longest, groups, lengths)
    related = present @ (present.T @ present)
    too_soon = related & (longest[:, None] <= np.where(met, first, 0).max(axis=0))

    offered: Flags = present | missed_by_chance | too_soon
    offered[present.sum(axis=1) < 2] = True
    return offered, groups


def _linked(met: Flags, designs: Integers) -> Integers:
    """Numbers the groups of problems that one design and a chain of shared categories join."""
    from scipy.sparse import coo_array, csgraph

    problems, categories = np.nonzero(met)
    nodes = np.unique(designs[problems] * met.shape[1] + categories, return_inverse=True)[1]
    size = len(met) + nodes.max() + 1
    links = coo_array((np.ones(len(nodes)), (problems, len(met) + nodes)), (size, size))
    components = csgraph.connected_components(links, directed=False)[1][: len(met)]
    return np.unique(components, return_inverse=True)[1]


def widened_for(
    responses: Integers, offered: Flags, groups: Integers, place: Callable[[int], str]
) -> tuple[Flags, list[str]]:
    """A group in which anyone chose another category offers them all. `groups` is by row."""
    outside = (responses >= 0) & ~offered[groups, responses]
    if not outside.any():
        return offered, []
    wider = offered.copy()
    wider[groups[outside]] = True
    return wider, [
        f"{place(int(outside.argmax()))}: this response is not among the labels and right answers "
        f"of its condition and problem ({outside.sum():,} in all), so every category is taken to "
        "be offered there. If it is a mistake, correct it."
    ]


def described(offered: Flags, categories: list[str], name: Callable[[int], str]) -> list[str]:
    """`offered` is by problem, and `name` gives a problem's condition and its own name."""
    if offered.all():
        return []
    sets, kinds = np.unique(offered, axis=0, return_inverse=True)
    order = np.argsort(np.unique(kinds, return_index=True)[1])
    parts = []
    for kind in order[:_SETS_LISTED]:
        own = np.array(categories)[sets[kind]]
        where = listed(dict.fromkeys(map(name, np.flatnonzero(kinds == kind).tolist())), 3)
        parts.append(f"{where or 'some participants'}: {len(own)} ({listed(own, 4)})")
    if len(sets) > _SETS_LISTED:
        parts.append(f"and {len(sets) - _SETS_LISTED:,} more sets")
    return [
        f"By the labels and right answers, not all {len(categories)} categories were offered "
        f"throughout, so models choose among each one's own. {'; '.join(parts)}."
    ]
