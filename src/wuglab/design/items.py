"""A set of items, checked against the space and ready to be drawn for many people at once."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wuglab import limits
from wuglab.data.arrays import Floats
from wuglab.data.feature_table import inside, places, read_feature_table
from wuglab.data.names import Names, key, spelling
from wuglab.data.space import Space
from wuglab.design.format import Component, Source
from wuglab.design.mistakes import Keys, MistakeError, at, place_of
from wuglab.errors import listed, suggestion

UNKNOWN = -1

# Items (people, count, features) and categories (people, count). With nothing random, one row.
Drawn = tuple[Floats, Any]
Draw = Callable[[np.random.Generator, int], Drawn]

_OWN_KEYS = {
    "where": ("table",),
    "balanced": ("mixture",),
    "count": ("grid", "uniform", "mixture", "table"),
}
_LEAST_INSIDE = 0.05


@dataclass(frozen=True)
class ItemSet:
    count: int
    draw: Draw
    # All the items that it can give, unless they are endless, and the categories that those name.
    # For a mixture the categories are its components'.
    possible: Floats | None
    possible_categories: Any
    names: list[str] | None = None  # of the items, where a whole table gives them

    @property
    def names_all(self) -> bool:
        return bool((self.possible_categories >= 0).all())

    @property
    def names_some(self) -> bool:
        return bool((self.possible_categories >= 0).any())


def item_set(spec: Source, space: Space, folder: Path, keys: Keys) -> ItemSet:
    sources = [name for name in _SOURCES if getattr(spec, name) is not None]
    if len(sources) != 1:
        raise MistakeError(keys, f"give exactly one of: {listed(_SOURCES)}.")
    for name, owners in _OWN_KEYS.items():
        if name in spec.model_fields_set and sources[0] not in owners:
            raise MistakeError((*keys, name), f"it has no effect on {sources[0]}. Leave it out.")
    with at(*keys, sources[0]):
        found = _SOURCES[sources[0]](spec, space, folder, keys)
    if spec.category is None:
        return found
    where = (*keys, "category")
    if len(spec.category) not in (1, found.count):
        raise MistakeError(where, f"give one category, or one for each of the {found.count} items.")
    codes = np.array(
        [place_of(name, space.categories, where, "category") for name in spec.category], np.int8
    )
    size = found.count if found.possible is None else len(found.possible)
    if len(codes) not in (1, size):
        raise MistakeError(where, "rows drawn from a table take one category, or the table's own.")
    draw = partial(_with_categories, found.draw, codes)
    return replace(found, draw=draw, possible_categories=np.broadcast_to(codes, size))


def _with_categories(draw: Draw, codes: Any, rng: np.random.Generator, people: int) -> Drawn:
    items = draw(rng, people)[0]
    return items, np.broadcast_to(codes, items.shape[:2])


def _fixed(items: Floats, categories: Any = UNKNOWN) -> ItemSet:
    codes = np.broadcast_to(categories, len(items)).astype(np.int8)
    return ItemSet(len(items), lambda *_: (items[None], codes[None]), items, codes)


def _count(spec: Source, keys: Keys) -> int:
    if spec.count is None or len(spec.count) != 1:
        raise MistakeError((*keys, "count"), "say how many items to draw, as in count = 100.")
    return spec.count[0]


def encoded_point(point: list[float | str], space: Space, keys: Keys) -> list[float]:
    if len(point) != len(space.features):
        raise MistakeError(keys, f"give one value for each of: {listed(space.names)}.")
    row: list[float] = []
    for value, feature in zip(point, space.features, strict=True):
        if feature.levels:
            name = value if isinstance(value, str) else f"{value:.15g}"
            row.append(place_of(name, feature.levels, keys, f"level of {feature.name}"))
        elif isinstance(value, str) or not feature.low <= value <= feature.high:
            raise MistakeError(keys, f"{value!r} is outside the space ({feature}).")
        else:
            row.append(value)
    return row


def _values(spec: Source, space: Space, _folder: Path, keys: Keys) -> ItemSet:
    points = enumerate(spec.values or ())
    return _fixed(
        np.array([encoded_point(p, space, (*keys, "values", n)) for n, p in points], float)
    )


def region_bounds(region: Any, space: Space, keys: Keys) -> list[tuple[float, float]]:
    continuous = [feature.name for feature in space.features if not feature.levels]
    given = {} if region is True else region
    given = given if isinstance(given, dict) else dict.fromkeys(continuous, given)
    for name in given:
        place_of(name, continuous, (*keys, name), "continuous feature")
    bounds = [given.get(feature.name, feature[1:3]) for feature in space.features]
    for (low, high), feature in zip(bounds, space.features, strict=True):
        if not feature.low <= low <= high <= feature.high:
            raise MistakeError(
                keys, f"[{low:g}, {high:g}] must rise, and lie inside the space ({feature})."
            )
    return bounds


def _grid(spec: Source, space: Space, _folder: Path, keys: Keys) -> ItemSet:
    continuous = sum(not feature.levels for feature in space.features)
    if continuous and (spec.count is None or len(spec.count) not in (1, continuous)):
        raise MistakeError(
            (*keys, "count"), "say how many steps: one count, or one for each continuous feature."
        )
    counts, lines = iter((spec.count or []) * continuous), []
    for (low, high), feature in zip(
        region_bounds(spec.grid, space, (*keys, "grid")), space.features, strict=True
    ):
        steps = len(feature.levels) or next(counts)
        line = np.linspace(low, high, steps) if steps > 1 else np.array([(low + high) / 2])
        # Rounded, so that the table says -0.5 and not -0.49999999999999994.
        lines.append(
            np.unique(line.round(12 - math.floor(math.log10(feature.span))).clip(low, high)) + 0.0
        )
    if math.prod(map(len, lines)) > limits.TRIALS_PER_PARTICIPANT:
        raise MistakeError(keys, f"the grid has over {limits.TRIALS_PER_PARTICIPANT:,} items.")
    return _fixed(np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1).reshape(-1, len(lines)))


def _uniform(spec: Source, space: Space, _folder: Path, keys: Keys) -> ItemSet:
    count, (low, high) = (
        _count(spec, keys),
        np.array(region_bounds(spec.uniform, space, (*keys, "uniform"))).T,
    )
    discrete = np.array([bool(feature.levels) for feature in space.features])

    def draw(rng: np.random.Generator, people: int) -> Drawn:
        items = low + (high - low + discrete) * rng.random((people, count, len(low)))
        items[..., discrete] = np.floor(items[..., discrete])
        return items, np.full((people, count), UNKNOWN, np.int8)

    return ItemSet(count, draw, None, np.array([UNKNOWN]))


def _mixture(spec: Source, space: Space, _folder: Path, keys: Keys) -> ItemSet:
    count, parts = _count(spec, keys), spec.mixture or []
    if any(feature.levels for feature in space.features):
        raise MistakeError((*keys, "mixture"), "a mixture needs every feature to be continuous.")
    if len({"weight" in part.model_fields_set for part in parts}) > 1:
        raise MistakeError((*keys, "mixture"), "give every component a weight, or none.")
    low, high = np.array([feature[1:3] for feature in space.features]).T
    factors, codes = [], np.full(len(parts), UNKNOWN, np.int8)
    for number, part in enumerate(parts):
        where = (*keys, "mixture", number)
        factors.append(_factor(part, space, where))
        sample = part.mean + np.random.default_rng(0).normal(size=(1000, len(low))) @ factors[-1].T
        if ((sample >= low) & (sample <= high)).all(axis=1).mean() < _LEAST_INSIDE:
            raise MistakeError(where, f"it lies almost wholly outside the space ({space}).")
        if part.category is not None:
            codes[number] = place_of(
                part.category, space.categories, (*where, "category"), "category"
            )
    means, factor = np.array([part.mean for part in parts]), np.array(factors)
    edges = np.cumsum([float(part.weight) for part in parts])
    edges /= edges[-1]

    def sample_from(component: Any, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((*component.shape, len(low)))
        if len(low) == 1:
            return means[component] + factor[component, 0] * noise
        return means[component] + np.einsum("...ij,...j->...i", factor[component], noise)

    def draw(rng: np.random.Generator, people: int) -> Drawn:
        # Separate streams, so that a person's items do not depend on how many people follow.
        picking, placing = rng.spawn(2)
        spots = (
            (np.arange(count) + 0.5) / count if spec.balanced else picking.random((people, count))
        )
        component = np.broadcast_to(np.searchsorted(edges[:-1], spots), (people, count))
        items = sample_from(component, placing)
        while (outside := ((items < low) | (items > high)).any(axis=2)).any():
            items[outside] = sample_from(component[outside], rng.spawn(1)[0])
        return items, codes[component]

    return ItemSet(count, draw, None, codes)


def _factor(part: Component, space: Space, keys: Keys) -> Floats:
    """The matrix that turns standard normal draws into this component's."""
    size = len(space.features)
    if len(part.mean) != size:
        raise MistakeError((*keys, "mean"), f"give one value for each of: {listed(space.names)}.")
    if (part.sd is None) == (part.covariance is None):
        raise MistakeError(keys, "give either sd or covariance.")
    if part.sd is not None:
        if len(part.sd) not in (1, size) or min(part.sd) < 0:
            raise MistakeError((*keys, "sd"), "give one value, or one a feature, none below 0.")
        return np.eye(size) * part.sd
    try:
        covariance = np.array(part.covariance)
        if covariance.shape != (size, size) or not np.allclose(covariance, covariance.T, atol=0):
            raise ValueError
        return np.linalg.cholesky(covariance)
    except ValueError:
        raise MistakeError(
            (*keys, "covariance"), f"it must be {size} by {size}, symmetric and positive definite."
        ) from None


