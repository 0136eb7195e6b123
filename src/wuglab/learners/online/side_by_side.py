"""A compiled learner whose steps take lanes too, so that many parameter values run at once."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from wuglab.data.arrays import NO_RESPONSE, UNLABELED, Floats, Integers
from wuglab.data.sequences import Sequences
from wuglab.data.space import Space
from wuglab.learners.layout import Layout, SideBySide
from wuglab.learners.model import Model, Values, count_of, varies
from wuglab.learners.online.compiled import CompiledModel, after_means
from wuglab.learners.repeats import Numbering
from wuglab.learners.sweep import WIDE, Responses, run_sweep

_MOST_BYTES = 250_000_000  # of a workspace; past it, values are taken one at a time
_CACHE_BYTES = 1_000_000


class Needs(NamedTuple):
    """What a learner needs to take some sequences side by side."""

    items: int = 0  # the most that it stores
    numbering: Numbering = Numbering()
    fewest: float = 2  # values, below which it is quicker to take them in turn


class SideBySideModel(CompiledModel):
    #: A cached wrapper that hands the model's own steps to `sweep`.
    sweep: ClassVar[Callable[..., None]]
    width: ClassVar[int] = WIDE
    learns: ClassVar[bool] = True

    def lay_out(self, layout: Layout) -> Any:
        """A tuple of settings and arrays."""
        raise NotImplementedError

    def needs(self, sequences: Sequences) -> Needs:
        return Needs()

    def allocate(self, space: Space, trials: int) -> Any:
        return self.lay_out(Layout(self, space, trials))

    def many_beliefs(self, values: Values, sequences: Sequences, seeds: Integers) -> Floats:
        found = self._swept(values, sequences, None)
        return super().many_beliefs(values, sequences, seeds) if found is None else found

    def many_likelihoods(
        self,
        values: Values,
        sequences: Sequences,
        seeds: Integers,
        responses: Integers,
        previous: Integers,
        by_trial: bool = False,
    ) -> Floats:
        scored = Responses(responses, previous, by_trial)
        found = self._swept(values, sequences, scored) if varies(values) else None
        if found is None:
            return super().many_likelihoods(values, sequences, seeds, *scored)
        return found

    def _swept(
        self, values: Values, sequences: Sequences, responses: Responses | None
    ) -> Floats | None:
        """None where the values are better taken in turn."""
        if count_of(values) < 2 or not shows_same_items(self, values):
            return None
        self.check_space(sequences.space)
        longer, responses, own = with_means_first(self, sequences, responses)
        needs = self.needs(longer)
        if count_of(values) < needs.fewest:
            return None
        layout = SideBySide(self, sequences.space, needs.items, values)
        layout.numbered = needs.numbering.distinct
        plan = self.lay_out(layout)
        size = 8 * self.width * layout.rows
        if size > _MOST_BYTES:
            return None
        # Twice the lanes wait still less, and take more compiling, which large samples repay.
        many = responses is not None and layout.count >= 2 * self.width
        width = 2 * self.width if many and 2 * size <= _CACHE_BYTES else self.width
        rest = longer, least_label(self), responses, needs.numbering, self.learns
        return self.finite(run_sweep(type(self).sweep, plan, layout, width, *rest)[own])


def least_label(model: Model) -> int:
    """The lowest code of a trial that teaches."""
    return 0 if model.unlabeled == "ignore" else UNLABELED


def shows_same_items(model: Model, values: Values) -> bool:
    return model.reads_category_means or "category_means" not in values


def with_means_first(
    model: Model, sequences: Sequences, responses: Responses | None
) -> tuple[Sequences, Responses | None, Any]:
    """`after_means` with responses to match, and then which rows of a result to keep."""
    longer, own = after_means(model, sequences)
    if own is None:
        return sequences, responses, slice(None)
    if responses is None:
        return longer, None, own
    codes = np.full((2, len(own)), NO_RESPONSE)
    codes[:, own] = responses[:2]
    by_trial = responses.by_trial
    return longer, Responses(codes[0], codes[1], by_trial), own if by_trial else slice(None)
