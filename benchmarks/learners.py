"""`Model.run` against plain NumPy, on one thread. Prints the tables of docs/benchmarks.md."""

import tracemalloc
from functools import partial

import baselines
import numpy as np
from baselines import Array
from threadpoolctl import threadpool_limits
from timing import best_times

from wuglab import Exemplar, Prototype, Rational

PRIOR = {"prior_mean": 0, "prior_scale": 1}
CONTESTS = {
    "exemplar": (Exemplar(bandwidth=0.6), partial(baselines.exemplar, bandwidth=0.6)),
    "prototype": (Prototype(prior_count=12, **PRIOR), partial(baselines.prototype, prior_count=12)),
    "rational": (
        Rational(concentration=1, particles=100, **PRIOR),
        partial(baselines.rational, concentration=1, particles=100),
    ),
}


def shifted_mixture() -> tuple[Array, Array]:
    """The 815 trials of the distribution-shift design, in which most items come three times."""
    rng, grid = np.random.default_rng(0), np.linspace(-1, 1, 21)
    block = rng.choice([-1, 1], 230) + rng.normal(1.28 / 3, 1 / 3, 230)
    blocks = [rng.permutation(np.append(block, 2.5 * grid)) for _ in range(3)]
    labels = np.append(np.tile([0.0, 1.0], 10), np.full(795, np.nan))
    return np.concatenate([np.tile([-1, 1], 10), grid, *blocks, grid]), labels


def distinct_items(trials: int, features: int = 1, categories: int = 2) -> tuple[Array, Array]:
    rng = np.random.default_rng(1)
    truth = rng.permutation(trials) % categories
    x = np.linspace(-1, 1, categories)[truth, None] + rng.normal(0, 0.5, (trials, features))
    return x.squeeze(), np.where(rng.random(trials) < 0.3, truth, np.nan)


def against_baselines() -> None:
    print("| learner | input | wuglab, ms | NumPy, ms | ratio |\n|---|---|--:|--:|--:|")
    inputs = {
        "815 trials, distribution shift": shifted_mixture(),
        **{
            f"{trials:,} trials, all distinct": distinct_items(trials) for trials in (815, 50, 8150)
        },
    }
    for name, (model, baseline) in CONTESTS.items():
        for label, trials in inputs.items():
            ours, theirs = best_times(partial(model.run, *trials), partial(baseline, *trials))
            print(
                f"| {name} | {label} | {ours * 1e3:.3g} | {theirs * 1e3:.3g} |",
                f"{theirs / ours:.0f} |",
            )


def growth() -> None:
    shapes = [(1_000, 1, 2), (10_000, 1, 2), (100_000, 1, 2), (1_000, 20, 10)]
    print("\n| trials, features, categories |", *(f"{name} |" for name in CONTESTS))
    print("|---|" + "--:|" * len(CONTESTS))
    for shape in shapes:
        trials, cells = distinct_items(*shape), []
        for model, _ in CONTESTS.values():
            (seconds,) = best_times(partial(model.run, *trials), rounds=3)
            tracemalloc.start()
            model.run(*trials)
            megabytes = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            cells.append(f"{seconds / shape[0] * 1e6:.3g} µs, {megabytes:.2g} MB |")
        print(f"| {', '.join(f'{count:,}' for count in shape)} |", *cells)


def filter_accuracy() -> None:
    trials, (model, baseline) = shifted_mixture(), CONTESTS["rational"]
    many = model.replace(particles=20_000)
    truth = np.mean([many.run(*trials, seed=seed)[:, 1] for seed in range(100, 104)], axis=0)
    ours = [model.run(*trials, seed=seed)[:, 1] for seed in range(40)]
    theirs = [baseline(*trials, seed=seed) for seed in range(40)]
    errors = (np.sqrt(np.mean((np.array(runs) - truth) ** 2)) for runs in (ours, theirs))
    print("\nRMSE at 100 particles: wuglab {:.4f}, NumPy {:.4f}".format(*errors))


if __name__ == "__main__":
    with threadpool_limits(1):
        against_baselines()
        growth()
        filter_accuracy()
