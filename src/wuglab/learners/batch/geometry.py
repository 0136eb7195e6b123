"""Where a board's items lie, free of the features' units."""

from wuglab.data.arrays import Floats
from wuglab.data.boards import Board
from wuglab.data.space import Feature
from wuglab.errors import InputError


def require_ordered(model: str, feature: Feature) -> None:
    if len(feature.levels) > 2:
        raise InputError(
            f"{model} needs distances between items, and discrete feature '{feature.name}' has "
            f"{len(feature.levels)} unordered levels. Code it as one 0/1 column for each level."
        )


def positions(model: str, board: Board, unit: Floats | None = None) -> Floats:
    """Items in multiples of a length for each feature, which is its range unless given."""
    for feature in board.space.features:
        require_ordered(model, feature)
    return (board.items - board.space.middle) / (board.space.span if unit is None else unit)
