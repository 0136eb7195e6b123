"""A model's responses to given trials."""

from typing import Any

import numpy as np

from wuglab.data.arrays import Floats
from wuglab.data.seeds import checked_seed, participant_seeds
from wuglab.data.trials import Trials
from wuglab.learners.model import Model
from wuglab.learners.runs import probabilities_of


def response_probabilities(model: Model, trials: Trials, seed: int) -> Floats:
    model.require_values()
    model.require_complete(trials.sequences.items, trials.place)
    seeds = participant_seeds(checked_seed(seed), trials.participants)
    return probabilities_of(model, trials.records, seeds)


def responses_at(probabilities: Floats, luck: Floats) -> Any:
    """The category in whose share of the unit interval each uniform draw falls."""
    below = probabilities[..., 0]
    responses = (below <= luck).astype(np.int8)
    for category in range(1, probabilities.shape[-1] - 1):
        below = below + probabilities[..., category]
        responses += below <= luck
    return responses
