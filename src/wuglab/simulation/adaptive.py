"""Picking a participant's next item. The simulator and the server both call `Picker.options`."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import scipy

from wuglab.data.arrays import FROZEN, NO_RESPONSE, Floats, Integers
from wuglab.data.seeds import derived_seed
from wuglab.data.sequences import Sequences
from wuglab.data.space import Space
from wuglab.data.trial_records import previous_responses
from wuglab.design.plans import Plan
from wuglab.design.schedule import pool_of
from wuglab.design.study import Study
from wuglab.learners.model import Model
from wuglab.learners.response import ResponseRule
from wuglab.learners.spec import as_model, built_in_model
from wuglab.simulation.plausible import plausible_models
from wuglab.simulation.responding import chances_after

_DRAWS = 8  # of each model's parameters
_DOUBT = 1e-3  # no response rules a hypothesis out


def described(study: Study, plan: Plan) -> dict[str, Any]:
    """All that a Picker needs, as plain data."""
    adaptive, (items, truth, label) = plan.phase.adaptive, pool_of(study, plan)
    assert adaptive is not None
    version = study.file.version
    models = {spec: as_model(built_in_model(spec, version)) for spec in adaptive.models}
    rng, hypotheses = np.random.default_rng(derived_seed("study", study.file.seed, plan.name)), []
    for each in plausible_models(study, models):
        draws = each.draws(1 if each.is_fixed else _DRAWS, rng)
        draws[0].start(study.space)
        hypotheses.append([repr(model.for_search()) for model in draws])
    arrays = {"items": items.tolist(), "truth": truth.tolist(), "label": label.tolist()}
    return {"goal": adaptive.goal, "version": version, "hypotheses": hypotheses, **arrays}


@dataclass(frozen=True)
class Picker:
    """It looks one trial ahead, and weighs each hypothesis by the responses so far."""

    space: Space
    goal: str
    hypotheses: list[Model]
    families: Floats  # (models, hypotheses): 1 where it is a draw of that model
    items: Floats
    truth: Integers
    label: Integers

    @classmethod
    def of(cls, space: Space, given: dict[str, Any]) -> "Picker":
        sizes = [len(own) for own in given["hypotheses"]]
        specs, version = chain(*given["hypotheses"]), given.get("version", 1)
        models = [as_model(built_in_model(spec, version)) for spec in specs]
        items, truth, label = (np.array(given[name]) for name in ("items", "truth", "label"))
        families = np.eye(len(sizes)).repeat(sizes, axis=1)
        return cls(space, given["goal"], models, families, items.astype(float), truth, label)

    def options(self, items: Floats, labels: Any, responses: Any, pending: bool) -> list[int]:
        """The next item after each response to the last trial, and then after none.

        `responses` are negative where there was none. The last is ignored if it is `pending`.
        """
        count, labels = len(self.space.categories), np.asarray(labels, np.int64)
        given = np.full(len(items) + 1, NO_RESPONSE)
        given[: len(items) - pending] = responses[: len(items) - pending]
        previous, known = previous_responses(given, np.array([0, len(given)])), given >= 0
        rules = [model.response_rule(self.space) for model in self.hypotheses]
        beliefs = np.array([self._after(model, items, labels)[0] for model in self.hypotheses])
        past, coming = np.split(beliefs, [len(items)], axis=1)
        chances = _chances(rules, past, previous[:-1])
        logs = np.log(_DOUBT / count + (1 - _DOUBT) * chances)
        height = logs[:, np.flatnonzero(known), given[known]].sum(axis=1)
        height -= np.log(self.families.sum(axis=1) @ self.families)
        last = logs[:, -1].T if pending else np.zeros((count, len(height)))
        weights = scipy.special.softmax(np.vstack([height + last, height]), axis=1)
        if self.goal == "teach":
            worth = weights @ [self._accuracy(model, items, labels) for model in self.hypotheses]
        else:
            latest = [previous[-1]]  # one stands for all, unless the branch makes a difference
            if pending and any(rule.repetition for rule in rules):
                latest = [*range(count), *latest]
            ahead = np.array([_chances(rules, coming, each) for each in latest])
            worth = self._information(weights, ahead)
        luck = np.random.default_rng(len(items)).random(len(self.items))
        tied = worth >= worth.max(axis=1, keepdims=True) - 1e-9 * np.abs(worth).max(
            axis=1, keepdims=True
        )
        return (tied * (1 + luck)).argmax(axis=1).tolist()

    def _information(self, weights: Floats, chances: Floats) -> Floats:
        """Between the response to each item and the model: (branches, items)."""
        joint = np.einsum("bh,mh,bhik->bmik", weights, self.families, chances)
        of_model = scipy.special.entr(weights @ self.families.T).sum(axis=1, keepdims=True)
        return (
            of_model
            + scipy.special.entr(joint.sum(axis=1)).sum(axis=2)
            - scipy.special.entr(joint).sum(axis=(1, 3))
        )

    def _accuracy(self, model: Model, items: Floats, labels: Integers) -> Floats:
        """Over all the phase's items, after each of them in turn as the next trial.

        They are probes of what has been learned, so no response comes before them.
        """
        count = len(self.items)
        beliefs = self._after(model, items, labels, each_next=True)[:, -count:]
        chances = chances_after(model.response_rule(self.space), beliefs)
        return chances[:, np.arange(count), self.truth].mean(axis=1)

    def _after(
        self, model: Model, items: Floats, labels: Integers, each_next: bool = False
    ) -> Floats:
        """Beliefs over the history, perhaps a further trial, and then every item as a probe."""
        count, runs = len(self.items), len(self.items) if each_next else 1
        shown = np.tile(np.vstack([items, self.items[: int(each_next)], self.items]), (runs, 1, 1))
        told = np.tile(np.append(labels, np.full(count + each_next, FROZEN)), (runs, 1))
        if each_next:
            shown[:, len(items)], told[:, len(items)] = self.items, self.label
        starts = told.shape[1] * np.arange(runs + 1)
        sequences = Sequences(self.space, shown.reshape(told.size, -1), told.ravel(), starts)
        return model.beliefs(sequences, np.zeros(runs, np.int64)).reshape(*told.shape, -1)


def _chances(rules: list[ResponseRule], beliefs: Floats, previous: Any) -> Floats:
    """(hypotheses, items, categories), each by its own rule."""
    pairs = zip(rules, beliefs, strict=True)
    return np.array([chances_after(rule, own, previous) for rule, own in pairs])
