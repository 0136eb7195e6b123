"""The vertical and horizontal rules of Gibson 2015, section 6.3."""

from typing import Any

import numpy as np

from wuglab.data.arrays import SAME_DISTANCE, Floats, Integers
from wuglab.data.boards import Board
from wuglab.data.space import Space
from wuglab.errors import InputError, listed
from wuglab.learners.batch.geometry import require_ordered
from wuglab.learners.batch.nearest import category_distances, shared_by_nearest
from wuglab.learners.batch.sorter import Sorter
from wuglab.learners.parameters import parameter


class AxisRule(Sorter):
    """Sorts by one feature, with boundaries halfway between labeled items.

    >>> x, labels = [0, 1, 2, 9, 1.2, 6], ["a", "b", "a", "b", None, None]
    >>> AxisRule(boundaries="single").run(x, labels)[:, 1]
    array([0., 0., 0., 1., 0., 1.])
    >>> AxisRule(boundaries="multiple").run(x, labels)[:, 1]
    array([0., 1., 0., 1., 1., 1.])
    """

    name = "axis"

    feature: Any = parameter("first", "the feature's name, or its number counting from 1")
    boundaries: str = parameter(
        "single", "one boundary, or one wherever the label changes", choices=("single", "multiple")
    )

    def check_space(self, space: Space) -> None:
        require_ordered(self.name, space.features[self._column(space)])

    def beliefs(self, board: Board, seed: int) -> Floats:
        space, column = board.space, self._column(board.space)
        values = (board.items[:, column] - space.middle[column]) / space.span[column]
        shown = np.unique(board.labels[board.labels >= 0])
        if self.boundaries == "multiple" or len(shown) == 1:
            return shared_by_nearest(category_distances(values[:, None], board, 1))
        if len(shown) > 2:
            raise InputError(
                f"A single boundary separates two categories, and this board labels {len(shown)}. "
                "Use axis(boundaries=multiple)."
            )
        labeled = board.labels >= 0
        signs = np.where(board.labels[labeled] == shown[1], 1, -1)
        lean = _single_boundary(values, values[labeled], signs)
        beliefs = np.zeros((len(values), len(space.categories)))
        beliefs[:, shown] = np.column_stack([1 - lean, 1 + lean]) / 2
        return beliefs

    def _column(self, space: Space) -> int:
        if self.feature in space.names:
            return space.names.index(self.feature)
        number = 1 if self.feature == "first" else self.feature
        if isinstance(number, bool) or number not in range(1, len(space.features) + 1):
            raise InputError(
                f"{self.name}: there is no feature {self.feature!r}. Give one of "
                f"{listed(space.names)}, or a number from 1 to {len(space.features)}."
            )
        return int(number) - 1


def _single_boundary(values: Floats, known: Floats, signs: Integers) -> Floats:
    """From -1 to 1: the mean vote of the rules with fewest errors and, of those, the widest gap."""
    order = np.argsort(known)
    known, signs = known[order], signs[order]
    gaps = np.diff(known)
    # Items right minus items wrong, if the sign is +1 above the gap. Its negative, if below.
    margin = signs.sum() - 2 * np.cumsum(signs)[:-1]
    best = np.flatnonzero(gaps > SAME_DISTANCE)
    lean = np.zeros(len(values))
    if len(best):
        best = best[np.abs(margin[best]) == np.abs(margin[best]).max()]
        best = best[gaps[best] >= gaps[best].max() - SAME_DISTANCE]
    for gap in best:
        beyond = values - (known[gap] + known[gap + 1]) / 2
        lean += np.sign(margin[gap] * beyond) * (np.abs(beyond) > SAME_DISTANCE / 2)
    return lean / max(1, len(best))
