"""A model's expected errors by block, over many orders of a study's trials."""

import numpy as np
import pandas as pd

from wuglab import limits
from wuglab.data.arrays import UNLABELED, Flags, Floats
from wuglab.data.layout import TASKS
from wuglab.data.seeds import derived_seed, participant_seeds
from wuglab.data.sequences import Sequences
from wuglab.design.schedule import realise
from wuglab.design.study import Study
from wuglab.errors import InputError
from wuglab.learners.model import Model
from wuglab.learners.response import ResponseRule
from wuglab.learners.spec import as_model
from wuglab.simulation.responding import expected_chances

_SLIDER = TASKS.index("slider")


class ErrorCurves:
    """Blocks count from 1 across the phases that have right answers. No criterion ends a phase."""

    def __init__(self, study: Study, orders: int, seed: int) -> None:
        plans = [plan for own in study.plans.values() for plan in own]
        if study.boards or any(plan.phase.adaptive for plan in plans):
            raise InputError("Errors by block need a study of trials, with no adaptive phase.")
        if orders * sum(plan.length for plan in plans) > limits.ROWS:
            raise InputError(f"That is over {limits.ROWS:,} trials. Lower --orders.")
        self.conditions, parts = list(study.plans), []
        self._asked: list[Flags] = []  # by condition: (orders, trials)
        for place, (condition, own) in enumerate(study.plans.items()):
            items, truth, label, task = realise(study, condition, seed, orders)
            scored, shown = (task == TASKS.index("classify")) & (truth >= 0), task[0] != _SLIDER
            lengths = [plan.block_length for plan in own for _ in range(plan.phase.blocks)]
            counted = np.logical_or.reduceat(scored.any(axis=0), np.cumsum(lengths) - lengths)
            blocks = (np.cumsum(counted) - 1).repeat(lengths)
            cells = np.where(scored, blocks * len(self.conditions) + place, -1)
            parts.append([each[:, shown] for each in (items, label, truth, cells)])
            self._asked.append(task[:, shown] == TASKS.index("classify"))
        items, labels, truth, cells = (
            np.concatenate([each.reshape(-1, *each.shape[2:]) for each in column])
            for column in zip(*parts, strict=True)
        )
        if (cells < 0).all():
            raise InputError(f"{study.name} has no classification trial with a right answer.")
        sizes = np.repeat([part[1].shape[1] for part in parts], orders)
        starts = np.append(0, np.cumsum(sizes))
        self._sequences = Sequences(study.space, items, labels.astype(np.int64), starts)
        self._seeds = participant_seeds(
            derived_seed(seed, "curves"), [*map(str, range(len(sizes)))]
        )
        self.has_unlabeled = bool((labels == UNLABELED).any())
        (rows,) = np.nonzero(cells >= 0)
        self._right, self._cells = rows * len(study.space.categories) + truth[rows], cells[rows]
        self._size = (self._cells.max() // len(self.conditions) + 1) * len(self.conditions)
        self._trials = np.bincount(self._cells, minlength=self._size).astype(float)
        self._trials[self._trials == 0] = np.nan

    @property
    def exists(self) -> Flags:
        return ~np.isnan(self._trials).reshape(-1, len(self.conditions))

    def of(self, model: Model) -> Floats:
        """(blocks, conditions), with NaN past a condition's last block."""
        rule = model.response_rule(self._sequences.space)
        right = self._chances(rule, model.beliefs(self._sequences, self._seeds)).take(self._right)
        accuracy = np.bincount(self._cells, right, self._size) / self._trials
        return 1 - accuracy.reshape(-1, len(self.conditions))

    def _chances(self, rule: ResponseRule, beliefs: Floats) -> Floats:
        if rule.repetition == 0:
            return rule.apply(beliefs)
        conditions = np.split(beliefs, np.cumsum([asked.size for asked in self._asked])[:-1])
        expected = [
            expected_chances(rule, own.reshape(*asked.shape, -1), asked).reshape(own.shape)
            for own, asked in zip(conditions, self._asked, strict=True)
        ]
        return np.concatenate(expected)

    def table(self, model: Model) -> pd.DataFrame:
        errors = self.of(as_model(model))
        return pd.DataFrame(errors, range(1, len(errors) + 1), self.conditions)
