"""Views: which features each of two partners sees."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from wuglab.data.space import Space
from wuglab.errors import InputError, listed, suggestion

Views = tuple[tuple[str, ...], ...]


def checked_views(views: Any) -> Views:
    """Two tuples of names. A view of one feature may be given as its bare name."""
    if isinstance(views, list | tuple) and len(views) == 2:
        both = [[view] if isinstance(view, str) else view for view in views]
        if all(isinstance(view, list | tuple) and view for view in both):
            names = [name for view in both for name in view]
            if all(isinstance(name, str) for name in names):
                if twice := sorted({name for name in names if names.count(name) > 1}):
                    raise InputError(f"views names {listed(twice)} twice. Give each to one view.")
                return tuple(map(tuple, both))
    raise InputError(
        f"views must be two lists of feature names, as in [[x1, x2], [x3]], not {views!r}."
    )


def view_columns(views: Any, space: Space) -> list[list[int]]:
    """Each view's places among the features. With no views, the first and the second half."""
    names = space.names
    if len(names) < 2:
        raise InputError("Two views need two features or more, and these items have one.")
    if views is None:
        half = (len(names) + 1) // 2
        return [list(range(half)), list(range(half, len(names)))]
    views = checked_views(views)
    for name in views[0] + views[1]:
        if name not in names:
            raise InputError(f"views: there is no feature '{name}'. {suggestion(name, names)}")
    return [[names.index(name) for name in view] for view in views]


def view_space(space: Space, columns: Sequence[int]) -> Space:
    return replace(space, features=tuple(space.features[column] for column in columns))
