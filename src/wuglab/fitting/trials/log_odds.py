"""A learner's log odds on the scored trials, and their slopes along its parameters.

They owe nothing to the responses. So they are kept, and folds that pass through the same point
share a run without any leak between them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from wuglab.data.arrays import Floats
from wuglab.data.space import Space
from wuglab.fitting.responses import FINAL_DRAWS
from wuglab.fitting.trials.scored import Lesson, ScoredTrials, logs_of
from wuglab.learners.coordinates import Coordinates
from wuglab.learners.runs import among, seeds_of_run, values_among

_NUDGE = 1e-6
_MOST_KEPT, _KEPT_BYTES = 100, 40_000_000
_VALUES_AT_ONCE = 16

_STRIDE, _FINE = 1 / 16, 1 / 64  # for a rough learner, in shares of a search range
_FINISHING_TRIALS = 8000  # a small design can afford several runs at the scored size
_CENTRE_DRAW, _SLOPE_DRAW = FINAL_DRAWS, FINAL_DRAWS + 1


def odds_of_run(scored: ScoredTrials, model: Any, space: Space, draw: int, run: int) -> Floats:
    """(rivals, trials)."""

    def log_beliefs(lesson: Lesson) -> Floats:
        own, seeds = among(model, space, lesson.categories), seeds_of_run(lesson.seeds, draw, run)
        return logs_of(own.beliefs(lesson.sequences, seeds))[..., None]

    return np.ascontiguousarray(scored.log_odds(log_beliefs)[..., 0])


@dataclass
class LogOdds:
    """For a learner whose predictions change smoothly with its parameters."""

    scored: ScoredTrials
    learner: Coordinates  # with the learner's axes alone
    _kept: dict[Any, Floats] = field(default_factory=dict, repr=False)  # the latest last
    rough = False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}

    def at(self, point: Floats) -> Floats:
        """(runs, rivals, trials)."""
        return self._recalled(("at", point.tobytes()), lambda: self.each(point[None]))

    def near(self, point: Floats, anchor: Floats) -> Floats:
        """`at`, during a climb. Side by side, the runs for its slopes cost little more."""
        return self._with_slopes(point)[:1]

    def anchor(self, point: Floats, last: Floats) -> Floats:
        """Where to take the slopes for this point."""
        return point

    def slopes(self, anchor: Floats) -> Floats:
        """(axes, rivals, trials)."""
        return self._with_slopes(anchor)[1:]

    def _with_slopes(self, point: Floats) -> Floats:
        return self._recalled(("slopes", point.tobytes()), lambda: self._differenced(point))

    def each(self, points: Floats) -> Floats:
        """(points, rivals, trials): good enough to compare starting points."""
        return self._mean_of_runs(self.learner.model, points, _SLOPE_DRAW)

    def scanned(self, points: Floats) -> Iterator[Floats]:
        """`each`, a few at a time."""
        for first in range(0, len(points), _VALUES_AT_ONCE):
            some = points[first : first + _VALUES_AT_ONCE]
            yield from self._recalled(("scan", some.tobytes()), partial(self.each, some))

    def finished(self, model: Any) -> "LogOdds":
        """With the model that is scored, if a cheaper one was searched."""
        return self

    def _recalled(self, key: Any, make: Callable[[], Floats]) -> Floats:
        kept = self._kept
        kept[key] = kept.pop(key) if key in kept else make()
        while len(kept) > _MOST_KEPT or (
            len(kept) > 2 and sum(each.nbytes for each in kept.values()) > _KEPT_BYTES
        ):
            del kept[next(iter(kept))]
        return kept[key]

    def _beliefs(self, model: Any, points: Floats, lesson: Lesson, draw: int, run: int) -> Floats:
        own = among(model, self.learner.space, lesson.categories)
        values = values_among(model, self.learner.many_values(points), lesson.categories)
        seeds = seeds_of_run(lesson.seeds, draw, run)
        if not values:
            return own.beliefs(lesson.sequences, seeds)[..., None]
        return own.many_beliefs(values, lesson.sequences, seeds)

    def _mean_of_runs(self, model: Any, points: Floats, draw: int) -> Floats:
        runs = model.runs_to_average

        def log_beliefs(some: Floats, lesson: Lesson) -> Floats:
            total = self._beliefs(model, some, lesson, draw, 0)
            for run in range(1, runs):
                total += self._beliefs(model, some, lesson, draw, run)
            # A few runs that all reject a category do not show that it is impossible.
            return logs_of(total if runs == 1 else total + 0.1)

        odds = np.empty((len(points), *self.scored.choices.repeats.shape))
        for first in range(0, len(points), _VALUES_AT_ONCE):
            some = slice(first, first + _VALUES_AT_ONCE)
            found = self.scored.log_odds(partial(log_beliefs, points[some]))
            odds[some] = np.moveaxis(found, -1, 0)
        return odds

    def _differenced(self, point: Floats) -> Floats:
        """The log odds, and then their slopes."""
        steps = np.where(point < 0.5, _NUDGE, -_NUDGE)
        by_formula = self._attention_slopes(point, steps)
        nudged = [place for place in range(len(point)) if place not in by_formula]
        odds = self.each(np.vstack([point, point + np.diag(steps)[nudged]]))
        odds[1:] -= odds[0]
        odds[1:] /= steps[nudged, None, None]
        if not by_formula:
            return odds
        slopes = dict(zip(nudged, odds[1:], strict=True)) | by_formula
        return np.array([odds[0], *(slopes[place] for place in range(len(point)))])

    def _attention_slopes(self, point: Floats, steps: Floats) -> dict[int, Floats]:
        """Where a model has a formula, many features need no run for each."""
        learner = self.learner
        places = [n for n, axis in enumerate(learner.axes) if axis.declared.unit == "attention"]
        if len(places) < _VALUES_AT_ONCE // 4:
            return {}
        model, by_lesson = learner.model_at(point), {}
        for lesson in self.scored.lessons:
            own = among(model, learner.space, lesson.categories)  # type: ignore[arg-type]
            if (slopes := own.attention_slopes(lesson.sequences)) is None:
                return {}
            by_lesson[lesson.categories.tobytes()] = slopes
        slopes = self.scored.log_odds(lambda lesson: by_lesson[lesson.categories.tobytes()])
        slopes[self.scored.places[1:] < 0] = 0.0
        before, after = learner.scales.relative(np.array([point, point + steps]))
        return {
            place: slopes[..., learner.axes[place].entry[0]]
            * (np.log(after[place] / before[place]) / steps[place])
            for place in places
        }


@dataclass
class RoughLogOdds(LogOdds):
    """For a learner that is noisy, as a particle filter is, or that makes hard choices.

    Slopes are central differences over strides that are long enough to outweigh the noise, and come
    from the cheaper version of the model. With `finishing`, the log odds are the scored model's.
    """

    finishing: Any = None  # the model that is scored
    rough = True

    def at(self, point: Floats) -> Floats:
        return self.near(point, point)

    def near(self, point: Floats, anchor: Floats) -> Floats:
        if not self.learner.model.stochastic:
            return super().at(point)
        centre = self._snapped(point, _FINE)
        key = "centre", centre.tobytes(), self.finishing is None
        odds = self._recalled(key, lambda: self._runs(centre))
        if (point == centre).all():
            return odds
        # So short a way that the slopes' own noise hardly counts.
        return odds + np.tensordot(point - centre, self.slopes(anchor), 1)

    def anchor(self, point: Floats, last: Floats) -> Floats:
        """Slopes serve for as long as the point stays within half of their stride."""
        if len(point) == 1 or np.abs(point - last).max(initial=0) > _STRIDE / 2:
            return point
        return last

    @staticmethod
    def _snapped(point: Floats, step: float) -> Floats:
        """Along one axis, folds meet at the points of a lattice. With more, they seldom would."""
        return np.rint(point / step) * step if len(point) == 1 else point

    def finished(self, model: Any) -> LogOdds:
        return replace(self, finishing=model) if model.stochastic else self

    def _runs(self, point: Floats) -> Floats:
        if self.finishing is None:
            return self._mean_of_runs(self.learner.model, point[None], _CENTRE_DRAW)
        repeats = min(max(_FINISHING_TRIALS // self.scored.distinct_trials, 1), FINAL_DRAWS)
        model, space = self.finishing.with_checked(self.learner.values(point)), self.learner.space
        runs = range(repeats * model.runs_to_average)
        return np.array([odds_of_run(self.scored, model, space, _CENTRE_DRAW, run) for run in runs])

    def slopes(self, anchor: Floats, stride: float = _STRIDE, draw: int = _SLOPE_DRAW) -> Floats:
        centre = self._snapped(anchor, _STRIDE / 2)

        def differenced() -> Floats:
            if not len(centre):
                return np.empty((0, *self.scored.choices.repeats.shape))
            strides = stride * np.eye(len(centre))
            ahead, behind = np.minimum(centre + strides, 1), np.maximum(centre - strides, 0)
            odds = self._mean_of_runs(self.learner.model, np.vstack([ahead, behind]), draw)
            lengths = (ahead - behind).diagonal()[:, None, None]
            return (odds[: len(centre)] - odds[len(centre) :]) / lengths

        return self._recalled(("secants", centre.tobytes(), stride, draw), differenced)

    def other_slopes(self, point: Floats) -> Floats:
        """With noise of their own."""
        return self.slopes(point, 0.85 * _STRIDE, _SLOPE_DRAW + 1)
