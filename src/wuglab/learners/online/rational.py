"""The rational model: Anderson 1991, and Gibson 2015, Algorithms 3 and 4."""

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from wuglab import limits
from wuglab.data.arrays import FROZEN, UNLABELED, Floats, Integers
from wuglab.data.boards import Board
from wuglab.data.sequences import Sequences
from wuglab.data.space import Space
from wuglab.errors import InputError
from wuglab.learners.blocks import BLOCK
from wuglab.learners.model import UNWANTED, Learner
from wuglab.learners.online import cluster_pool as layout
from wuglab.learners.online import free_piles, rejuvenation
from wuglab.learners.online.cluster_pool import Memory
from wuglab.learners.online.compiled import State, label_code, widened
from wuglab.learners.online.free_sorting import FreeSorting
from wuglab.learners.online.prior import PseudoItems, prior_mean_parameter
from wuglab.learners.parameters import parameter

if TYPE_CHECKING:
    import pandas as pd

SEARCH_PARTICLES = 16


def _advance(memory: Any, batch: Any) -> int:
    """Two kernels, so that a model without moves compiles none."""
    kernels = rejuvenation if isinstance(memory, rejuvenation.Memory) else layout
    return kernels.advance(memory, batch)


class Rational(FreeSorting, PseudoItems):
    """Groups items into as many clusters as they call for, and treats the label as a feature.

    >>> Rational(inference="exact").run([-1, 1, 0.2, 0.1], ["a", "b", None, None]).round(3)
    array([[0.5  , 0.5  ],
           [0.611, 0.389],
           [0.488, 0.512],
           [0.49 , 0.51 ]])
    """

    name = "rational"
    advance = staticmethod(_advance)
    place = free_piles.place
    takes_missing_values = True
    counts_levels = True

    concentration: float = parameter(
        0.3, "alpha2: readiness to start a new cluster", search=(0.001, 100), log=True
    )
    coupling: float | None = parameter(
        None,
        "c: Anderson's form of the same thing; concentration = (1 - c) / c",
        search=(0.01, 0.999),
        fit=False,
        allowed=(1e-9, 1 - 1e-9),
    )
    inference: str = parameter(
        "particles",
        "keep many partitions of the items, the best one at each step, or all of them",
        choices=("particles", "local_map", "exact"),
    )
    particles: int = parameter(
        100, "m: partitions that are kept", allowed=(1, limits.PARTICLES), integer=True
    )
    rejuvenation: int = parameter(
        0,
        "earlier items that each particle reassigns after a trial, by Gibbs sampling",
        allowed=(0, limits.REJUVENATION),
        integer=True,
    )
    prior_mean: Any = prior_mean_parameter()
    mean_strength: float = parameter(
        1.0, "kappa0: items' worth of belief in prior_mean", search=(0.01, 100), log=True, fit=False
    )
    variance_strength: float = parameter(
        1.0,
        "2 alpha0: items' worth of belief in prior_scale",
        search=(0.1, 100),
        log=True,
        fit=False,
    )
    label_prior: float = parameter(
        1.0,
        "alpha1: prior count of each label in a cluster",
        search=(0.001, 100),
        log=True,
        fit=False,
    )
    label_concentration: float = parameter(
        1.0,
        "l: readiness of a cluster to take a new label",
        search=(0.001, 100),
        log=True,
        fit=False,
    )
    level_prior: float = parameter(
        1.0,
        "prior count of each level of a discrete feature in a cluster",
        search=(0.001, 100),
        log=True,
        fit=False,
    )

    @property
    def stochastic(self) -> bool:
        return self.inference == "particles"

    @property
    def smooth(self) -> bool:
        return self.inference == "exact"

    @property
    def runs_to_average(self) -> int:
        return math.ceil(SEARCH_PARTICLES / self.particles) if self.stochastic else 1

    def unused(self) -> dict[str, str]:
        reasons = self.without_knowledge("prior_count")
        reasons["label_prior" if self.labels == "open" else "label_concentration"] = (
            f"with labels={self.labels}"
        )
        if self.coupling is not None:
            reasons["concentration"] = "with coupling"
        if self.inference != "particles":
            reasons["particles"] = reasons["rejuvenation"] = f"with inference={self.inference}"
        elif self.labels == "open":
            reasons["rejuvenation"] = "with labels=open, whose likelihood depends on the order"
        return reasons

    def fitted_by_default(self) -> list[str]:
        names = super().fitted_by_default()
        if self.category_means is None:
            names.remove("prior_scale")  # Anderson's prior stands, as in the thesis
        return names

    def for_search(self, effort: int = 1) -> Self:
        # A number of particles that the user gives is part of their theory, and not a budget.
        if self.stochastic and "particles" not in self.given:
            return self.replace(particles=effort * SEARCH_PARTICLES)
        return self

    def beliefs(
        self, sequences: Sequences, seeds: Integers, densities: Floats = UNWANTED
    ) -> Floats:
        if self.inference == "exact":
            taught = np.cumsum(np.append(0, self._teaches(sequences.labels)))
            self._require_enumerable(int(np.diff(taught[sequences.starts]).max()), sequences.space)
        return super().beliefs(sequences, seeds, densities)

    def carry_on(
        self, learner: Learner, items: Floats, labels: Integers, densities: Floats = UNWANTED
    ) -> Floats:
        if self.inference == "exact":
            taught = learner.state.memory.counters[layout.STEP] + self._teaches(labels).sum()
            self._require_enumerable(int(taught), learner.space)
        return super().carry_on(learner, items, labels, densities)

    def _teaches(self, labels: Any) -> Any:
        return (labels != FROZEN) & ((labels != UNLABELED) | (self.unlabeled == "learn"))

    def learn(self, state: State, x: Floats, label: int | None) -> State:
        """Also records where each hypothesis put the item, which only `clusters` needs."""
        if self.inference == "exact" and self._teaches(UNLABELED if label is None else label):
            self._require_enumerable(int(state.memory.counters[layout.STEP]) + 1, state.space)
        memory = super().learn(state, x, label).memory
        choices = None
        if memory.counters[layout.STEP] > state.memory.counters[layout.STEP]:
            survivors, side = memory.counters[[layout.HYPOTHESES, layout.SIDE]]
            parents = memory.parent[:survivors]
            choices = np.array(
                [parents, memory.kept[:survivors] - memory.starts[1 - side, parents]]
            )
        return State(state.space, memory, (*(state.history or ()), choices))

    def _require_enumerable(self, trials: int, space: Space) -> None:
        known = 0 if self.category_means is None else len(space.categories)
        partitions = np.array([1])  # by their number of clusters beyond the known ones
        for fitting in range(trials):
            joins = partitions * (known + np.arange(len(partitions)))
            partitions = np.append(joins, 0) + np.append(0, partitions)
            if partitions.sum() > limits.EXACT_PARTITIONS:
                raise InputError(
                    f"inference=exact lists every partition, and can do so for {fitting} trials "
                    f"that teach; here there are {trials:,}. Use inference=particles."
                )

    def clusters(self, state: State) -> "pd.DataFrame":
        """The most probable partition, one row a cluster, with its posterior means.

        `trials` counts from 1. `share` is the partition's own posterior probability.

        >>> model = Rational(concentration=1, inference="local_map")
        >>> learner = model.start(Space.of({"x": (-2, 2)}, ["a", "b"]))
        >>> for x, label in [(-2, "a"), (2, "b"), (-1.7, None)]:
        ...     _ = learner.learn(x, label)
        >>> model.clusters(learner.state).round(2)
                 size  trials  mean_x  sd_x   p_a   p_b  share
        cluster
        0         2.0  [1, 3]   -1.23  1.05  0.67  0.33    1.0
        1         1.0     [2]    1.00  1.22  0.33  0.67    1.0
        """
        import pandas as pd

        memory, space = state.memory, state.space
        hypotheses = memory.counters[layout.HYPOTHESES]
        best = int(memory.weight[:hypotheses].argmax())
        places = self._places(memory, best)[:-1]
        members: list[list[int]] = [[] for _ in places]
        for trial, seat in sorted(self._seats(state, best).items()):
            members[seat].append(trial)
        pool = memory.pool[:, places]
        table: dict[str, Any] = {"size": pool[layout.SIZE], "trials": members}
        for feature, row in zip(space.features, memory.first_row[:-1], strict=True):
            if feature.levels:
                table |= _shares(f"{feature.name}=", feature.levels, pool[row:])
            else:
                degrees = self.variance_strength + pool[row + layout.COUNT]
                table[f"mean_{feature.name}"] = pool[row + layout.MEAN]
                table[f"sd_{feature.name}"] = np.sqrt(pool[row + layout.SQUARES] / degrees)
        table |= _shares("p_", space.categories, pool[layout.LABELS :])
        table["share"] = memory.weight[best] / memory.weight[:hypotheses].sum()
        return pd.DataFrame(table).rename_axis("cluster")

    def _seats(self, state: State, hypothesis: int) -> dict[int, int]:
        """For each trial that taught, its place in one hypothesis's list of clusters."""
        taught = {n: each for n, each in enumerate(state.history or (), 1) if each is not None}
        if self.rejuvenation:
            stored = state.memory.tallies[rejuvenation.STORED]
            latest = state.memory.seats[stored % 2, hypothesis, stored - len(taught) : stored]
            return dict(zip(taught, latest.tolist(), strict=True))
        seats = {}
        for trial in reversed(taught):
            hypothesis, seats[trial] = taught[trial][:, hypothesis]
        return seats

    def cluster_scores(self, state: State, x: Floats, label: int | None = None) -> Floats:
        """Prior times likelihood of an item under each of `clusters`, and then a new cluster."""
        memory = self.step(state, x, FROZEN)[0]
        item = np.array(x, dtype=np.float64).ravel()
        layout.log_likelihoods(memory, item, label_code(state, label))
        best = int(memory.weight[: memory.counters[layout.HYPOTHESES]].argmax())
        places = self._places(memory, best)
        sizes = memory.pool[layout.SIZE, places]
        return sizes / sizes.sum() * 2 ** memory.score[places]

    @property
    def has_one_hypothesis(self) -> bool:
        return self.inference == "local_map" or (self.stochastic and self.particles == 1)

    def check_free_sort(self) -> None:
        for name in sorted(self.given.keys() & {"lapse", "determinism"}):
            if name == "determinism" and self.inference == "local_map":
                raise InputError("rational: determinism has no effect with inference=local_map.")
            if not self.has_one_hypothesis:
                raise InputError(
                    f"rational: {name} has no effect on a free sort, unless each item is placed "
                    "for good as it comes. Add particles=1 or inference=local_map."
                )
        super().check_free_sort()

    def piles_in_order(self, board: Board, orders: Integers, rng: np.random.Generator) -> Integers:
        if self.lapse or self.determinism != 1:
            return super().piles_in_order(board, orders, rng)
        (runs, count), piles = orders.shape, np.full(orders.shape, -1)
        if self.inference == "exact":
            self._require_enumerable(count, board.space)
        seeds, memory = rng.integers(2**62, size=(runs,)), self.allocate(board.space, count)
        belief, done = np.empty(len(board.space.categories)), 0
        hypotheses = 1 if self.inference == "exact" else memory.size
        if 8 * count * hypotheses > limits.RATIONAL_STATE_BYTES:
            raise InputError(
                f"{self!r} cannot trace {count:,} items in memory. Use fewer particles."
            )
        while True:
            history = np.empty((count, 2, len(memory.weight)), np.uint32)
            rest = orders[done:], seeds[done:], history, belief, piles[done:]
            done += free_piles.partition(memory, board.items, board.labels, *rest)
            if done == runs:
                return piles
            memory = self.enlarge(memory)

    @staticmethod
    def _places(memory: Memory, hypothesis: int) -> Any:
        side = memory.counters[layout.SIDE]
        return memory.places[side, slice(*memory.starts[side, hypothesis : hypothesis + 2])]

    def allocate(self, space: Space, trials: int) -> Any:
        first_pool, first_row = self._first_pool(space)
        size = {"particles": self.particles, "local_map": 1}.get(
            self.inference, limits.EXACT_PARTITIONS
        )
        hypotheses = min(size, 128) + 2
        clusters = 6 * hypotheses + first_pool.shape[1] + BLOCK
        slots = hypotheses * (first_pool.shape[1] + 16)
        memory = Memory(
            self.mean_strength,
            self.variance_strength,
            self.inference == "local_map",
            self.label_concentration if self.labels == "open" else 0.0,
            size,
            first_row,
            np.array([bool(feature.levels) for feature in space.features]),
            first_pool,
            np.zeros(7, np.int64),
            np.ones((len(first_pool), clusters)),
            np.zeros(clusters),
            np.zeros(clusters),
            np.zeros(clusters, np.uint32),
            np.zeros((2, clusters), np.uint32),
            np.zeros(hypotheses),
            np.zeros(hypotheses, np.uint32),
            np.zeros(hypotheses, np.uint32),
            np.zeros((2, hypotheses), np.uint32),
            np.zeros((2, slots), np.uint32),
            np.zeros(slots, np.uint32),
            np.zeros(slots),
            np.zeros(slots, np.uint64),
        )
        if self.rejuvenation:
            return rejuvenation.extended(memory, self.rejuvenation, len(space.categories))
        return memory

    def enlarge(self, memory: Any) -> Any:
        kernels: Any = rejuvenation if self.rejuvenation else layout
        hypotheses, slots, clusters = map(int, kernels.room_needed.py_func(memory))
        clusters = max(len(memory.mass), clusters * 5 // 4)
        slots = max(len(memory.owner), slots * 5 // 4)
        items = 0
        if self.rejuvenation:
            items = max(len(memory.labels), 2 * int(memory.tallies[rejuvenation.STORED]), 64)
        size = 28 * slots + 8 * clusters * (len(memory.pool) + 4) + 8 * items * hypotheses
        if size > limits.RATIONAL_STATE_BYTES:
            raise InputError(
                f"{self!r} needs over {limits.RATIONAL_STATE_BYTES / 1e9:g} GB for "
                f"{hypotheses:,} partitions of up to {memory.counters[layout.WIDTH]:,} clusters. "
                "Use fewer particles, or a lower concentration."
            )
        room = {
            **dict.fromkeys(("pool", "mass", "score", "child", "births"), clusters),
            **dict.fromkeys(
                ("weight", "kept", "parent", "starts"), max(len(memory.weight), hypotheses)
            ),
            **dict.fromkeys(("places", "owner", "slot_weight", "shares"), slots),
        }
        if self.rejuvenation:
            room |= dict.fromkeys(("items", "labels", "seats"), items)
        return memory._replace(
            **{name: widened(getattr(memory, name), size) for name, size in room.items()}
        )

    def _first_pool(self, space: Space) -> tuple[Floats, Integers]:
        """NEW holds the prior. With prior knowledge, a cluster a category follows."""
        categories = len(space.categories)
        known = 0 if self.category_means is None else categories
        count = np.array([0.0] + [self.prior_count] * known)
        middle, scale = self.array("prior_mean", space), self.array("prior_scale", space)
        means = np.tile(middle, (len(count), 1))
        if known:
            means[1:] = self.array("category_means", space)
        # In order of their means: ties and resampling follow it, and must not follow the names.
        order = np.append(0, 1 + np.lexsort(means[1:].T))

        size = count.copy()
        size[layout.NEW] = self._concentration
        total = self.label_concentration if self.labels == "open" else categories * self.label_prior
        rows = [size, count + total]
        rows += list(total / max(categories, 1) + count * np.eye(categories, len(count), 1))
        first_row = []
        strength, degrees = self.mean_strength + count, self.variance_strength + count
        gamma = np.exp([math.lgamma((v + 1) / 2) - math.lgamma(v / 2) for v in degrees.tolist()])
        for feature, centre, spread, mean in zip(
            space.features, middle, scale, means.T, strict=True
        ):
            first_row.append(len(rows))
            levels = len(feature.levels)
            if levels:
                # A two-level feature's mean is its share of the second level. More have no mean.
                second = mean.clip(0, 1)
                shares = [1 - second, second] if levels == 2 else [1 / levels] * levels
                rows.append(count + levels * self.level_prior)
                rows += [self.level_prior + count * share for share in shares]
            else:
                pull = count / strength * (mean - centre)
                squares = degrees * spread**2 + self.mean_strength * pull * (mean - centre)
                rows += [count, centre + pull, squares, gamma]
        return np.ascontiguousarray(np.array(rows)[:, order]), np.array([*first_row, len(rows)])

    @property
    def _concentration(self) -> float:
        return self.concentration if self.coupling is None else (1 - self.coupling) / self.coupling


def _shares(prefix: str, levels: tuple[Any, ...], block: Floats) -> dict[str, Floats]:
    return {
        f"{prefix}{level}": block[layout.LEVELS + place] / block[layout.TOTAL]
        for place, level in enumerate(levels)
    }
