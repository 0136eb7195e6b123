"""What chance gave one participant. It is stored when they join, and never drawn again."""

import math
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json, to_json

from wuglab.data.arrays import Floats
from wuglab.design.schedule import realise
from wuglab.design.study import Study
from wuglab.server.script import SLIDER_STOPS, Script


class Deal(NamedTuple):
    items: Floats  # these four are a Schedule, with practice
    truth: Any
    label: Any
    task: Any
    # By step: a slider's start, or a board's cards in the order in which the browser numbers them.
    drawn: dict[int, Any]
    arrangement: int
    # By adaptive trial: the item after each response, and after none. These are stored apart.
    options: dict[int, list[int]]

    def fill_in(self, trial: int, pool: dict[str, Any], card: int) -> None:
        self.items[trial], self.truth[trial] = pool["items"][card], pool["truth"][card]
        self.label[trial] = pool["label"][card]

    def sides(self, count: int) -> list[int]:
        """The responses from left to right."""
        return [(place + self.arrangement) % count for place in range(count)]

    def as_json(self) -> str:
        arrays = {name: getattr(self, name).tolist() for name in self._fields[:4]}
        return to_json(
            arrays | {"drawn": self.drawn, "arrangement": self.arrangement}, inf_nan_mode="null"
        ).decode()

    @classmethod
    def of_json(cls, text: str) -> "Deal":
        given = from_json(text)
        truth, label, task = (np.array(given[name], np.int8) for name in cls._fields[1:4])
        drawn = {int(step): each for step, each in given["drawn"].items()}
        return cls(
            np.array(given["items"], float), truth, label, task, drawn, given["arrangement"], {}
        )


def arrangements(study: Study, condition: str) -> int:
    """Enough to rotate the categories, and the two answers of a one-back trial or practice."""
    counterbalanced = study.procedures[condition].counterbalance
    return math.lcm(2, len(study.space.categories) or 1) if counterbalanced else 1


def deal(study: Study, condition: str, script: Script, arrangement: int, seed: int) -> Deal:
    rng, drawn = np.random.default_rng(seed), dict[int, Any]()
    for place, step in enumerate(script["steps"]):
        if step["type"] == "slider":
            drawn[place] = int(rng.integers(SLIDER_STOPS))
        elif "board" in step:
            drawn[place] = rng.permutation(len(step["board"]["pins"])).tolist()
    if study.boards:
        return Deal(np.empty(0), np.empty(0), np.empty(0), np.empty(0), drawn, arrangement, {})
    items, truth, label, task = (each[0] for each in realise(study, condition, seed, practice=True))
    return Deal(items, truth, label, task, drawn, arrangement, {})
