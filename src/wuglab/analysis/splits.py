"""The search for the division of features into two sets that costs least."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

Split = tuple[bool, ...]  # whether each feature is in the second set; the first never is


def split_count(features: int) -> int:
    return 2 ** (features - 1) - 1


def cheapest_splits(
    cost: Callable[[Split], float], features: int, budget: int, rng: np.random.Generator
) -> list[Split]:
    """The splits that were tried, cheapest first: all of them, if the budget allows."""
    if split_count(features) <= budget:
        rests = product((False, True), repeat=features - 1)
        return sorted(((False, *rest) for rest in rests if any(rest)), key=cost)
    costs: dict[Split, float] = {}

    def tried(split: Split) -> float:
        if split not in costs and len(costs) < budget:
            costs[split] = cost(split)
        return costs.get(split, np.inf)

    # Descend from random starts. The starts are counted, since one may find nothing new to try.
    for _ in range(budget):
        half = rng.permutation(features) < features // 2
        best: Split | None = tuple((half != half[0]).tolist())
        while best and len(costs) < budget:
            lowest = tried(best)
            best = next((near for near in _neighbours(best, rng) if tried(near) < lowest), None)
    return sorted(costs, key=costs.__getitem__)


def _neighbours(split: Split, rng: np.random.Generator) -> Iterator[Split]:
    """One feature moves across; then some pairs do, since related features hold each other back."""
    count = len(split)
    pairs = [rng.choice(count, 2, replace=False) for _ in range(count)]
    for moved in [*rng.permutation(count), *pairs]:
        sides = np.array(split)
        sides[moved] ^= True
        if sides.any() and not sides.all():
            yield tuple((sides != sides[0]).tolist())
