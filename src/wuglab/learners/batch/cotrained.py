"""What co-training leaves: a sorted board, its history, and two trained views."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from wuglab import limits
from wuglab.data.arrays import Integers
from wuglab.data.seeds import derived_seed
from wuglab.data.space import Space
from wuglab.design.pairs import PARTNERS, Pair
from wuglab.errors import InputError, listed
from wuglab.learners.batch.base_learners import scaled
from wuglab.learners.batch.nearness import STEPS
from wuglab.learners.batch.partner import Partner
from wuglab.learners.inputs import column_names

if TYPE_CHECKING:
    import pandas as pd

_WHO = {(0,): "first", (1,): "second", PARTNERS: "both"}


class CoTrained:
    """The result of `CoTraining.fit`. `pair` is the finished state machine, with every move.

    >>> from wuglab.learners.batch.cotraining import CoTraining
    >>> fit = CoTraining().fit([[0, 0], [9, 9], [0, 6], [3, 9]], ["a", "b", None, None])
    >>> fit.placements
       item pile  round placed_by  conflict
    0     2    a      1     first     False
    1     3    b      1    second     False
    >>> fit.predict([[3, 2], [6, 0]]).tolist()
    ['b', 'a']
    """

    def __init__(self, space: Space, pair: Pair, partners: list[Partner]) -> None:
        self.space, self.pair, self._partners = space, pair, partners

    @property
    def labels(self) -> NDArray[Any]:
        """Every item's category, pinned or placed."""
        return self._named(np.array(self.pair.piles))

    @property
    def placements(self) -> "pd.DataFrame":
        """The items in the order placed. `item` is a row's position, from 0."""
        import pandas as pd

        placed = self.pair.placements
        cards = np.array([each.card for each in placed], np.int64)
        columns = {
            "item": cards,
            "pile": self.labels[cards],
            "round": [each.round for each in placed],
            "placed_by": [_WHO[each.by] for each in placed],
            "conflict": [each.coin is not None for each in placed],
        }
        return pd.DataFrame(columns)

    def predict(self, x: Any) -> NDArray[Any]:
        """Each new item's category, from the more confident view."""
        names = column_names(x)
        if names and not set(self.space.names) <= set(names):
            raise InputError(
                f"The items need the columns {listed(self.space.names)}, and have {listed(names)}."
            )
        items = self.space.encode(x)
        if not (np.abs(items) <= limits.FEATURE_MAGNITUDE).all():
            raise InputError("Items to classify need a finite value for every feature.")
        (first, first_sure), (second, second_sure) = (p.classify(items) for p in self._partners)
        by_second = second_sure > first_sure
        for row in np.flatnonzero((first_sure == second_sure) & (first != second)):
            # The coin belongs to the item, so it falls the same whatever else is asked.
            where = np.rint(scaled(items[row], self.space) * STEPS)
            by_second[row] = derived_seed(self.pair.seed, "view", *map(int, where)) % 2
        return self._named(np.where(by_second, second, first))

    def _named(self, bins: Integers) -> NDArray[Any]:
        categories = self.space.categories
        numbers = all(isinstance(name, int | float) for name in categories)
        return (np.array(categories) if numbers else np.fromiter(categories, object))[bins]
