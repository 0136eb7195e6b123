"""Placing each participant's draws where their posterior lies, while the group is being found."""

from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from wuglab.data.arrays import Floats, Integers
from wuglab.fitting import population
from wuglab.fitting.bank import Bank
from wuglab.fitting.evidence import Evidence, means_and_spreads
from wuglab.fitting.likelihood import Likelihood
from wuglab.fitting.normals import Mixture, Normals, effective_size
from wuglab.fitting.population import Peak
from wuglab.fitting.responses import FINAL_DRAWS, Responses
from wuglab.fitting.site_fitting import first_sites, refitted
from wuglab.fitting.workers import Workers

WANTED_DRAWS = 200  # effective ones, behind each posterior
# In the group's posterior standard deviations: its Monte Carlo error, and a move that is no drift.
_WANTED_NOISE, _SMALL_MOVE = 0.35, 1.5
_FULL_BANKS = 48  # to refine the group, all the banks together may hold as much as this many

_FIRST_SPREAD, _EM_STEPS = 0.35, 3
_ROUND, _FEWEST_KEPT, _FEWEST_ADDED = 480, 960, 160
_MOST_ROUNDS = 10
_LEGS, _FEWEST_STEPS, _MOST_STEPS, _FAR_GROUPS = 4, 3, 100, 24
_PER_PERSON = 40  # the fewest draws that are aimed at one of a bank's people
_PIECE = 64  # draws in one job, where they are scored in turn
_BANK_TRIALS, _MOST_TO_A_BANK, _SORTERS_TO_A_BANK = 200, 16, 128


class Sample(NamedTuple):
    banks: list[Bank]
    evidence: Evidence
    peak: Peak
    groups: Floats  # equally likely draws from the posterior
    noise: float  # the peak's largest Monte Carlo error, in posterior standard deviations
    move: float  # how far the last draws moved it, in the same unit


