"""Tunes the manifolds study's seven GPs to the seven rules, and reports on the result.

python benchmarks/manifold_kernels.py
"""

from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import multivariate_normal

from wuglab.catalog.built_in import built_in_study
from wuglab.catalog.manifolds import (
    HIGHLIGHTED,
    SIX,
    best_mixture,
    disagreements,
    evidence,
    rule_piles,
)
from wuglab.data.boards import UNDECIDED, Board
from wuglab.learners.batch.gp import GP

STUDY = built_in_study("manifolds")
BOARDS = [STUDY.boards[name].board for name in SIX]
LENGTHS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1, 2, 5, 10, 100)
STRENGTHS = (0.1, 1, 10, 100, 1000, 10_000, 100_000)
SINGLE = {"single-v": 0, "single-h": 1}


def sorts(models: list[GP]) -> dict[GP, np.ndarray]:
    return {model: np.array([model.sort(board).piles for board in BOARDS]) for model in models}


def one_boundary(piles: np.ndarray, feature: int) -> bool:
    """Whether one cut along the feature gives each board's unpinned cards these piles."""
    for board, own in zip(BOARDS, piles, strict=True):
        loose = board.labels < 0
        blue, red = (board.items[loose & (own == pile), feature] for pile in (0, 1))
        if not (blue.max() < red.min() or red.max() < blue.min()):
            return False
    return True


def from_default(model: GP) -> float:
    ratios = np.append(np.divide(model.length_scale, 0.15), model.strength / 100)
    return np.abs(np.log(ratios)).sum()


def best_matches(name: str, candidates: dict[GP, np.ndarray]) -> list[GP]:
    """All that differ from the rule on the fewest cards, the closest to the defaults first."""
    wanted = np.array([rule_piles(name, board) for board in BOARDS])
    # With four labels a single rule is undecided in the middle, where a GP could do anything.
    counts = {
        model: (piles != wanted).sum()
        for model, piles in candidates.items()
        if name not in SINGLE or ((piles != UNDECIDED).all() and one_boundary(piles, SINGLE[name]))
    }
    fewest = min(counts.values())
    return sorted((model for model in counts if counts[model] == fewest), key=from_default)


def tuned() -> dict[str, list[GP]]:
    rbf = sorts([GP(length_scale=pair) for pair in product(LENGTHS, repeat=2)])
    laplace = sorts([GP(kernel="laplace", length_scale=length) for length in LENGTHS])
    found = {"1NN-l2": best_matches("1NN-l2", rbf), "1NN-l1": best_matches("1NN-l1", laplace)}
    found |= {name: best_matches(name, rbf) for name in ("multi-v", "multi-h", *SINGLE)}
    base = found["1NN-l2"][0]
    graph = sorts([base.replace(kernel="graph", strength=strength) for strength in STRENGTHS])
    return {"graph": best_matches("graph", graph), **found}


def exact_evidence(model: GP, board: Board) -> float:
    """The chance that latent values plus unit noise have the labels' signs.

    The kernel is written out from equation 6.1, so this shares no code with the model.
    """
    gaps = (board.items[:, None] - board.items) / np.asarray(model.length_scale)
    distance = np.abs(gaps) if model.kernel == "laplace" else gaps**2 / 2
    gram = model.amplitude**2 * np.exp(-distance.sum(axis=2))
    if model.kernel == "graph":
        edges = board.graph.toarray()
        pull = model.strength * (np.diag(edges.sum(axis=1)) - edges)
        gram = gram - gram @ np.linalg.solve(np.eye(len(gram)) + pull @ gram, pull @ gram)
    pinned = np.flatnonzero(board.labels >= 0)
    signs = 2 * board.labels[pinned] - 1
    noisy = (gram[np.ix_(pinned, pinned)] + np.eye(len(pinned))) * np.outer(signs, signs)
    return multivariate_normal(cov=noisy, seed=0, abseps=1e-7).cdf(np.zeros(len(pinned)))


def main() -> None:
    ties = tuned()
    chosen = {name: models[0] for name, models in ties.items()}
    for name, model in chosen.items():
        print(f"{name:9}{model!r}, of {len(ties[name])} that match equally well")
    for column, counts in disagreements(STUDY, chosen).items():
        print(f"\nCards {column}\n{counts.unstack(sort=False)}")
    for condition in HIGHLIGHTED:
        board = STUDY.boards[condition].board
        table = pd.DataFrame({"EP": evidence(chosen, board)})
        table["exact"] = [exact_evidence(model, board) for model in chosen.values()]
        tied = [evidence(dict(enumerate(models)), board) for models in ties.values()]
        table["least of ties"], table["most of ties"] = [*map(min, tied)], [*map(max, tied)]
        mixture = best_mixture(chosen, board)
        table["weight"] = pd.Series(mixture.weights)
        print(f"\nEvidence in {condition}\n{table.round(6)}")
        print(f"The mixture's is {mixture.evidence:.6f}.")
        print(f"EP is within {(table['EP'] - table['exact']).abs().max():.1e} of exact.")


if __name__ == "__main__":
    main()
