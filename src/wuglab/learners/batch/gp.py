"""Gaussian-process classification: Gibson 2015, section 6.3."""

import math
import sys
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from wuglab import limits
from wuglab.data.arrays import Floats
from wuglab.data.boards import Board
from wuglab.data.space import Space
from wuglab.errors import InputError
from wuglab.learners.batch.covariance import Covariance, Stationary, warped
from wuglab.learners.batch.expectation_propagation import posterior
from wuglab.learners.batch.geometry import positions
from wuglab.learners.batch.graphs import GraphSorter
from wuglab.learners.inputs import one_board
from wuglab.learners.parameters import parameter

_SQUARES = 5  # the most square matrices that are held at once
_BLOCK = 1_000_000  # kernel entries computed at a time in prediction


class GP(GraphSorter):
    """Probit classification by Expectation Propagation.

    With more than two categories, each is set against the rest and the results are normalised.

    >>> model, x, labels = GP(length_scale=1), [0, 2, 0.5, 50], ["a", "b", None, None]
    >>> model.run(x, labels).round(3)
    array([[0.653, 0.347],
           [0.347, 0.653],
           [0.599, 0.401],
           [0.5  , 0.5  ]])
    >>> round(model.evidence(x, labels), 4)
    0.2392
    """

    name = "gp"

    kernel: str = parameter(
        "rbf", "graph warps the RBF kernel along a graph", choices=("rbf", "laplace", "graph")
    )
    length_scale: Any = parameter(
        0.15, "sigma: the kernel's width", search=(0.005, 4), log=True, unit="length"
    )
    amplitude: float = parameter(
        1.0,
        "prior standard deviation of the latent function, before any warping",
        search=(0.1, 30),
        log=True,
        allowed=(1e-3, 1e3),
    )
    strength: float = parameter(
        100.0,
        "c: how strongly the graph kernel ties neighbours together",
        search=(0.01, 1e4),
        log=True,
        fit=False,
        allowed=(0, 1e8),
    )

    def unused(self) -> dict[str, str]:
        if self.kernel == "graph":
            return super().unused()
        return dict.fromkeys(("strength", "radius", "neighbors"), "unless kernel=graph")

    def check_board(self, board: Board) -> None:
        super().check_board(board)
        labeled = int((board.labels >= 0).sum())
        if self.kernel == "graph" and not self.is_supervised(board):
            require_memory(len(board.items), "items with kernel=graph")
        require_memory(labeled, "labeled items")

    def covariance(self, board: Board) -> Covariance:
        points = positions(self.name, board, self.array("length_scale", board.space))
        base = Stationary(points, self.amplitude, self.kernel == "laplace")
        if self.kernel != "graph" or self.is_supervised(board):
            return base
        return warped(base, self.graph_of(board), self.strength, np.flatnonzero(board.labels >= 0))

    def beliefs(self, board: Board, seed: int) -> Floats:
        covariance, labeled = self.covariance(board), np.flatnonzero(board.labels >= 0)
        gram, problems = covariance.between(labeled, labeled), two_way_problems(board)
        beliefs = np.empty((len(board.items), len(board.space.categories)))
        items, size = np.arange(len(beliefs)), max(1, _BLOCK // len(labeled))
        # Categories share the kernel's blocks while their posteriors fit in one block's memory.
        # With more labels than that, the kernel is the smaller part of the work.
        together = max(1, size // len(labeled))
        for first in range(0, len(problems), together):
            fits = [posterior(gram, signs) for signs in problems[first : first + together]]
            for rows in np.split(items, items[size::size]):
                block = covariance.between(rows, labeled), covariance.variances(rows)
                for category, fitted in enumerate(fits, first):
                    sides = fitted.sides(*block)
                    if len(problems) == 1:
                        beliefs[rows] = sides
                    else:
                        beliefs[rows, category] = sides[:, 1].clip(sys.float_info.min)
        return beliefs / beliefs.sum(axis=1, keepdims=True)

    def board_log_evidence(self, board: Board) -> float:
        self.check_board(board)
        labeled = np.flatnonzero(board.labels >= 0)
        gram = self.covariance(board).between(labeled, labeled)
        return sum(posterior(gram, signs).log_evidence for signs in two_way_problems(board))

    def log_evidence(
        self,
        x: Any,
        labels: Any,
        *,
        space: Space | None = None,
        categories: Sequence[Hashable] | None = None,
        graph: Any = None,
    ) -> float:
        """ln P(labels | items). With more than two categories, summed over one-against-the-rest."""
        return self.board_log_evidence(one_board(x, labels, space, categories, graph))

    def evidence(
        self,
        x: Any,
        labels: Any,
        *,
        space: Space | None = None,
        categories: Sequence[Hashable] | None = None,
        graph: Any = None,
    ) -> float:
        """P(labels | items), the marginal likelihood. The response rule plays no part in it."""
        log = self.log_evidence(x, labels, space=space, categories=categories, graph=graph)
        if log < math.log(sys.float_info.min):
            raise InputError(f"The evidence, exp({log:.1f}), is too small. Use log_evidence.")
        return math.exp(log)


def two_way_problems(board: Board) -> list[Floats]:
    """The labeled items' signs: once for two categories, or else for each against the rest."""
    labels, count = board.labels[board.labels >= 0], len(board.space.categories)
    return [np.where(labels == one, 1.0, -1.0) for one in ([1] if count == 2 else range(count))]


def require_memory(side: int, what: str, extra_squares: int = 0) -> None:
    needed = 8 * (_SQUARES + extra_squares) * side**2
    if needed > limits.GP_BYTES:
        raise InputError(
            f"An exact Gaussian process on {side:,} {what} needs {needed / 1e9:,.2f} GB; the limit "
            f"is {limits.GP_BYTES / 1e9:g} GB. Use fewer, or harmonic, which takes large boards."
        )
