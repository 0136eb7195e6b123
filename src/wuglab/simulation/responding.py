"""A model's responses to given trials."""

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.data.trials import Trials
from wuglab.learners.model import Model, checked_seed
from wuglab.learners.runs import participant_seeds


def response_probabilities(model: Model, trials: Trials, seed: int) -> Floats:
    model.require_values()
    model.require_complete(trials.sequences.items, trials.place)
    seeds = participant_seeds(checked_seed(seed), trials.participants)
    return model.response_rule(trials.space).apply(model.beliefs(trials.sequences, seeds))


def draw_responses(probabilities: Floats, rng: np.random.Generator) -> Integers:
    """One category's position for each row."""
    passed = probabilities[:, :-1].cumsum(axis=1) <= rng.random((len(probabilities), 1))
    return passed.sum(axis=1)
