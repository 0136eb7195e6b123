"""Which models are compared, and which of their parameters are free."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wuglab.data.arrays import UNLABELED, Floats
from wuglab.data.sequences import Sequences
from wuglab.errors import InputError
from wuglab.fitting.settings import Settings
from wuglab.learners.base import RESPONSE_PARAMETERS, Parameterised
from wuglab.learners.coordinates import Coordinates, may_fit
from wuglab.learners.model import Model
from wuglab.learners.online.static import Static
from wuglab.learners.parameters import FIT
from wuglab.learners.spec import LEARNERS, Spec, as_model

# Past this many values, a search would be slow and a direct estimate is as good.
MOST_SEARCHED_VALUES = 64


@dataclass(frozen=True)
class Candidate:
    label: str
    asked: Parameterised  # as the user wrote it
    coordinates: Coordinates
    personal: tuple[str, ...] = ()  # the response rule's parameters on which people differ
    plugged_in: tuple[str, ...] = ()  # estimated directly from the responses, and not searched

    @property
    def learns_from_unlabeled(self) -> bool:
        return not isinstance(self.asked, Model) or self.asked.learns_from_unlabeled

    def fixed(self) -> dict[str, Any]:
        """The values that are in force and not fitted, with defaults in the data's units."""
        model, space = self.coordinates.model, self.coordinates.space
        free = {axis.name for axis in self.coordinates.axes}
        skipped = {*free, *self.personal, *self.plugged_in, *model.unused()}
        return {
            name: _rounded(model.array(name, space)) if declared.is_array else getattr(model, name)
            for name, declared in model.parameters.items()
            if name not in skipped and (declared.default, getattr(model, name)) != (None, None)
        }


def _rounded(values: Floats) -> Any:
    return np.vectorize(lambda value: float(f"{value:.6g}"))(values).squeeze()


def line_up(specs: Sequence[Spec], sequences: Sequences, settings: Settings) -> list[Candidate]:
    """For trials, where all the models get the same response rule."""
    models, space, candidates = _asked(specs, sequences), sequences.space, []
    for asked in models:
        model = asked
        has_twin = any(is_twin(other, asked) for other in models)
        if has_twin and space.of_labeled() != space and may_fit(model, "range_from"):
            # Otherwise it could beat its twin with a better prior, and no learning at all.
            model = model.replace(range_from="labeled")
        candidates.append(_for_trials(asked, model, sequences, settings))
    return distinct(candidates)


def is_twin(twin: Any, learner: Any) -> bool:
    """Whether they differ only in that unlabeled trials teach the learner."""

    def identity(model: Model) -> tuple[str, dict[str, Any]]:
        aside = ("unlabeled", "unlabeled_weight", "self_label")
        return model.name, {k: v for k, v in model.given.items() if k not in aside}

    differ = learner.learns_from_unlabeled and not twin.learns_from_unlabeled
    return differ and identity(learner) == identity(twin)


def line_up_for_counts(specs: Sequence[Spec], sequences: Sequences) -> list[Candidate]:
    """Counts are fitted with each model's published parameters."""
    candidates = []
    for asked in _asked(specs, sequences):
        asked.require_no_repetition("counts, which have no order")
        unset = {name: v for name, v in asked.values_for_counts.items() if may_fit(asked, name)}
        model = _with_prior_knowledge(asked.replace(**unset), sequences)
        candidates.append(Candidate(repr(asked), asked, _tried_out(model, sequences)))
    return distinct(candidates)


def distinct(candidates: list[Candidate]) -> list[Candidate]:
    labels = [candidate.label for candidate in candidates]
    for label in labels:
        if labels.count(label) > 1:
            raise InputError(f"--model {label} is given twice. Give each model its own name.")
    return candidates


def _has_unlabeled(sequences: Sequences) -> bool:
    return bool((sequences.labels == UNLABELED).any())


def usual_line_up(has_unlabeled: bool) -> list[Model]:
    twins = [f"{name}(unlabeled=ignore)" for name in LEARNERS if has_unlabeled]
    return [as_model(spec) for spec in (*LEARNERS, *twins, "static")]


def _asked(specs: Sequence[Spec], sequences: Sequences) -> list[Model]:
    return [as_model(spec) for spec in specs] or usual_line_up(_has_unlabeled(sequences))


def _for_trials(asked: Model, model: Model, sequences: Sequences, settings: Settings) -> Candidate:
    model, space = _with_prior_knowledge(model, sequences), sequences.space
    plugged_in = _too_many_to_search(model, sequences) if settings.plugs_in else ()
    shapes = {name: model.parameters[name].shape(space) for name in plugged_in}
    model = model.replace(**{name: np.zeros(shape) for name, shape in shapes.items()})

    rule = settings.rule
    if asked.published_for_one_person and settings.by == "participant":
        rule = ("lapse",)
    if "lapse" not in rule and may_fit(model, "lapse"):
        model = model.replace(lapse=0)
    # Slopes that were estimated without a lapse need rescaling, so they stand in for nothing.
    standing_in = {} if "slopes" in plugged_in else model.stands_in_for()
    unset = [name for name in rule if name != "lapse" and may_fit(model, name)]
    model = model.replace(**{name: FIT for name in unset if name not in standing_in})
    coordinates = _tried_out(model, sequences)
    varying = {axis.name for axis in coordinates.axes}
    varying |= {name for name in unset if varying & {*standing_in.get(name, ())}}
    personal = tuple(name for name in RESPONSE_PARAMETERS if name in varying and settings.mixed)
    return Candidate(repr(asked), asked, coordinates, personal, plugged_in)


def _with_prior_knowledge(model: Model, sequences: Sequences) -> Model:
    """With no labels and no prior knowledge, a learner could only guess."""
    if not (sequences.never_labeled.any() and may_fit(model, "category_means")):
        return model
    try:
        return model.replace(category_means=FIT)
    except InputError as error:
        raise InputError(
            f"{error} Or add category_means=none: they are fitted because some participants "
            "never see a label."
        ) from None


def _too_many_to_search(model: Model, sequences: Sequences) -> tuple[str, ...]:
    names = ("slopes", "offsets") if isinstance(model, Static) else ("category_means",)
    unset = FIT if isinstance(model, Static) else None
    if any(model.given.get(name, unset) != FIT for name in names):
        return ()
    size = sum(math.prod(model.parameters[name].shape(sequences.space)) for name in names)
    return names if size > MOST_SEARCHED_VALUES else ()


def _tried_out(model: Model, sequences: Sequences) -> Coordinates:
    """Fails before the long work starts, and compiles once, for every worker."""
    coordinates = Coordinates.free(model, sequences.space, _has_unlabeled(sequences))
    typical: Any = coordinates.model
    # In messages and in fitted models, the learner's own values come before the rule's.
    in_order = sorted(typical.given.items(), key=lambda pair: pair[0] in RESPONSE_PARAMETERS)
    coordinates = replace(coordinates, model=type(typical)(**dict(in_order)))
    longest = sequences.of(np.diff(sequences.starts).argsort()[-1:])
    typical.response_rule(sequences.space)
    first, second = (typical.for_search().beliefs(longest, np.array([seed])) for seed in (0, 1))
    if not model.stochastic and not np.allclose(first, second, rtol=0, atol=1e-12):
        raise InputError(
            f"{model.name} gives different predictions from run to run. Draw any random numbers "
            "from the seed given to init, and set `stochastic = True` in the class."
        )
    return coordinates
