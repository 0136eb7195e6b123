"""The likelihood of some people's trials over the unit cube, with its gradient and curvature.

The learner's axes come first, then the response rule's, and last an axis for each spread. With
spreads, each person's own rule is integrated out, and the rule's axes are the group's medians.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.fitting.ascent import Local, Peak, ascend, summit
from wuglab.fitting.surface import Measure
from wuglab.fitting.trials import kernels, rules
from wuglab.fitting.trials.kernels import Modes
from wuglab.fitting.trials.log_odds import LogOdds
from wuglab.fitting.trials.quadrature import Trials, log_mean_exp, standard_nodes
from wuglab.learners.coordinates import Axis, Coordinates

MOST_PROFILED = 16  # parameters; the time of their profiles grows with the square of their number
_LEAST_SPREAD, _MOST_SPREAD = 0.02, 8.0
_SPREAD_RANGE = float(np.log(_MOST_SPREAD / _LEAST_SPREAD))
# Weak priors, which keep a fit to a few people from extremes that would fail on the next ones
# (Chung et al. 2013). A spread is log-normal round its usual value, with a log sd of 1.
_USUAL_SPREADS = {"determinism": 0.3, "bias": 0.5, "repetition": 0.3, "lapse": 0.7}
# Any other axis is normal round its default, with an sd that is this share of its range. A
# positive quantity's default is a guess at its size, and the others' defaults are only neutral.
_ROUND_A_GUESS, _ROUND_NEUTRAL = 0.12, 0.35
_NUDGE = 1e-6
_NODES, _MORE_NODES, _MANY_PEOPLE = 16, 96, 60
_NODE_NOISE = 0.15  # nats, in one person's integral during a search
_DAMPING = 30.0  # of a first step


def spread_at(position: Floats) -> Floats:
    return _LEAST_SPREAD * np.exp(_SPREAD_RANGE * position)


class Evaluation(NamedTuple):
    point: Floats
    trials: Trials
    by_person: Floats
    modes: Modes
    loadings: Floats
    rule_slopes: Floats  # of the rule's entries, along their axes
    # With spreads, (people, nodes, ...):
    effects: Floats
    rules: Floats
    weights: Floats


@dataclass(frozen=True)
class TrialSurface:
    coordinates: Coordinates
    odds: LogOdds
    people: Integers  # among those that `odds` has
    personal: tuple[str, ...]
    modes: Floats | None = None  # where the search for each person's own rule begins
    scouting: bool = False  # whether a climb only has to end near the peak
    moves_learner: bool = True  # whether a climb moves the learner's axes too

    @property
    def precision(self) -> float:
        return 0.25 if self.odds.rough else 0.1 if self.personal else 0.02

    @property
    def is_wide(self) -> bool:
        return len(self.coordinates) > MOST_PROFILED

    @cached_property
    def usual(self) -> Floats:
        """The centre of the priors."""
        space = self.coordinates.space
        own = self.coordinates.default_point(np.tile(space.middle, (len(space.categories), 1)))
        spreads = np.array([_USUAL_SPREADS[name] for name in self.personal])
        return np.append(own, np.log(spreads / _LEAST_SPREAD) / _SPREAD_RANGE)

    @cached_property
    def _rule_axes(self) -> slice:
        return slice(self.coordinates.learner_axes, len(self.coordinates))

    @cached_property
    def _entries(self) -> Integers:
        return np.array([*map(rules.entry_of, self.coordinates.axes[self._rule_axes])], np.int64)

    @cached_property
    def _own_entries(self) -> Integers:
        return rules.entries_of(self.odds.scored.slots[self.people])

    @cached_property
    def _selector(self) -> Floats:
        """(people, rule, axes): which of each person's entries each of the rule's axes moves."""
        return (self._own_entries[..., None] == self._entries).astype(float)

    @cached_property
    def _fixed_rule(self) -> Floats:
        return rules.rule_vector(self.coordinates.model, self.coordinates.space)

    @cached_property
    def _unit_loadings(self) -> tuple[Floats, Integers]:
        return rules.unit_loadings(self.personal, self.odds.scored.slots.shape[1])

    @cached_property
    def _nodes(self) -> Floats:
        effects = len(self._unit_loadings[1])
        count = _MORE_NODES if self.needs_more_nodes and not self.scouting else _NODES
        count = max(count, 3 * effects // 2 * 2)
        return standard_nodes(self.odds.scored.seeds[self.people], count, effects)

    @property
    def needs_more_nodes(self) -> bool:
        """A few nodes bias the estimates a little, which shows once many people make them exact."""
        return bool(self.personal) and len(self.people) > _MANY_PEOPLE

    def means(self, point: Floats) -> tuple[Floats, Floats]:
        """Each person's rule, if they are typical; and its entries' slopes along their axes."""
        own = point[: len(self.coordinates)]
        steps = np.where(own < 0.5, _NUDGE, -_NUDGE)
        values, nudged = self.coordinates.scales.relative(np.array([own, own + steps]))
        slopes = ((nudged - values) / steps)[self._rule_axes]
        vector = self._fixed_rule.copy()
        vector[self._entries], links = rules.linked(values[self._rule_axes], self._entries)
        return vector[self._own_entries], slopes * links

    def evaluate(self, point: Floats, odds: Floats, start: Floats | None) -> Evaluation:
        trials = Trials(self.odds.scored.choices, odds, self.people)
        (means, slopes), (unit, owners) = self.means(point), self._unit_loadings
        loadings = unit * spread_at(point[len(self.coordinates) :])[owners]
        modes = trials.modes(means, loadings, start)
        if not self.personal:
            return Evaluation(
                point, trials, modes.logs, modes, loadings, slopes, *[np.empty(0)] * 3
            )
        effects = modes.scores[:, None] + self._nodes @ np.linalg.inv(modes.roots)
        own = means[:, None] + effects @ loadings.T
        ratios = np.einsum("pne,pne->pn", self._nodes - effects, self._nodes + effects) / 2
        logs, weights = log_mean_exp(trials.logs(own) + ratios)
        logs -= np.log(np.einsum("pee->pe", modes.roots)).sum(axis=1)
        return Evaluation(point, trials, logs, modes, loadings, slopes, effects, own, weights)

    @cached_property
    def _members(self) -> Floats:
        """(effects, spreads)."""
        return np.eye(len(self.personal))[self._unit_loadings[1]]

    def derivatives(self, at: Evaluation, odds_slopes: Floats) -> tuple[Floats, Floats]:
        """Each person's gradient, and the curvature of their sum.

        The curvature is the trials' squared slopes, less what people's own rules absorb.
        """
        modes, starts = at.modes, at.trials.choices.starts
        by_trial = np.einsum("rt,art->at", modes.slopes.by_odds, odds_slopes)
        learner, rule = by_trial @ by_trial.T, modes.information
        cross = np.empty((*modes.gradients.shape, len(by_trial)))
        kernels.products(starts, self.people, modes.slopes.by_rule, by_trial, cross)
        curvature, own, middle = (
            np.zeros((len(at.point),) * 2),
            slice(len(by_trial)),
            self._rule_axes,
        )

        def by_person(values: Floats) -> Floats:
            return np.add.reduceat(values, starts[:-1], axis=1)[:, self.people].T

        if not self.personal:
            by_learner, by_rule, by_spread = by_person(by_trial), modes.gradients, []
        else:
            slopes, identity = at.trials.slopes(at.rules, at.weights), np.eye(at.loadings.shape[1])
            by_learner = by_person(np.einsum("rt,art->at", slopes.by_odds, odds_slopes))
            by_rule, weighted = by_person(slopes.by_rule), at.weights[..., None] * at.effects
            by_spread = [_SPREAD_RANGE * ((weighted * at.effects).sum(axis=1) - 1) @ self._members]
            posterior = np.linalg.inv(identity + at.loadings.T @ rule @ at.loadings)
            moving = at.loadings @ posterior
            # The nodes follow the mode as it moves. With few nodes, that changes the integral.
            shift = np.einsum("pre,pe->pr", moving, by_rule @ at.loadings - weighted.sum(axis=1))
            by_learner = by_learner - np.einsum("pr,pra->pa", shift, cross)
            by_rule = by_rule - np.einsum("pr,prs->ps", shift, rule)

            unknown = moving @ at.loadings.T
            absorbed = unknown @ cross
            learner = learner - _summed(cross, absorbed)
            cross, rule = cross - rule @ absorbed, rule - rule @ unknown @ rule
            shrunk = self._members.T @ ((identity - posterior) ** 2).sum(axis=0) @ self._members
            curvature[middle.stop :, middle.stop :] = 2 * _SPREAD_RANGE**2 * shrunk

        selector = self._selector * at.rule_slopes
        curvature[own, own], curvature[middle, middle] = learner, _summed(selector, rule @ selector)
        curvature[middle, own] = _summed(selector, cross)
        curvature[own, middle] = curvature[middle, own].T
        by_axis = np.einsum("pr,pra->pa", by_rule, selector)
        return np.hstack([by_learner, by_axis, *by_spread]), curvature

    @cached_property
    def _prior_precision(self) -> Floats:
        if not self.personal:
            return np.zeros(len(self.usual))
        widths = [_prior_width(axis) for axis in self.coordinates.axes]
        return np.array(widths + [1 / _SPREAD_RANGE] * len(self.personal)) ** -2.0

    def prior(self, point: Floats) -> tuple[float, Floats, Floats]:
        """Its log, gradient and curvature."""
        gradient = self._prior_precision * (self.usual - point)
        return float(gradient @ (point - self.usual)) / 2, gradient, np.diag(self._prior_precision)

    def measure(self, point: Floats) -> Measure:
        odds = self.odds.at(point[: self.coordinates.learner_axes])
        return Measure(self.evaluate(point, odds, self.modes).by_person)

    def height(self, point: Floats) -> float:
        return float(self.measure(point).by_person.sum()) + self.prior(point)[0]

    def settled_at(self, point: Floats) -> "TrialSurface":
        """Quicker to evaluate near this point."""
        odds = self.odds.at(point[: self.coordinates.learner_axes])
        return replace(self, modes=self.evaluate(point, odds, self.modes).modes.scores)

    def with_learner_fixed(self) -> "TrialSurface":
        return replace(self, moves_learner=False)

    def steps(self, start: Floats, held: int | None = None) -> Iterator[Peak]:
        learner, people = slice(self.coordinates.learner_axes), len(self.people)
        modes, anchor = self.modes, start[learner]
        noise = _NODE_NOISE * np.sqrt(people) if self.personal else 0.0

        def local(point: Floats) -> Local:
            odds = self.odds.near(point[learner], anchor)
            at, (prior, pull, stiffness) = self.evaluate(point, odds, modes), self.prior(point)

            @cache
            def slopes() -> tuple[Floats, Floats]:
                nonlocal modes, anchor
                modes, anchor = at.modes.scores, self.odds.anchor(point[learner], anchor)
                gradients, curvature = self.derivatives(at, self.odds.slopes(anchor))
                gradient, curvature = gradients.sum(axis=0) + pull, curvature + stiffness
                # A spread that is far too small is on a steeper curve than Fisher's information.
                spreads = np.arange(len(self.coordinates), len(point))
                curvature[spreads, spreads] += _SPREAD_RANGE * gradient[spreads].clip(0)
                if not self.moves_learner:
                    gradient[learner] = curvature[learner] = curvature[:, learner] = 0.0
                return gradient, curvature

            rough = at.by_person if self.odds.rough else None
            return Local(float(at.by_person.sum()) + prior, slopes, noise, rough)

        if self.scouting:
            return ascend(local, start, held, 0.5, 0.3, _DAMPING)
        if self.odds.rough:
            return ascend(local, start, held, 0.1 + 0.005 * people, 0.05 + 0.003 * people, _DAMPING)
        if self.personal:
            return ascend(local, start, held, 0.03, 0.02 + 0.0003 * people, _DAMPING)
        if self.is_wide:
            return ascend(local, start, held, 0.02, 0.01, _DAMPING)
        gain = 1e-4 if held is None else 2e-3
        return ascend(local, start, held, gain, gain / 100)

    def climb(self, start: Floats, held: int | None = None, near: Peak | None = None) -> Peak:
        return summit(self.steps(start, held))


def _prior_width(axis: Axis) -> float:
    declared = axis.declared
    is_guess = declared.log and declared.default and declared.unit != "attention"
    return _ROUND_A_GUESS if is_guess else _ROUND_NEUTRAL


def _summed(left: Floats, right: Floats) -> Floats:
    """Each person's `left`, transposed, times their `right`, added up."""
    rows = left.shape[0] * left.shape[1]
    return left.reshape(rows, left.shape[2]).T @ right.reshape(rows, right.shape[2])
