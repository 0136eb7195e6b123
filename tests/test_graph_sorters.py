from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph

from wuglab import InputError, Space, limits
from wuglab.data.neighbours import neighbor_graph, radius_graph
from wuglab.learners.batch import multigrid
from wuglab.learners.batch.axis import AxisRule
from wuglab.learners.batch.gp import GP
from wuglab.learners.batch.harmonic import Harmonic
from wuglab.learners.batch.nearest import Nearest
from wuglab.learners.inputs import one_board

seeds = st.integers(0, 10_000)
SQUARE = Space.of({"x1": (0, 1), "x2": (0, 1)}, [0, 1, 2])
MODELS = [
    GP(),
    GP(kernel="laplace"),
    GP(kernel="graph"),
    Harmonic(),
    Harmonic(neighbors=1),
    Nearest(),
    Nearest(metric="manhattan"),
    Nearest(propagate=True),
    AxisRule(),
    AxisRule(feature=2, boundaries="multiple"),
]


def scattered(seed, items=40, labeled=6, categories=3, features=2):
    x = np.random.default_rng(seed).random((items, features))
    return x, np.where(np.arange(items) < labeled, np.arange(items) % categories, np.nan)


def sort(model, x, labels, graph=None):
    return model.sort(one_board(x, labels, None, None, graph))


@pytest.mark.parametrize("model", MODELS, ids=repr)
@settings(max_examples=12)
@given(seeds, st.sampled_from([2, 3]), st.sampled_from([4, 1e6]))
def test_units_names_and_row_order_do_not_matter(model, seed, categories, levels):
    categories = 2 if model == AxisRule() else categories
    x, labels = scattered(seed, categories=categories)
    x = (x * levels).round() / levels  # few levels give ties and identical items
    order = np.random.default_rng(seed).permutation(len(x))
    one = sort(model, x, labels)
    other = sort(model, (x * [733.1, -0.013] + [19.7, 3])[order], -labels[order])
    assert one.probabilities.sum(axis=1) == pytest.approx(1)
    assert other.probabilities[:, ::-1] == pytest.approx(one.probabilities[order], abs=1e-7)
    assert (np.where(other.piles < 0, -1, categories - 1 - other.piles) == one.piles[order]).all()


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_tiny_and_symmetric_boards(model):
    assert sort(model, [[0.1, 0.1], [0.4, 0.4], [0.7, 0.7]], ["a", None, "b"]).piles[1] == -1
    assert sort(model, np.ones((3, 2)), ["a", None, "b"]).piles.tolist() == [0, -1, 1]
    assert model.run([[1, 1]], ["b"], categories="ab").argmax() == 1


@given(seeds, st.integers(1, 8))
def test_graphs_match_their_definitions(seed, neighbors):
    x, _ = scattered(seed)
    theirs = kneighbors_graph(x, neighbors).toarray()
    assert (neighbor_graph(x, neighbors).toarray() == np.maximum(theirs, theirs.T)).all()
    grid = (x * 5).round()
    distances, others = cdist(grid, grid), ~np.eye(len(x), dtype=bool)
    near = distances <= np.sort(distances)[:, [neighbors]]
    assert (neighbor_graph(grid, neighbors).toarray() == (near | near.T) & others).all()
    assert (radius_graph(grid).toarray() == (distances <= 1) & others).all()


@given(seeds)
def test_harmonic_is_where_a_random_walk_ends(seed):
    x, labels = scattered(seed)
    weights = np.where(cdist(x, x) < 0.17, 1 + cdist(x, x), 0)
    walk = weights / weights.sum(axis=1, keepdims=True)
    walk[:6] = np.eye(40)[:6]
    ends = np.linalg.matrix_power(walk, 2**20)[:, :6] @ np.eye(3)[np.arange(6) % 3]
    ends[ends.sum(axis=1) == 0] = 1 / 3
    assert Harmonic().run(x, labels, graph=weights) == pytest.approx(ends, abs=1e-8)


@pytest.mark.parametrize(("features", "weighted"), [(1, False), (2, False), (2, True), (6, False)])
def test_multigrid_matches_a_direct_solution(monkeypatch, features, weighted):
    monkeypatch.setattr(multigrid, "DIRECT", 20)
    x, labels = scattered(0, 1500, 9, features=features)
    graph = neighbor_graph(x, 20 if features == 1 else 8)
    if weighted:
        graph.data = 10 ** np.random.default_rng(0).uniform(-5, 0, graph.nnz)
        graph = graph.minimum(graph.T)
    laplacian = sparse.csgraph.laplacian(graph).tocsc()
    exact = spsolve(laplacian[9:, 9:], graph[9:, :9] @ np.eye(3)[np.arange(9) % 3])
    assert Harmonic().run(x, labels, graph=graph)[9:] == pytest.approx(exact, abs=1e-9)


def test_a_long_chain_is_a_straight_line_with_a_tie_in_the_middle():
    result = sort(Harmonic(radius=1), np.arange(20_001), ["a", *[None] * 19_999, "b"])
    assert np.abs(result.probabilities[:, 1] - np.linspace(0, 1, 20_001)).max() < 1e-9
    assert result.piles[9_999:10_002].tolist() == [0, -1, 1]


