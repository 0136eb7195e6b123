"""Each participant's likelihood under a group, with their own parameters integrated out.

On each axis, people's probits are normal. A group is one vector: the means, and then the logs of
the standard deviations. A person's site has an exact integral, and their draws supply only the
ratio of the true integral to that one. The ratio's error is small wherever the site is close to
the likelihood, and it stays bounded for a group that few draws fall in.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wuglab.data.arrays import Flags, Floats, Integers
from wuglab.fitting.bank import Bank
from wuglab.fitting.normals import Sites, from_top

_AT_ONCE = 48  # groups, whose weights over a bank then stay in the processor's cache
_LEAST_CHANCE = 0.05  # of surviving a thinning, since another group may need that draw


def means_and_spreads(groups: Floats) -> tuple[Floats, Floats]:
    axes = groups.shape[-1] // 2
    return groups[..., :axes], np.exp(groups[..., axes:])


class _Weighted(NamedTuple):
    """A bank as seen from the reference group, in single precision for speed."""

    powers: Floats  # (2 axes, draws): standard scores and their squares
    weights: Floats  # (2 participants, draws): under the likelihoods, and then under the sites
    people: slice


@dataclass(frozen=True)
class Evidence:
    reference: Floats  # a group near all those that will be asked about
    sites: Sites
    banks: list[_Weighted]
    offsets: Floats  # (people): the log of the scale of their two rows of weights

    @classmethod
    def of(cls, banks: Sequence[Bank], sites: Sites, reference: Floats) -> "Evidence":
        (means, spreads), weighted, offsets, first = means_and_spreads(reference), [], [], 0
        for bank in banks:
            people = slice(first, first := first + len(bank.logs))
            logs = np.vstack([bank.logs, sites.only(people).logs(bank.points)])
            logs += bank.log_prior_weights(means, spreads)
            tops = logs.max(axis=1, keepdims=True)
            standard = ((bank.points - means[:, None]) / spreads[:, None]).astype(np.float32)
            weights = from_top((logs - tops).astype(np.float32))
            weighted.append(_Weighted(np.vstack([standard, standard**2]), weights, people))
            offsets.append(np.subtract(*tops.reshape(2, -1)))
        return cls(reference, sites, weighted, np.concatenate(offsets))

    def __len__(self) -> int:
        return len(self.offsets)

    @property
    def draws(self) -> int:
        return sum(bank.powers.shape[1] for bank in self.banks)

    def only(self, kept: Flags) -> "Evidence":
        banks, first = [], 0
        for powers, weights, people in self.banks:
            if count := int(kept[people].sum()):
                own = weights[np.tile(kept[people], 2)]
                banks.append(_Weighted(powers, own, slice(first, first := first + count)))
        return replace(self, sites=self.sites.only(kept), banks=banks, offsets=self.offsets[kept])

    def thinned(self, rng: np.random.Generator, groups: Floats | None = None) -> "Evidence":
        """Draws that are light both in the reference and in these groups are dropped at random,
        and those that stay take over their weight."""
        banks = []
        needed = np.vstack([self.reference, *([] if groups is None else [groups])])
        for (powers, weights, people), tilts in self._tilts(needed):
            # A draw's weight over a typical one's, in the group that needs it most.
            scales = (weights @ tilts.T) / (weights**2 @ tilts.T**2).clip(1e-30)
            chances = (scales.T @ weights * tilts).max(axis=0)
            chances = chances.clip(_LEAST_CHANCE, 1)
            kept = np.flatnonzero(rng.random(len(chances)) < chances)
            own = weights.take(kept, axis=1) / chances[kept]
            banks.append(_Weighted(powers.take(kept, axis=1), own, people))
        return replace(self, banks=banks)

    def _standard(self, groups: Floats) -> tuple[Floats, Floats]:
        """Means and precisions, in the reference's standard scores."""
        (means, spreads), (centre, scale) = map(means_and_spreads, (groups, self.reference))
        return (means - centre) / scale, (scale / spreads) ** 2

    def _tilts(self, groups: Floats) -> Iterator[tuple[_Weighted, Floats]]:
        """For each bank, (groups, draws): each group's density over the reference's."""
        means, precisions = self._standard(groups)
        linear = np.hstack([means * precisions, (1 - precisions) / 2]).astype(np.float32)
        return ((bank, from_top(linear @ bank.powers)) for bank in self.banks)

    def _slopes(self, powers: Floats, groups: Floats) -> Floats:
        """Of the log density, along each number of the group, up to a constant."""
        (first, second), (means, precisions) = np.hsplit(powers, 2), self._standard(groups)
        by_mean = first * precisions / means_and_spreads(self.reference)[1]
        return np.hstack([by_mean, (second - 2 * means * first) * precisions])

    def _logs(self, groups: Floats, totals: Sequence[Floats]) -> Floats:
        """From each bank's sums of weights, as (2 participants, groups)."""
        own, guessed = np.log(
            np.hstack([t.reshape(2, -1, t.shape[1]) for t in totals]), dtype=float
        )
        sites = self.sites.integrals(*means_and_spreads(groups))
        return sites + self.offsets[:, None] + own - guessed

    def logs(self, groups: Floats) -> Floats:
        """(people, groups)."""
        parts = np.array_split(groups, -(-len(groups) // _AT_ONCE))
        return np.hstack(
            [
                self._logs(part, [bank.weights @ tilts.T for bank, tilts in self._tilts(part)])
                for part in parts
            ]
        )

    def jackknifed(self, group: Floats, parts: int) -> Floats:
        """(1 + parts, people): from all the draws, and then from all but each part of them."""
        totals = []
        for bank, tilts in self._tilts(group[None]):
            used = np.arange(tilts.size)[:, None] % parts != np.arange(-1, parts)
            totals.append(bank.weights @ (used * tilts.T))
        return self._logs(group[None], totals).T

    def with_gradients(self, groups: Floats) -> tuple[Floats, Floats]:
        """Everyone's log likelihood under each group, and its gradient."""
        totals, powers = [], np.zeros(groups.shape)
        for bank, tilts in self._tilts(groups):
            totals.append(bank.weights @ tilts.T)
            signed = 1 / totals[-1].T
            signed[:, len(bank.weights) // 2 :] *= -1
            powers += (signed @ bank.weights * tilts) @ bank.powers.T
        gradients = self._slopes(powers, groups)
        for gradient, means, spreads in zip(gradients, *means_and_spreads(groups), strict=True):
            own = self.sites.posteriors(means, spreads)
            standard = (own.means - means) / spreads
            squares = np.einsum("pii->pi", own.covariances) / spreads**2 + standard**2
            gradient += np.hstack([standard / spreads, squares - 1]).sum(axis=0)
        return self._logs(groups, totals).sum(axis=0), gradients

    def gradient_noise(self, group: Floats) -> Floats:
        """Each bank's Monte Carlo covariance of the gradient, from each draw's influence on it."""
        by_bank, slopes = [], self._slopes(np.eye(len(group)), group[None])
        for bank, tilts in self._tilts(group[None]):
            weights = bank.weights * tilts
            weights /= weights.sum(axis=1, keepdims=True)
            centres = bank.powers @ weights.T
            weights[len(weights) // 2 :] *= -1
            influence = weights.sum(axis=0) * bank.powers - centres @ weights
            by_bank.append(influence @ influence.T)
        return slopes.T @ np.array(by_bank) @ slopes

    def posteriors(self, groups: Floats) -> Iterator[Floats]:
        """For each person, (draws): their posterior, averaged over the groups."""
        for bank, tilts in self._tilts(groups):
            own = bank.weights[: len(bank.weights) // 2]
            yield from (own * (1 / (own @ tilts.T) @ tilts)).astype(float) / len(groups)

    def picks(self, groups: Floats, rng: np.random.Generator) -> Iterator[Integers]:
        """For each person, one of their draws from their posterior in each of the groups."""
        for bank, tilts in self._tilts(groups):
            for own in bank.weights[: len(bank.weights) // 2]:
                below = (own * tilts).cumsum(axis=1)
                yield (below < rng.random((len(groups), 1)) * below[:, -1:]).sum(axis=1)
