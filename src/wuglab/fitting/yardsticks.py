"""What the models are measured against: guessing below them, and a theory-free predictor above."""

from itertools import zip_longest

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.data.sequences import Sequences
from wuglab.fitting.fits import ModelFit, fit_candidate
from wuglab.fitting.groups import Group
from wuglab.fitting.lineup import line_up
from wuglab.fitting.settings import Settings
from wuglab.fitting.theory_free import Predictions, heldout_predictions
from wuglab.fitting.trial_responses import People
from wuglab.fitting.workers import SERIAL, Workers
from wuglab.learners.model import UNWANTED, Model

THEORY_FREE = "theory-free predictor"


class Guessing(Model):
    """Ignores the items. With the response rule, it can still be biased or repeat itself."""

    name = "guessing"
    lapse = 0.0
    takes_missing_values = True

    def unused(self) -> dict[str, str]:
        return dict.fromkeys(("category_means", "determinism", "lapse"), "in guessing")

    def beliefs(
        self, sequences: Sequences, seeds: Integers, densities: Floats = UNWANTED
    ) -> Floats:
        categories = len(sequences.space.categories)
        return np.full((len(sequences.items), categories), 1 / categories)


def fit_guessers(people: People, groups: list[Group], settings: Settings) -> ModelFit:
    """They get the same response rule as the models, and are held out in the same folds."""
    by = "mixed" if settings.hierarchical else settings.by
    own = Settings(
        by, folds=settings.folds, intervals=False, seed=settings.seed, rule=settings.rule
    )
    (candidate,) = line_up([Guessing()], people.sequences, own)
    return fit_candidate(candidate, people, groups, own, SERIAL, lambda *_: None)


def theory_free_predictions(
    people: People, groups: list[Group], seed: int, workers: Workers
) -> Predictions:
    """Held out on the groups' own folds."""
    by_group = [[group.members[fold] for fold in group.folds] for group in groups]
    folds = [np.concatenate(own) for own in zip_longest(*by_group, fillvalue=np.empty(0, np.int64))]
    return heldout_predictions(people.records, folds, seed, workers.each)
