"""What a group of response rules says of people who were not fitted one by one."""

from collections.abc import Iterator
from functools import reduce
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax

from wuglab.data.arrays import Floats
from wuglab.fitting.responses import FINAL_DRAWS, Scores
from wuglab.fitting.trial_responses import People, Run
from wuglab.fitting.trials.kernels import BIASES, DETERMINISM, LAPSE, REPETITION, Modes
from wuglab.fitting.trials.log_odds import odds_of_run
from wuglab.fitting.trials.quadrature import Trials, log_mean_exp, standard_nodes
from wuglab.fitting.trials.rules import RuleGroup
from wuglab.fitting.trials.scored import ScoredTrials, logs_of

_NODES = 32  # in each of the draws
# A quarter of the nodes come from the group, in case the posterior has a long tail or two modes.
_FROM_GROUP, _WIDENED = 8, 1.15
_AVERAGED_RULES, _RUNS = 16, 2  # for predictions


class _Sample(NamedTuple):
    """An importance sample of each person's rule."""

    scored: ScoredTrials
    odds: Floats  # (draws, runs, rivals, trials)
    trials: Trials
    draws: Iterator[tuple[Floats, Floats]]  # rules, and the logs of their importance ratios

    @classmethod
    def of(cls, group: RuleGroup, people: People) -> "_Sample":
        model, scored = group.model, ScoredTrials.of(people)
        draws, runs = range(FINAL_DRAWS if model.stochastic else 1), range(model.runs_to_average)
        odds = np.array(
            [[odds_of_run(scored, model, group.space, d, r) for r in runs] for d in draws]
        )
        trials = Trials(scored.choices, np.concatenate(odds), np.arange(len(people)))
        means, loadings = group.means(scored.slots), group.loadings(scored.slots.shape[1])
        modes, shape = trials.modes(means, loadings), (_NODES // 2, loadings.shape[1])
        generators = [np.random.default_rng(seed) for seed in scored.seeds.tolist()]

        def draw() -> tuple[Floats, Floats]:
            half = np.array([rng.standard_normal(shape) for rng in generators])
            effects, ratios = _defensive_nodes(modes, np.stack([half, -half], axis=2))
            return means[:, None] + effects @ loadings.T, ratios

        return cls(scored, odds, trials, (draw() for _ in range(FINAL_DRAWS)))


def inverse_chances(group: RuleGroup, people: People) -> Floats:
    """For each scored response, the posterior mean of one over its probability."""
    scored, _, trials, draws = _Sample.of(group, people)
    rules, ratios = (np.hstack(parts) for parts in zip(*islice(draws, 4), strict=True))
    weights = log_mean_exp(trials.logs(rules) + ratios)[1]
    return trials.slopes(rules, weights).by_chance[scored.real]


def marginal_scores(group: RuleGroup, people: People) -> Scores:
    """Each person's log likelihood, with their own rule integrated out."""
    model, terms = group.model, []
    scored, odds, trials, draws = _Sample.of(group, people)
    for rules, ratios in draws:
        terms.append(trials.logs(rules) + ratios)
    by_draw = log_mean_exp(np.array(terms))[0].T
    rows = np.array(
        [log_mean_exp(by_draw)[0]]
        + [log_mean_exp(np.delete(by_draw, draw, axis=1))[0] for draw in range(FINAL_DRAWS)]
    )
    for draw in range(FINAL_DRAWS if model.stochastic else 0):
        # What leaving out some runs changes hardly depends on the nodes, so the last ones serve.
        fewer = trials._replace(odds=np.concatenate(np.delete(odds, draw, axis=0)))
        rows[1 + draw] += log_mean_exp(fewer.logs(rules) + ratios)[0] - by_draw[:, -1]
    return Scores(rows, shared_seeds=model.stochastic and scored.shares_runs)


def _defensive_nodes(modes: Modes, pairs: Floats) -> tuple[Floats, Floats]:
    """Effects, and the log of their density in the group over that in the mixture they came from
    (Hesterberg 1995)."""
    effects, roots = pairs.reshape(len(pairs), _NODES, -1), modes.roots / _WIDENED
    effects[:, _FROM_GROUP:] = modes.scores[:, None] + effects[:, _FROM_GROUP:] @ np.linalg.inv(
        roots
    )
    standard = (effects - modes.scores[:, None]) @ roots
    near_mode = np.log(np.einsum("pee->pe", roots)).sum(axis=1)[:, None]
    near_mode = near_mode + (effects**2 - standard**2).sum(axis=2) / 2
    share = _FROM_GROUP / _NODES
    return effects, -np.logaddexp(np.log(share), np.log(1 - share) + near_mode)


def marginal_probabilities(group: RuleGroup, people: People) -> Floats:
    """By row: the response probabilities of the group as a whole."""
    effects = group.loadings(len(group.space.categories)).shape[1]
    count = max(_AVERAGED_RULES, 2 * effects)
    nodes = standard_nodes(people.seeds, count, effects).swapaxes(0, 1)
    runs = _log_runs(group.model, people)
    each = (_responding(group, people, runs[n % len(runs)], own) for n, own in enumerate(nodes))
    return people.by_row([total / count for total in reduce(_added, each)])


def _added(totals: list[Floats], parts: list[Floats]) -> list[Floats]:
    return [total + part for total, part in zip(totals, parts, strict=True)]


def new_people(group: RuleGroup, people: People, rng: np.random.Generator) -> Iterator[Floats]:
    """Response probabilities by row, again and again, as if other people had had these trials."""
    effects = group.loadings(len(group.space.categories)).shape[1]
    runs = _log_runs(group.model, people)
    while True:
        run, own = runs[rng.integers(len(runs))], rng.standard_normal((len(people), effects))
        yield people.by_row(_responding(group, people, run, own))


def _log_runs(model: Any, people: People) -> list[Run]:
    """Log beliefs, with the categories first."""
    runs = people.runs(model, 0, _RUNS if model.stochastic else 1)
    return [[logs_of(np.ascontiguousarray(beliefs.T)) for beliefs in run] for run in runs]


def _responding(group: RuleGroup, people: People, run: Run, effects: Floats) -> list[Floats]:
    """The response rule, with values of its own for each person."""
    every = np.arange(len(group.space.categories))
    rules, by_part = group.means(every[None]) + effects @ group.loadings(len(every)).T, []
    for part, logs in zip(people.records.parts, run, strict=True):
        entries, count = np.append(np.arange(BIASES), BIASES + part.categories), len(logs)
        own = rules[part.owners][:, entries].T
        own[DETERMINISM], own[LAPSE] = np.exp(own[DETERMINISM]), expit(own[LAPSE])
        own = own.repeat(np.diff(part.sequences.starts), axis=1)
        strength = own[DETERMINISM] * logs + own[BIASES:]
        strength += own[REPETITION] * (np.arange(count)[:, None] == part.previous)
        by_part.append((own[LAPSE] / count + (1 - own[LAPSE]) * softmax(strength, axis=0)).T)
    return by_part
