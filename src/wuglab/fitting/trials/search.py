"""Finding the peak of a model's likelihood, for everyone or for a fold's training participants."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import islice, product
from typing import Any

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.fitting.ascent import Peak, summit
from wuglab.fitting.search import distinct_peaks
from wuglab.fitting.settings import Settings
from wuglab.fitting.trial_responses import People
from wuglab.fitting.trials.jagged import evolved
from wuglab.fitting.trials.log_odds import LogOdds, RoughLogOdds
from wuglab.fitting.trials.plug_in import plugged_in
from wuglab.fitting.trials.quadrature import Trials
from wuglab.fitting.trials.scored import ScoredTrials
from wuglab.fitting.trials.surface import TrialSurface
from wuglab.learners.coordinates import Coordinates
from wuglab.learners.online.static import Static

# With many people, the peaks are first looked for among a sample of about this many trials.
_SAMPLED_TRIALS, _FEWEST_SAMPLED = 9000, 20
_SCANNED_PER_START, _MOST_SCANNED = 8, 256
_SCANNED_MIXED = {"determinism": (0.25, 0.5, 1, 2, 4)}
# In one person's trials, errors can be put down to a shallow curve or to lapses: two peaks.
_SCANNED_POOLED = {"determinism": (0.3, 1, 3), "lapse": (0.01, 0.1, 0.3)}
_MOST_ROUGH_CLIMBS = 3
_WIDE, _NARROW = 0.12, 0.03  # the first steps of an evolution
_LATTICE = 32
_FIRST_HEAT = 2  # steps; after each heat, the lower half of the climbs is dropped
_FAR_APART = 0.1  # a sample cannot choose between peaks, so one rival this far off is tried too
_FULL_EFFORT_TRIALS, _MOST_EFFORT = 4000, 4


@dataclass(frozen=True)
class TrialSearch:
    """Each fold is a whole search of its own: starting from everyone's peak would be a leak."""

    coordinates: Coordinates
    people: People
    personal: tuple[str, ...]
    plugged_in: tuple[str, ...]
    starts: int
    seed: int

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def peaks(self, training: Integers) -> tuple[TrialSurface, list[Peak]]:
        """The highest first."""
        own = self.people.only(training)
        if self.plugged_in:
            coordinates = plugged_in(self.coordinates, self.plugged_in, own)
            return replace(self, coordinates=coordinates, plugged_in=()).peaks(training)
        sampled = np.flatnonzero(np.isin(self._sample, training))
        if len(sampled) and self.coordinates.learner_axes > 1:  # then folds have no runs to share
            last = replace(self, people=own).surface(np.arange(len(own)))
        else:
            last = self.surface(training)
        first = last
        if len(sampled):
            first = replace(self._surface(self._sampled, sampled), scouting=True)
        elif last.odds is not self._everyone or last.needs_more_nodes:
            first = replace(self._surface(self._everyone, training), scouting=True)
        peaks, dropped = self._race(first, self._starting_points(first, own))
        jagged = last.odds.rough and not self.coordinates.model.stochastic
        if jagged:
            # From two places, since its peaks are many and narrow.
            seeded = enumerate((peaks + dropped)[:2], self.seed)
            peaks, dropped = distinct_peaks([evolved(first, p, _WIDE, n) for n, p in seeded]), []
        if jagged and first is not last:
            peaks = [evolved(last, last.climb(peaks[0].point), _NARROW, self.seed)]
        elif first is not last:
            best, *others = (peak.point for peak in peaks + dropped)
            others = [each for each in others if np.abs(each - best).max() > _FAR_APART]
            peaks, _ = self._race(last, [best] if last.odds.rough else [best, *others[:1]])
        return last, peaks

    def surface(self, people: Integers) -> TrialSurface:
        """Of the model as it is scored."""
        return self._surface(self._everyone.finished(self.coordinates.model), people)

    def _surface(self, odds: LogOdds, people: Integers) -> TrialSurface:
        return TrialSurface(self.coordinates, odds, people, self.personal)

    @cached_property
    def _sample(self) -> Integers:
        people = len(self.people)
        count = max(_FEWEST_SAMPLED, _SAMPLED_TRIALS * people // self.people.size)
        order = np.random.default_rng(self.seed).permutation(people)
        return np.sort(order[: count if 2 * count < people else 0])

    @cached_property
    def _everyone(self) -> LogOdds:
        return self._log_odds(self.people)

    @cached_property
    def _sampled(self) -> LogOdds:
        return self._log_odds(self.people.only(self._sample))

    def _log_odds(self, people: People) -> LogOdds:
        scored, learner = ScoredTrials.of(people), self.coordinates.learner_only
        if learner.is_smooth:
            return LogOdds(scored, learner)
        effort = min(max(_FULL_EFFORT_TRIALS // scored.distinct_trials, 1), _MOST_EFFORT)
        return RoughLogOdds(scored, replace(learner, model=learner.model.for_search(effort)))

    def _starting_points(self, surface: TrialSurface, own: People) -> list[Floats]:
        """The defaults, and the best of an even spread over the learner's search ranges."""
        coordinates, axes = self.coordinates, self.coordinates.learner_axes
        default = surface.usual.copy()
        default[: len(coordinates)] = coordinates.default_point(own.response_means())
        # With many people, a curve that learns nothing has one peak.
        if not axes or (
            isinstance(coordinates.model, Static) and (self.personal or surface.is_wide)
        ):
            return [default]
        # On a lattice, folds mostly start from the same points, and share those runs.
        default[:axes] = np.rint(default[:axes] * _LATTICE) / _LATTICE
        # A mixed fit's steps cost more, and few parameters have few peaks.
        usual = min(axes + 1, Settings.starts) if self.personal else Settings.starts
        usual = min(usual, _MOST_ROUGH_CLIMBS) if coordinates.model.stochastic else usual
        climbs = max(min(self.starts, usual), self.starts * usual // Settings.starts)
        count = min(_SCANNED_PER_START * max(climbs, axes), _MOST_SCANNED)
        count = count if coordinates.is_smooth or coordinates.model.stochastic else 4 * count
        strata = np.tile(np.arange(count)[:, None], axes)
        points = np.tile(default, (count + 1, 1))
        points[1:, :axes] = (
            np.random.default_rng(self.seed).permuted(strata, axis=0) + 0.5
        ) / count
        # Most keep sensible category means and attention: in many dimensions chance finds none.
        informed = [
            place
            for place, axis in enumerate(coordinates.axes)
            if axis.name == "category_means" or axis.declared.unit == "attention"
        ]
        if len(informed) < axes:
            points[1 : 1 + count * 3 // 4, informed] = default[informed]
        heights = self._scan(surface, points)
        if not self.personal:
            points[0] = default
        return [points[0], *points[1:][np.argsort(-heights[1:], kind="stable")[: climbs - 1]]]

    def _scan(self, surface: TrialSurface, points: Floats) -> Floats:
        """Pooled log likelihoods. Each point is moved to the best of a few response rules."""
        tried = _SCANNED_MIXED if self.personal else _SCANNED_POOLED
        lines = {
            place: [axis.position(value) for value in tried[axis.name]]
            for place, axis in enumerate(self.coordinates.axes)
            if axis.name in tried
        }
        grid = np.array([*product(*lines.values())])
        options = np.tile(points[0], (len(grid), 1))
        options[:, [*lines]] = grid
        rules = np.stack([surface.means(option)[0] for option in options], axis=1)
        learners, choices = points[:, : self.coordinates.learner_axes], surface.odds.scored.choices
        heights = np.array(
            [
                Trials(choices, odds[None], surface.people).logs(rules).sum(axis=0)
                for odds in surface.odds.scanned(learners)
            ]
        )
        points[:, [*lines]] = grid[heights.argmax(axis=1)]
        return heights.max(axis=1)

    def _race(self, surface: TrialSurface, starts: list[Floats]) -> tuple[list[Peak], list[Peak]]:
        """The peaks, and where the last climbs to be dropped had got to.

        This is successive halving. Where steps are cheap, every climb goes to its end.
        """
        climbs = [(next(steps), steps) for steps in map(surface.steps, starts)]
        heat, dropped = _FIRST_HEAT, list[Peak]()
        while len(climbs) > 1 and (self.personal or surface.odds.rough or surface.is_wide):
            climbs = [(summit([peak, *islice(steps, heat)]), steps) for peak, steps in climbs]
            climbs.sort(key=lambda climb: -climb[0].height)
            kept, heat = (len(climbs) + 1) // 2, heat + 1
            climbs, dropped = climbs[:kept], [peak for peak, _ in climbs[kept:]]
        return distinct_peaks([summit([peak, *steps]) for peak, steps in climbs]), dropped
