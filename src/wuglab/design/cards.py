"""A study's named sets of cards. They are drawn once, so that everyone sorts the same ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wuglab import limits
from wuglab.data.arrays import Flags, Floats, Integers
from wuglab.data.names import key
from wuglab.data.seeds import derived_seed
from wuglab.data.space import Space
from wuglab.design.format import Cards
from wuglab.design.items import UNKNOWN, item_set, region_bounds
from wuglab.design.mistakes import Keys, MistakeError
from wuglab.design.naming import check_names
from wuglab.design.truth import Rule
from wuglab.design.values import Selection
from wuglab.errors import suggestion


class Deck(NamedTuple):
    space: Space
    names: Any  # arrays of text, with one entry a card
    sets: Any
    items: Floats
    truth: Integers

    def only(self, wanted: Flags) -> "Deck":
        columns: list[Any] = [column[wanted] for column in self[1:]]
        return Deck(self.space, *columns)

    def chosen(self, selection: Selection, keys: Keys) -> Flags:
        if isinstance(selection, dict):
            low, high = np.array(region_bounds(selection, self.space, keys)).T
            return ((self.items >= low) & (self.items <= high)).all(axis=1)
        return np.isin(self.names, selection) | np.isin(self.sets, selection)

    def require(self, names: Sequence[str], keys: Keys, where: str = "") -> None:
        known = dict.fromkeys([*self.sets, *self.names])
        for name in (name for name in names if name not in known):
            problem = f"there is no set or card '{name}'{where}. {suggestion(name, known)}"
            raise MistakeError(keys, problem)


def deck_of(
    sets: dict[str, Cards], space: Space, rule: Rule | None, folder: Path, seed: int
) -> Deck:
    check_names(sets, ("cards",))
    parts, taken = [], dict.fromkeys(map(key, sets), "a set of cards")
    for name, spec in sets.items():
        keys = ("cards", name)
        found = item_set(spec, space, folder, keys)
        if len(taken) - len(sets) + found.count > limits.CARDS:
            raise MistakeError(keys, f"the study would have over {limits.CARDS:,} cards.")
        rng = np.random.default_rng(derived_seed("study", seed, "cards", name))
        (items,), (truth,) = found.draw(rng, 1)
        if rule is not None:
            truth = np.where(truth == UNKNOWN, rule.categories(items), truth)
        names = spec.names or found.names or [f"{name}-{n + 1}" for n in range(found.count)]
        if len(names) != found.count:
            raise MistakeError((*keys, "names"), f"give one for each of the {found.count} cards.")
        check_names(names, (*keys, "names"), limits.CARDS)
        for card in names:
            if key(card) in taken:
                problem = f"'{card}' is also the name of {taken[key(card)]}. Change one."
                raise MistakeError((*keys, "names"), problem)
            taken[key(card)] = f"a card in {name}"
        parts.append((np.array(names, object), np.full(found.count, name, object), items, truth))
    every_name, owners, items, truth = map(np.concatenate, zip(*parts, strict=True))
    return Deck(space, every_name, owners, items, truth.astype(np.int64))
