"""A model's responses to given trials."""

from collections.abc import Callable
from typing import Any

import numpy as np

from wuglab.data.arrays import NO_RESPONSE, Flags, Floats, Integers
from wuglab.data.seeds import checked_seed, participant_seeds
from wuglab.data.trials import Trials
from wuglab.learners.base import RESPONSE_PARAMETERS
from wuglab.learners.model import Model
from wuglab.learners.response import ResponseRule
from wuglab.learners.runs import probabilities_of


def response_probabilities(model: Model, trials: Trials, seed: int) -> Floats:
    model.require_values()
    model.require_complete(trials.sequences.items, trials.place)
    seeds = participant_seeds(checked_seed(seed), trials.participants)
    return probabilities_of(model, trials.records, seeds)


def learner_of(model: Model) -> tuple[type, dict[str, Any]]:
    """Equal for two models that differ only in their response rule."""
    return type(model), {n: v for n, v in model.given.items() if n not in RESPONSE_PARAMETERS}


def chances_after(rule: ResponseRule, beliefs: Floats, previous: Any = None) -> Floats:
    """The rule on beliefs of any shape. `previous` broadcasts to all but their last axis."""
    if previous is not None:
        previous = np.broadcast_to(previous, beliefs.shape[:-1]).ravel()
    return rule.apply(beliefs.reshape(-1, beliefs.shape[-1]), previous).reshape(beliefs.shape)


def previous_in_turn(
    chances: Callable[[int], Floats], categories: int, luck: Floats, asked: Flags
) -> Integers:
    """The response before each of (people, trials), when each response depends on the last.

    `chances` gives every trial's probabilities, were that the previous response. Only `asked`
    trials are answered, and each by its `luck`.
    """
    # The last row, where a negative index leads, is for no previous response.
    then = np.array(
        [
            np.where(asked, responses_at(chances(before), luck), np.int8(before)).T
            for before in (*range(categories), NO_RESPONSE)
        ]
    )
    previous, people = np.full(luck.shape[::-1], NO_RESPONSE), np.arange(len(luck))
    for trial in range(len(previous) - 1):
        previous[trial + 1] = then[previous[trial], trial, people]
    return previous.T


def expected_chances(rule: ResponseRule, beliefs: Floats, asked: Flags) -> Floats:
    """(people, trials, categories), averaged over the responses to the earlier `asked` trials.

    Those responses are a Markov chain, so its forward recursion is exact.
    """
    if rule.repetition == 0:
        return chances_after(rule, beliefs)
    people, trials, categories = beliefs.shape
    states, expected = np.append(np.arange(categories), NO_RESPONSE), np.empty(beliefs.shape)
    last = np.tile((states == NO_RESPONSE).astype(float), (people, 1))
    for trial in range(trials):
        each = chances_after(rule, beliefs[:, trial, None].repeat(len(states), axis=1), states)
        expected[:, trial] = np.einsum("ps,psk->pk", last, each)
        answers = asked[:, trial]
        last[answers, :-1], last[answers, -1] = expected[answers, trial], 0
    return expected


def responses_at(probabilities: Floats, luck: Floats) -> Any:
    """The category in whose share of the unit interval each uniform draw falls."""
    below = probabilities[..., 0]
    responses = (below <= luck).astype(np.int8)
    for category in range(1, probabilities.shape[-1] - 1):
        below = below + probabilities[..., category]
        responses += below <= luck
    return responses
