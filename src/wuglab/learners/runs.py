"""Runs of a model: several of a stochastic one, and one for each of a person's problems."""

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.data.seeds import LARGEST_SEED
from wuglab.data.sequences import Sequences
from wuglab.data.space import Space
from wuglab.data.trial_records import TrialRecords
from wuglab.errors import InputError
from wuglab.learners.model import Model, Values

_RUNS_PER_DRAW = 2**20
_RUN_STRIDE = 0x5851F42D4C957F2D


def beliefs_by_run(
    model: Model, sequences: Sequences, seeds: Integers, draw: int, runs: int
) -> list[Floats]:
    """The beliefs of each run in one draw. Different draws share no seeds."""
    return [model.beliefs(sequences, seeds_of_run(seeds, draw, run)) for run in range(runs)]


def seeds_of_run(seeds: Integers, draw: int, run: int) -> Integers:
    return seeds ^ ((draw * _RUNS_PER_DRAW + run) * _RUN_STRIDE & LARGEST_SEED)


def probabilities_of(model: Model, records: TrialRecords, seeds: Integers) -> Floats:
    """Response probabilities by row, from one run each. A category that is not offered gets 0."""
    space = records.sequences.space
    whole = np.zeros((len(records.responses), len(space.categories)))
    for part in records.parts:
        own = among(model, space, part.categories)
        beliefs = own.beliefs(part.sequences, part.seeds(seeds))
        chances = own.response_rule(part.sequences.space).apply(beliefs, part.previous)
        if chances.shape == whole.shape:
            return chances
        whole[np.ix_(part.rows, part.categories)] = chances
    return whole


def among(model: Model, space: Space, categories: Integers) -> Model:
    """The model for a problem that offers only some of the space's categories."""
    if len(categories) == len(space.categories):
        return model
    values = {
        name: model.array(name, space)[None]
        for name, value in model.given.items()
        if value is not None and model.parameters[name].per != "model"
    }
    if not values:
        return model
    return next(model.each_of(values_among(model, values, categories)))


def values_among(model: Model, values: Values, categories: Integers) -> Values:
    """`among` for many values at once."""
    own = dict(values)
    for name, array in values.items():
        declared = model.parameters[name]
        if declared.per == "category":
            own[name] = array[:, categories]
        elif declared.per == "contrast" and array.shape[1] >= len(categories):
            if declared.unit == "position":
                raise InputError(f"{model.name}: {name} needs the same categories throughout.")
            levels = np.insert(array, 0, 0.0, axis=1)[:, categories]
            own[name] = levels[:, 1:] - levels[:, :1]
    return own