def _table(spec: Source, space: Space, folder: Path, keys: Keys) -> ItemSet:
    items, cells = read_feature_table(inside(folder, spec.table or ""), space)
    codes = np.full(len(items), UNKNOWN)
    if cells.find("category"):
        codes = places(cells, "category", [*map(str, space.categories)])
    wanted = np.ones(len(items), dtype=bool)
    for column, values in (spec.where or {}).items():
        found = Names.of(cells.column(column), values)
        for value in (value for value in values if key(value) not in map(key, found.names)):
            problem = f"no row has '{value}'. {suggestion(value, found.names)}"
            raise MistakeError((*keys, "where", column), problem)
        wanted &= found.among(values).codes >= 0
    whole = _fixed(items[wanted], codes[wanted])
    count = whole.count if spec.count is None else _count(spec, keys)
    if not 0 < count <= whole.count:
        raise MistakeError(keys, f"the table has only {whole.count} such rows.")
    if spec.count is None:
        named = cells.column("item")[wanted] if cells.find("item") else None
        return whole if named is None else replace(whole, names=[*map(spelling, named)])

    def draw(rng: np.random.Generator, people: int) -> Drawn:
        rows = np.sort(rng.random((people, whole.count)).argsort(axis=1)[:, :count], axis=1)
        return items[wanted][rows], codes[wanted][rows].astype(np.int8)

    return replace(whole, count=count, draw=draw)


_SOURCES: dict[str, Callable[[Source, Space, Path, Keys], ItemSet]] = {
    "values": _values,
    "grid": _grid,
    "uniform": _uniform,
    "mixture": _mixture,
    "table": _table,
}