class Sampler:
    """Short rounds improve the group and each person's site in turn. They are then thrown away:
    draws that have placed a source get too little weight, and would hold the group back."""

    def __init__(
        self,
        likelihood: Likelihood,
        centre: Floats,
        workers: Workers,
        rng: np.random.Generator,
        report: Callable[[str, float], None],
    ) -> None:
        self.workers, self.rng, self.report = workers, rng, report
        self.blocks, self.next_seeds = _blocks(likelihood.people), FINAL_DRAWS
        self.sites = first_sites(likelihood, centre)
        spreads = np.full(len(centre), _FIRST_SPREAD)
        for _ in range(_EM_STEPS):
            self.moments = own = self.sites.posteriors(centre, spreads)
            squares = (own.means - centre) ** 2 + np.einsum("pii->pi", own.covariances)
            spreads = np.minimum(spreads, np.sqrt(squares.mean(axis=0)))
        self.peak = Peak(np.append(centre, np.log(spreads)), np.zeros((2 * len(centre),) * 2))
        self.likelihoods = [likelihood.only(who) for who in self.blocks]
        self.banks: list[Bank] = []

    def warm_up(self) -> None:
        """Until two rounds together have hardly moved the group."""
        path = []
        for number in range(_MOST_ROUNDS):
            self.report(f"round {number + 1}", 0.05 + 0.5 * number / _MOST_ROUNDS)
            self._draw_afresh(_ROUND)
            path.append(self.peak.group)
            if number:  # the first sites are too poor to move the group by
                self.peak = population.nearer_peak(self._evidence(), self.peak.group)
            self._refit_sites(np.arange(len(self.banks)))
            if number > 1 and self.peak.distance(path[-2]) < _SMALL_MOVE:
                return

    def sample(self, likelihood: Likelihood, most: int) -> Sample:
        """With up to `most` draws in a bank."""
        self.likelihoods = [likelihood.only(who) for who in self.blocks]
        self._draw_afresh(_FEWEST_KEPT)
        self._top_up(most)
        evidence, noise, move = self._refine(most)
        self.report("the group's intervals", 0.8)
        thinned = evidence.thinned(self.rng)
        groups, is_normal = population.resampled(thinned, self.peak, self.rng)
        steps = min(population.affordable(thinned) // len(groups), _MOST_STEPS) // _LEGS
        if not is_normal and steps >= _FEWEST_STEPS:
            groups = self._explore(thinned, groups, steps, most)
            evidence, noise, _ = self._refine(most)
        return Sample(self.banks, evidence, self.peak, groups, noise, move)

    def _refine(self, most: int) -> tuple[Evidence, float, float]:
        """Adds draws until the peak is precise. Returns its error and its last move too."""
        while True:
            self.report(f"{self._sizes().sum():,} draws", 0.7)
            evidence, before = self._evidence(), self.peak.group
            self.peak = population.around(evidence, population.likeliest_group(evidence, self.peak))
            variances = population.noise_by_bank(evidence, self.peak)
            worst = variances[:, variances.sum(axis=0).argmax()]
            move = self.peak.distance(before)
            self._grow(self._for_the_group(worst, move, most))
            self._top_up(most)
            if self._sizes().sum() == evidence.draws:
                return evidence, float(np.sqrt(worst.sum())), move

    def _explore(self, thinned: Evidence, groups: Floats, steps: int, most: int) -> Floats:
        """Chains can reach groups that few draws fall in, where the evidence is only a guess. So
        after each leg but the last, draws are put where the chains have gone furthest."""
        for _ in range(_LEGS - 1):
            groups = population.walked(thinned, groups, self.peak, steps, self.rng)
            distances = np.array([self.peak.distance(group) for group in groups])
            far = self.rng.choice(groups, _FAR_GROUPS, False, distances**2 / (distances**2).sum())
            sizes = self._sizes()
            more = np.minimum(np.maximum(sizes // 4, _ROUND), most - sizes)
            self._grow(np.where(more < _FEWEST_ADDED, 0, more), far)
            thinned = self._evidence().thinned(self.rng, far)
        return population.walked(thinned, groups, self.peak, steps, self.rng)

    def _top_up(self, most: int) -> None:
        """Until everyone's posterior, in the present group, has enough effective draws."""
        places = np.arange(len(self.banks))
        while len(places):
            factors = np.zeros(len(self.banks))
            factors[places] = WANTED_DRAWS / self._least_sizes(places)
            more = self._growth(factors, 1, most)
            places = np.flatnonzero(more)
            self._refit_sites(places)
            self._grow(more)

    def _for_the_group(self, variances: Floats, move: float, most: int) -> Integers:
        """Further draws for each bank, by Neyman's allocation."""
        sizes = self._sizes()
        deviations, room = np.sqrt(variances * sizes), _FULL_BANKS * most - sizes.sum()
        factors = np.full(len(sizes), 1.5 if move > _SMALL_MOVE else 0.0)
        if variances.sum() > _WANTED_NOISE**2:
            factors = np.maximum(factors, deviations * deviations.sum() / _WANTED_NOISE**2 / sizes)
        more = self._growth(factors, 2, most)
        more = more * max(room, 0) // max(more.sum(), room, 1)
        return np.where(more < _FEWEST_ADDED, 0, more)

    def _growth(self, factors: Floats, furthest: float, most: int) -> Integers:
        """Further draws for the banks that need `factors` times what they have."""
        sizes = self._sizes()
        more = np.minimum(sizes * np.clip(1.3 * factors - 1, 0.5, furthest), most - sizes)
        return np.where((factors > 1) & (more >= _FEWEST_ADDED), more, 0).astype(np.int64)

    def _sizes(self) -> Integers:
        return np.array([len(bank) for bank in self.banks])

    def _least_sizes(self, places: Integers) -> Floats:
        group = means_and_spreads(self.peak.group)
        return np.array([effective_size(self.banks[at].weights(*group)).min() for at in places])

    def _evidence(self) -> Evidence:
        return Evidence.of(self.banks, self.sites, self.peak.predictive)

    def _refit_sites(self, places: Integers) -> None:
        group = means_and_spreads(self.peak.predictive)
        before = self.sites.posteriors(*group)
        for place in places:
            who = self.blocks[place]
            sites, moments = refitted(
                self.banks[place], self.sites.only(who), before.only(who), *group
            )
            self.sites.precisions[who], self.sites.slopes[who] = sites
            self.moments.means[who], self.moments.covariances[who] = moments

    def _sources(self) -> Normals:
        """(people, kinds): three that fit each person's posterior, and two for its tails."""
        means, spreads = means_and_spreads(self.peak.predictive)
        usual = self.sites.posteriors(means, spreads)
        # A group that is too narrow hides the people far from it, and so would stay too narrow.
        deviations = np.sqrt(np.einsum("pii->pi", usual.covariances))
        axes = (np.log(deviations) + self.rng.gumbel(size=deviations.shape)).argmax(axis=1)
        stretches = np.diag(1.5 * spreads)[axes]
        kinds = [
            self.sites.posteriors(*means_and_spreads(self.peak.group)),
            usual.widened(1.1),
            self.moments.widened(1.1),
            self.sites.raised(0.4).posteriors(means, 1.25 * spreads),
            Normals(usual.means, usual.covariances + stretches[:, None] * stretches[..., None]),
        ]
        return Normals(*(np.stack(parts, axis=1) for parts in zip(*kinds, strict=True)))

    def _draw_afresh(self, size: int) -> None:
        self.banks = [Bank.empty(len(who), self.sites.slopes.shape[1]) for who in self.blocks]
        self._grow(np.full(len(self.banks), size))

    def _grow(self, sizes: Integers, groups: Floats | None = None) -> None:
        """With draws for each person in the present group, or else in these."""
        if not sizes.any():
            return
        kinds, fresh, jobs = self._sources(), {}, []
        for place in np.flatnonzero(sizes):
            who, size, likelihood = self.blocks[place], sizes[place], self.likelihoods[place]
            if groups is None:
                who = self.rng.permutation(who)[: size // _PER_PERSON]
                normals = Normals(*map(np.concatenate, kinds.only(who)))
            else:
                sites = self.sites.only(self.rng.choice(who, len(groups))).raised(0.5)
                normals = sites.posteriors(*means_and_spreads(groups)).widened(1.2)
            sources = Mixture.of(normals, size)
            points: Any = sources.draws(self.rng).astype(np.float32)  # for memory and speed
            step = size if likelihood.side_by_side else _PIECE
            firsts = range(0, points.shape[1], step)
            jobs += [(likelihood, points[:, n : n + step], self.next_seeds + n) for n in firsts]
            fresh[place] = sources, points, len(firsts)
        self.next_seeds += int(sizes.max())
        results = iter(self.workers.batch(_scored, jobs))
        for place, (sources, points, pieces) in fresh.items():
            logs = np.hstack(list(islice(results, pieces)))
            self.banks[place] = self.banks[place].grown(sources, points, logs)


def _blocks(people: Responses) -> list[Integers]:
    """People who share a bank share its error, which then adds up. But one run sorts a board for
    all, and very short runs cost less than the bookkeeping."""
    size = min(max(_BANK_TRIALS * len(people) // people.size, 1), _MOST_TO_A_BANK)
    if people.unit == "card":
        size = _SORTERS_TO_A_BANK
    return np.array_split(np.arange(len(people)), -(-len(people) // size))


def _scored(job: tuple[Likelihood, Floats, int]) -> Floats:
    likelihood, probits, first_draw = job
    return likelihood.by_person_at(ndtr(probits.T.astype(float)), int(first_draw))