def test_many_items_that_touch_only_labels():
    graph = sparse.lil_array((2002, 2002))
    graph[0, 2:], graph[1, 2:] = 1, 3
    beliefs = Harmonic().run(range(2002), ["a", "b", *[None] * 2000], graph=graph + graph.T)
    assert beliefs[2:, 1] == pytest.approx(0.75)


def test_which_graph_is_used():
    x, labels = [0, 1, 9, 10], ["a", None, None, "b"]
    # The stored zero between the first two items is not an edge.
    crossed = sparse.csr_array(([1.0, 1, 0, 0], ([0, 2, 0, 1], [2, 0, 1, 0])), shape=(4, 4))
    assert sort(Harmonic(), x, labels, crossed).piles.tolist() == [0, -1, 0, 1]
    for model in (Harmonic(radius=1), Harmonic(neighbors=1)):
        assert sort(model, x, labels, crossed).piles.tolist() == [0, 0, 1, 1]
    assert (Harmonic(radius=0.5).run(x, labels)[1:3] == 0.5).all()


@pytest.mark.parametrize("graph", [np.zeros((40, 40)), np.eye(40)])
def test_harmonic_is_supervised_on_a_graph_with_no_edges(graph):
    x, labels = scattered(0)
    theirs = KNeighborsClassifier(1).fit(x[:6], labels[:6]).predict_proba(x)
    assert (Harmonic().run(x, labels, space=SQUARE, graph=graph) == theirs).all()


def test_edges_lost_to_rounding_are_refused():
    graph = np.zeros((4, 4))
    graph[0, 2], graph[1, 3], graph[2, 3] = 1e-30, 3e-30, 1
    with pytest.raises(InputError, match="accurately"):
        Harmonic().run(range(4), ["a", "b", None, None], graph=graph + graph.T)


@given(seeds, st.sampled_from(["euclidean", "manhattan"]))
def test_nearest_matches_scikit_learn_and_the_textbook_loop(seed, metric):
    x, labels = scattered(seed)
    theirs = KNeighborsClassifier(1, metric=metric).fit(x[:6], labels[:6]).predict_proba(x)
    assert (Nearest(metric=metric).run(x, labels, space=SQUARE) == theirs).all()
    ours = Nearest(metric=metric, propagate=True).run(x, labels, space=SQUARE)
    distances = cdist(x, x, metric.replace("manhattan", "cityblock"))
    while (waiting := np.isnan(labels)).any():
        open_pairs = np.where(np.outer(waiting, ~waiting), distances, np.inf)
        item, source = np.unravel_index(open_pairs.argmin(), open_pairs.shape)
        labels[item] = labels[source]
    assert (ours == np.eye(3)[labels.astype(int)]).all()


def test_a_users_own_switch_reads_words():
    class Switched(Harmonic):
        sticky: bool = True

    assert Switched(sticky="false").sticky is False
    with pytest.raises(InputError, match="sticky must be true or false"):
        Switched(sticky="no")


def test_propagate_reads_words():
    assert Nearest(propagate="false").propagate is False
    assert Nearest(propagate="true") == Nearest(propagate=True)
    with pytest.raises(InputError, match="true or false"):
        Nearest(propagate="maybe")


@given(seeds)
def test_single_boundary_has_fewest_errors_then_the_widest_gap(seed):
    x, labels = scattered(seed, labeled=7, categories=2)
    known = np.sort(x[:7, 1])
    rules = []
    for low, high in pairwise(known):
        for above in (False, True):
            says = (x[:, 1] > (low + high) / 2) == above
            rules.append(((says[:7] != labels[:7]).sum(), low - high, says.tolist()))
    assert AxisRule(feature="x2").run(x, labels)[:, 1].tolist() == min(rules)[2]


def test_multiple_boundaries_ignore_the_other_feature():
    x = [[0, 0], [4, 9], [10, 0], [1.9, 9], [2.1, 0], [7, 0], [7.1, 9]]
    piles = sort(AxisRule(boundaries="multiple"), x, ["a", "b", "a", *[None] * 4]).piles
    assert piles.tolist() == [0, 1, 0, 0, 1, -1, 0]


def test_refusals(monkeypatch):
    x, labels = scattered(0)
    for feature in (0, 3, "size", True, 1.5):
        with pytest.raises(InputError, match="no feature"):
            AxisRule(feature=feature).run(x, labels)
    with pytest.raises(InputError, match="two categories"):
        AxisRule().run(x, labels)
    monkeypatch.setattr(limits, "GRAPH_EDGES", 100)
    monkeypatch.setattr(limits, "PROPAGATED_ITEMS", 10)
    for model in (Harmonic(radius=1), Harmonic(neighbors=9), Nearest(propagate=True)):
        with pytest.raises(InputError, match="limit"):
            model.run(x, labels)
    with pytest.raises(InputError, match="limit"):
        Harmonic(neighbors=1).run(np.zeros_like(x), labels)
