"""Which items are neighbours: the board's own graph, or one built from distances."""

import math
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from wuglab import limits
from wuglab.data.arrays import Floats, Integers
from wuglab.data.boards import Board
from wuglab.errors import InputError
from wuglab.learners.batch.geometry import SAME_DISTANCE, positions
from wuglab.learners.batch.sorter import Sorter
from wuglab.learners.parameters import parameter


class GraphSorter(Sorter):
    """A sorter that can use a graph of the items."""

    radius: Any = parameter(
        None,
        "epsilon: join items that are at most this far apart",
        search=(0.01, 1),
        log=True,
        fit=False,
        unit="length",
    )
    neighbors: int | None = parameter(
        None,
        "join each item to this many nearest; by default the board's graph, or else ln(items)",
        allowed=(1, math.inf),
        integer=True,
    )

    @property
    def smooth(self) -> bool:
        return self.radius is None

    def unused(self) -> dict[str, str]:
        return {} if self.radius is None else {"neighbors": "when radius is given"}

    def graph_of(self, board: Board) -> Any:
        """Symmetric edge weights, as a sparse array with no loops and no stored zeros."""
        if self.radius is not None:
            return radius_graph(positions(self.name, board, self.array("radius", board.space)))
        if self.neighbors is None and board.graph is not None:
            given = sparse.csr_array(board.graph, dtype=np.float64)
            graph = given - sparse.diags_array(given.diagonal(), format="csr")
            graph.eliminate_zeros()
            return graph
        # Evenly scattered items need a multiple of ln(items) neighbours to stay connected.
        neighbors = self.neighbors or math.ceil(math.log(len(board.items)))
        return neighbor_graph(positions(self.name, board), neighbors)


def radius_graph(points: Floats) -> Any:
    """Joins points at most 1 apart."""
    tree, reach = KDTree(points), 1 + SAME_DISTANCE
    if len(points) ** 2 > 2 * limits.GRAPH_EDGES:
        _require_room((int(tree.count_neighbors(tree, reach)) - len(points)) // 2)
    pairs = tree.query_pairs(reach, output_type="ndarray")
    return _joined(pairs[:, 0], pairs[:, 1], len(points))


def neighbor_graph(points: Floats, neighbors: int) -> Any:
    """Joins each point to its nearest, and to all that tie with the last of them."""
    count = len(points)
    neighbors = min(neighbors, count - 1)
    _require_room(count * neighbors)
    tree = KDTree(points)
    # One more for the point itself, and another to see whether the last place is tied.
    distances, nearest = map(np.asarray, tree.query(points, neighbors + 2))
    reach = distances[:, neighbors] + SAME_DISTANCE
    is_tied = distances[:, -1] <= reach
    clear, tied = np.flatnonzero(~is_tied), np.flatnonzero(is_tied)
    starts, ends = [np.repeat(clear, neighbors + 1)], [nearest[clear, :-1].ravel()]
    if len(tied):
        sizes = np.asarray(tree.query_ball_point(points[tied], reach[tied], return_length=True))
        _require_room(len(clear) * neighbors + int(sizes.sum()) - len(tied))
        starts.append(np.repeat(tied, sizes))
        ends.extend(map(np.array, tree.query_ball_point(points[tied], reach[tied])))
    return _joined(np.concatenate(starts), np.concatenate(ends), count)


def _joined(starts: Integers, ends: Integers, count: int) -> Any:
    apart = starts != ends
    places = starts[apart].astype(np.int32), ends[apart].astype(np.int32)
    one_way = sparse.csr_array((np.ones(len(places[0])), places), shape=(count, count))
    return one_way.maximum(one_way.T)


def _require_room(edges: int) -> None:
    if edges > limits.GRAPH_EDGES:
        raise InputError(
            f"The graph would have up to {edges:,} edges; the limit is {limits.GRAPH_EDGES:,}. "
            "Use a smaller radius or fewer neighbors, and list identical items once."
        )
