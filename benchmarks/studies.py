"""EM, simulation and replication, on one thread. Prints the tables of docs/benchmarks.md."""

import tempfile
import time
from functools import partial

import numpy as np
from baselines import Array
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits
from timing import best_times

import wuglab

TOLERANCE = 1e-6
UNIT_SPACE = wuglab.Space.of({"x": (0, 1)}, [0, 1])


def category_shift_items(rng: np.random.Generator, unlabeled: int) -> tuple[Array, Array]:
    parts = [
        (0.4, 0.12, 38),
        (0.8, 0.06, 12),
        (0.3, 0.05, unlabeled // 4),
        (0.6, 0.1, unlabeled * 3 // 4),
    ]
    labels = np.repeat([0, 1, np.nan], [38, 12, unlabeled])
    return np.concatenate([rng.normal(*part) for part in parts]), labels


def our_fits(samples: list[tuple[Array, Array]]) -> list[Array]:
    model = wuglab.Mixture(tolerance=TOLERANCE, least_scale=1e-9)
    return [model.fit(x, labels, space=UNIT_SPACE).means for x, labels in samples]


def their_fits(samples: list[tuple[Array, Array]]) -> list[Array]:
    means = []
    for x, labels in samples:
        groups = [x[labels == label] for label in (0, 1)]
        fit = GaussianMixture(
            2,
            covariance_type="diag",
            tol=TOLERANCE,
            reg_covar=0,
            max_iter=1000,
            init_params="random",  # the cheapest; the three below replace it
            weights_init=[len(group) / 50 for group in groups],
            means_init=[[group.mean()] for group in groups],
            precisions_init=[[1 / group.var()] for group in groups],
        )
        means.append(fit.fit(x[np.isnan(labels), None]).means_)
    return means


def em() -> None:
    print(
        "| EM fits | wuglab, s | scikit-learn, s | ratio | largest gap in means "
        "|\n|---|--:|--:|--:|--:|"
    )
    rng = np.random.default_rng(0)
    for count, points in ((1000, 300), (50, 3000)):
        samples = [category_shift_items(rng, points) for _ in range(count)]
        (ours,) = best_times(partial(our_fits, samples))
        start = time.perf_counter()
        expected = their_fits(samples)
        theirs, gap = (
            time.perf_counter() - start,
            np.abs(np.subtract(our_fits(samples), expected)).max(),
        )
        print(
            f"| {count:,} on {points:,} points | {ours:.3g} | {theirs:.3g} | {theirs / ours:.0f} "
            f"| {gap:.0e} |"
        )


def run_each(model: wuglab.Model, people: list[tuple[Array, Array]]) -> None:
    for x, labels in people:
        model.run(x, labels)


def simulation() -> None:
    models = [wuglab.Prototype(), wuglab.Exemplar(), wuglab.Rational()]
    print("\n| study |", *(f"{model} |" for model in models), "\n|---|--:|--:|--:|")
    for name in wuglab.studies()["study"]:
        each, cells = 1000 // len(wuglab.load_study(name).plans), []
        table = wuglab.simulate(name, "static", each).dropna(subset="x")
        table["code"] = table["label"].cat.codes.replace(-1, np.nan)
        people = [
            (rows["x"].to_numpy(), rows["code"].to_numpy())
            for _, rows in table.groupby("participant")
        ]
        for model in models:
            jobs = partial(wuglab.simulate, name, model, each), partial(run_each, model, people)
            whole, runs = best_times(*jobs, rounds=3)
            cells.append(f"{whole:.2g} s, {whole / runs:.2f} |")
        print(f"| `{name}` |", *cells)


def replication() -> None:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        wuglab.replicate(out=folder)
        print(f"\nreplicate, all five studies: {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    with threadpool_limits(1):
        em()
        simulation()
        replication()
