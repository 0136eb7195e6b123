"""EP against GPy, and the harmonic solution against graphlearning, on one thread.

Prints the tables of docs/graph-models.md. Needs `pip install GPy graphlearning`.
A peer's tolerance is the loosest power of ten that gives our answers.
"""

import resource
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from baselines import Array
from threadpoolctl import threadpool_limits
from timing import best_times

from wuglab.data.neighbours import neighbor_graph
from wuglab.learners.batch.gp import GP
from wuglab.learners.batch.harmonic import Harmonic

EQUAL = 1e-6  # the largest difference between two probabilities that counts as the same answer
LENGTH, AMPLITUDE = 0.2, 2.0

Peer = Callable[[float], Array]  # from a tolerance to probabilities


def noisy_wave(items: int, labeled: int, features: int = 2) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    x = rng.random((items, features))
    side = x[:, 1] + rng.normal(0, 0.1, items) > 0.5 + 0.25 * np.sin(2 * np.pi * x[:, 0])
    return x, np.where(np.arange(items) < labeled, side, np.nan)


def gpy_model(x: Array, labels: Array, damping: float, tolerance: float) -> Any:
    import GPy

    kernel = GPy.kern.RBF(x.shape[1], AMPLITUDE**2, LENGTH)
    # Undamped parallel updates can oscillate for ever, and GPy sets no limit of its own.
    method = GPy.inference.latent_function_inference.EP(
        tolerance, delta=damping, max_iters=40, parallel_updates=True
    )
    return GPy.core.GP(x, labels[:, None], kernel, GPy.likelihoods.Bernoulli(), None, method)


def gpy(x: Array, labels: Array, damping: float, tolerance: float) -> Array:
    return gpy_model(x, labels, damping, tolerance).predict(x)[0][:, 0]


def laplace_learning(graph: Any, labels: Array, tolerance: float) -> Array:
    import graphlearning

    known = np.flatnonzero(~np.isnan(labels))
    return graphlearning.ssl.laplace(graph, tol=tolerance).fit(known, labels[known].astype(int))[
        :, 1
    ]


def contest(
    name: str, ours: Callable[[], Array], peers: dict[str, Peer], powers: range, rounds: int
) -> None:
    """Times each setting of the peer that reaches our answers, and reports the fastest."""
    answer, equal = ours()[:, 1], []
    for setting, peer in peers.items():
        last = np.inf
        for power in powers:
            gap = np.abs(peer(10.0**-power) - answer).max()
            if gap <= EQUAL:
                equal.append((f"{setting}tolerance 1e-{power}", gap, partial(peer, 10.0**-power)))
            if gap <= EQUAL or (gap == last and gap > 1e-3):  # the second has stalled
                break
            last = gap
    if not equal:
        raise SystemExit(f"{name}: the answers differ.")
    mine, *theirs = best_times(ours, *(job for *_, job in equal), rounds=rounds)
    setting, gap, _ = equal[np.argmin(theirs)]
    print(
        f"| {name} | {mine * 1e3:,.1f} | {min(theirs) * 1e3:,.1f} | {min(theirs) / mine:.1f} |",
        f"{gap:.0e} | {setting} |",
        flush=True,
    )


def against_gpy() -> None:
    model = GP(length_scale=LENGTH, amplitude=AMPLITUDE)
    for items, rounds in ((82, 7), (1_000, 3)):
        board = noisy_wave(items, items)
        peers = {f"delta {delta}, ": partial(gpy, *board, delta) for delta in (1, 0.9, 0.8, 0.7)}
        contest(f"EP, {items:,} labeled", partial(model.run, *board), peers, range(8, 16), rounds)
        gap = abs(gpy_model(*board, 0.8, 1e-14).log_likelihood() - model.log_evidence(*board))
        if not gap <= EQUAL:
            raise SystemExit(f"The log evidence differs from GPy's by {gap:.1e}.")


def against_graphlearning(features: int) -> None:
    x, labels = noisy_wave(100_000, 20, features)
    graph = neighbor_graph(x, 10)
    ours = partial(Harmonic().run, x, labels, graph=graph)
    peers = {"": partial(laplace_learning, graph, labels)}
    contest(f"harmonic, 100,000 items, {features} features", ours, peers, range(4, 12), 2)


def peak_megabytes() -> float:
    """Of the whole process, building the graph included. It must run before anything else does."""
    Harmonic(neighbors=10).run(*noisy_wave(100_000, 20))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


if __name__ == "__main__":
    with threadpool_limits(1):
        print(f"Peak memory of harmonic at 100,000 items: {peak_megabytes():.0f} MB\n")
        print(
            "| task | wuglab, ms | peer, ms | ratio | difference | peer's setting |\n"
            "|---|--:|--:|--:|--:|---|"
        )
        against_gpy()
        against_graphlearning(2)
        against_graphlearning(5)
