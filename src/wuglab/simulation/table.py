"""Assembling simulated trials into a trial table."""

from typing import Any

import numpy as np
import pandas as pd

from wuglab.data.arrays import Flags, Floats
from wuglab.data.layout import TASKS
from wuglab.design.schedule import ONE_BACK_ANSWERS, Schedule
from wuglab.design.study import Study


class TableBuilder:
    """Columns of codes, filled in place, that become a data frame without a copy."""

    def __init__(self, study: Study, most_rows: int, probabilities: bool) -> None:
        space = study.space
        self.study, self.rows, self.people = study, 0, 0
        self.shown = [f"p_{name}" for name in space.categories] if probabilities else []
        kinds = {
            "participant": np.int32,
            "condition": np.int8,
            "trial": np.int32,
            "phase": np.int8,
            "block": np.int32,
            "task": np.int8,
            **dict.fromkeys(space.names, np.float64),
            **dict.fromkeys(("label", "response"), np.int8),
            "rt_ms": np.float32,
            "truth": np.int8,
            "value": np.float64,
            **dict.fromkeys(self.shown, np.float64),
        }
        self.columns = {name: np.empty(most_rows, kind) for name, kind in kinds.items()}

    def add(
        self,
        condition: str,
        schedule: Schedule,
        probabilities: Floats,
        responses: Any,
        values: Any,
        reached: Flags | None,
    ) -> None:
        study, plans, shape = self.study, self.study.plans[condition], responses.shape
        phases = [list(study.file.phases).index(plan.name) for plan in plans]
        parts = {
            "participant": self.people + np.arange(shape[0])[:, None],
            "condition": list(study.plans).index(condition),
            "trial": np.arange(1, shape[1] + 1) if reached is None else reached.cumsum(axis=1),
            "phase": np.repeat(phases, [plan.length for plan in plans]),
            "block": np.concatenate([np.arange(p.length) // p.block_length + 1 for p in plans]),
            "task": schedule.task,
            **{name: schedule.items[..., n] for n, name in enumerate(study.space.names)},
            "label": schedule.label,
            "response": responses,
            "rt_ms": np.nan,
            "truth": schedule.truth,
            "value": values,
            **{name: probabilities[..., place] for place, name in enumerate(self.shown)},
        }
        end = self.rows + (responses.size if reached is None else int(reached.sum()))
        for name, part in parts.items():
            target = self.columns[name][self.rows : end]
            if reached is None:
                target.reshape(shape)[:] = np.asarray(part, target.dtype)
            else:
                target[:] = np.broadcast_to(part, shape)[reached]
        self.rows, self.people = end, self.people + shape[0]

    def frame(self, participants: list[str], model: str) -> pd.DataFrame:
        space = self.study.space
        columns: dict[str, Any] = {
            name: column[: self.rows] for name, column in self.columns.items()
        }
        columns |= {"simulated": np.ones(self.rows, bool), "model": np.zeros(self.rows, np.int8)}
        # A category may itself be called "same".
        answers = list(dict.fromkeys([*space.categories, *ONE_BACK_ANSWERS]))
        if len(answers) < len(space.categories) + len(ONE_BACK_ANSWERS):
            places = [*map(answers.index, [*space.categories, *ONE_BACK_ANSWERS]), -1]
            columns["truth"] = np.array(places)[columns["truth"]]
        names: dict[str, Any] = {
            "participant": participants,
            "condition": self.study.plans,
            "phase": self.study.file.phases,
            "task": TASKS,
            "label": space.categories,
            "response": space.categories,
            "truth": answers,
            "model": [model],
        }
        for feature in (feature for feature in space.features if feature.levels):
            columns[feature.name] = np.nan_to_num(columns[feature.name], nan=-1).astype(np.int8)
            names[feature.name] = feature.levels
        for name, known in names.items():
            columns[name] = pd.Categorical.from_codes(
                columns[name], pd.Index(list(known)), validate=False
            )
        return pd.DataFrame(columns, copy=False)
