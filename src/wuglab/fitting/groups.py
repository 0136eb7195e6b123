"""Which participants share parameters, and which are held out together."""

from typing import NamedTuple

import numpy as np

from wuglab.data.arrays import Integers
from wuglab.data.names import natural_order
from wuglab.data.seeds import derived_seed
from wuglab.fitting.settings import Settings
from wuglab.fitting.surface import FEWEST_FOR_ROBUST


class Group(NamedTuple):
    condition: str  # empty when pooled
    participant: str  # empty unless fitted alone
    members: Integers
    folds: list[Integers]  # places among the members
    too_few: bool = False  # several people, but too few to show how people vary


def each_alone(participants: list[str], conditions: list[str]) -> list[Group]:
    pairs = enumerate(zip(conditions, participants, strict=True))
    return [Group(*names, np.array([person]), []) for person, names in pairs]


def make_groups(participants: list[str], conditions: list[str], settings: Settings) -> list[Group]:
    if settings.by == "participant":
        return each_alone(participants, conditions)
    keys = np.array(conditions if settings.by_condition else [""] * len(conditions))
    rng = np.random.default_rng(derived_seed(settings.seed, "folds"))
    groups = []
    for name in sorted(set(keys.tolist()), key=natural_order):
        members = np.flatnonzero(keys == name)
        # Dealt like cards, condition after condition, so that each fold has its share of each.
        dealt = np.lexsort([rng.random(len(members)), np.array(conditions)[members]])
        count = min(settings.folds, len(members)) if len(members) > 1 else 0
        folds = [dealt[fold::count] for fold in range(count)]
        groups.append(Group(name, "", members, folds, 1 < len(members) < FEWEST_FOR_ROBUST))
    return groups
