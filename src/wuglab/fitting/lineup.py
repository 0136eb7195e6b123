"""Which models are compared, and which of their parameters are free."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wuglab import limits
from wuglab.data.arrays import UNLABELED
from wuglab.data.space import Space
from wuglab.data.trials import Trials
from wuglab.errors import InputError
from wuglab.fitting.coordinates import Coordinates
from wuglab.learners.base import Parameterised
from wuglab.learners.model import Model
from wuglab.learners.parameters import FIT
from wuglab.learners.spec import LEARNERS, Spec, as_model


@dataclass(frozen=True)
class Candidate:
    label: str
    asked: Parameterised  # as the user wrote it
    coordinates: Coordinates

    @property
    def learns_from_unlabeled(self) -> bool:
        return not isinstance(self.asked, Model) or self.asked.learns_from_unlabeled

    def fixed(self) -> dict[str, Any]:
        """The values that are in force and not fitted, with defaults in the data's units."""
        model, space = self.coordinates.model, self.coordinates.space
        skipped = {axis.name for axis in self.coordinates.axes} | model.unused().keys()
        return {
            name: model.array(name, space).squeeze() if declared.is_array else getattr(model, name)
            for name, declared in model.parameters.items()
            if name not in skipped and (declared.default, getattr(model, name)) != (None, None)
        }


def line_up(specs: Sequence[Spec] | None, trials: Trials) -> list[Candidate]:
    has_unlabeled = bool((trials.sequences.labels == UNLABELED).any())
    if not specs:
        twins = [f"{name}(unlabeled=ignore)" for name in LEARNERS if has_unlabeled]
        specs = [*LEARNERS, *twins, "static"]
    return distinct([_for_trials(as_model(spec), trials, has_unlabeled) for spec in specs])


def distinct(candidates: list[Candidate]) -> list[Candidate]:
    labels = [candidate.label for candidate in candidates]
    for label in labels:
        if labels.count(label) > 1:
            raise InputError(f"--model {label} is given twice. Give each model its own name.")
    return candidates


def _for_trials(asked: Model, trials: Trials, has_unlabeled: bool) -> Candidate:
    model = asked
    model.require_complete(trials.sequences.items, trials.place)
    if trials.never_saw_a_label.any() and _may_fit(model, "category_means"):
        # With no labels and no prior knowledge, a learner could only guess.
        try:
            model = model.replace(category_means=FIT)
        except InputError as error:
            raise InputError(
                f"{error} Or add category_means=none: they are fitted because some participants "
                "never see a label."
            ) from None
    found = candidate(asked, model, trials.space, has_unlabeled)
    _try_out(found.coordinates.model, trials)
    return found


def candidate(
    asked: Parameterised, model: Parameterised, space: Space, has_unlabeled: bool = True
) -> Candidate:
    """`model` is the one asked for, with anything that the data call for."""
    free = [name for name, value in model.given.items() if value == FIT]
    free += [
        name
        for name in model.fitted_by_default()
        if _may_fit(model, name) and (has_unlabeled or name != "unlabeled_weight")
    ]
    free.sort(key=list(model.parameters).index)
    coordinates = Coordinates.of(model, free, space)
    if len(coordinates) > limits.FREE_PARAMETERS:
        raise InputError(
            f"{asked!r} would have {len(coordinates):,} free parameters; the limit is "
            f"{limits.FREE_PARAMETERS}. Fix some, or use fewer features."
        )
    means = np.tile(space.middle, (len(space.categories), 1))
    typical = coordinates.model_at(coordinates.default_point(means))
    return Candidate(repr(asked), asked, replace(coordinates, model=typical))


def _may_fit(model: Parameterised, name: str) -> bool:
    return name not in model.given and name not in model.unused()


def _try_out(model: Any, trials: Trials) -> None:
    """Fail before the long work starts, and compile once, for every worker."""
    longest = trials.sequences.of(np.diff(trials.sequences.starts).argsort()[-1:])
    model.response_rule(trials.space)
    first, second = (model.for_search().beliefs(longest, np.array([seed])) for seed in (0, 1))
    if not model.stochastic and not np.allclose(first, second, rtol=0, atol=1e-12):
        raise InputError(
            f"{model.name} gives different predictions from run to run. Draw any random numbers "
            "from the seed given to init, and set `stochastic = True` in the class."
        )
