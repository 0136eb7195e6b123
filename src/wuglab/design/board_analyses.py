"""The analyses of a study with a board, checked against its cards."""

from collections.abc import Callable
from typing import Any

import numpy as np

from wuglab.data.arrays import Flags, Integers
from wuglab.data.names import key
from wuglab.design.boards import BoardPlan
from wuglab.design.cards import Deck
from wuglab.design.format import Analysis
from wuglab.design.mistakes import Keys, MistakeError, place_of
from wuglab.design.naming import check_names
from wuglab.design.values import Selection

OTHER = "other"

_FIXED_BINS = "fixed bins", lambda plan: not plan.free
_NEEDS: dict[str, tuple[str, Callable[[BoardPlan], Any]]] = {
    "votes": _FIXED_BINS,
    "attribution": _FIXED_BINS,
    "patterns": _FIXED_BINS,
    "highlighting": (
        "fixed bins, highlighting and pinned cards",
        lambda plan: not plan.free and plan.graph.nnz and (plan.pins >= 0).any(),
    ),
    "first-picks": ("co-training", lambda plan: plan.co_training),
    "consensus": ("a board", lambda _: True),
    "strategies": ("a board", lambda _: True),
}
_REQUIRED = {"patterns": ("clusters", "patterns"), "strategies": ("sorts",)}
_COLUMNS = (OTHER, "condition", "participant", "sorters", "simulated", "index", "clusters")


def default_analyses(boards: dict[str, BoardPlan]) -> list[Analysis]:
    kinds: list[Any] = ["votes", "highlighting", "first-picks"]
    found = [Analysis(kind=kind) for kind in kinds if any(map(_NEEDS[kind][1], boards.values()))]
    free = [name for name, plan in boards.items() if plan.free]
    return found + [Analysis(kind="consensus", conditions=free)] * bool(free)


def checked_for_boards(
    analysis: Analysis, boards: dict[str, BoardPlan], deck: Deck, keys: Keys
) -> dict[str, Any]:
    """The defaults to fill in."""
    kind, (needs, suits) = analysis.kind, _NEEDS[analysis.kind]
    conditions = list(dict.fromkeys(analysis.conditions or (n for n in boards if suits(boards[n]))))
    if not conditions or not all(suits(boards[name]) for name in conditions):
        where = (*keys, "conditions" if analysis.conditions else "kind")
        raise MistakeError(where, f"{kind} takes only conditions with {needs}.")
    for name in (name for name in _REQUIRED.get(kind, ()) if getattr(analysis, name) is None):
        raise MistakeError(keys, f"the key '{name}' is missing. Add it.")
    for field in ("models", "patterns", "sorts"):
        if isinstance(names := getattr(analysis, field), dict):
            check_names(names, (*keys, field))
            for name in (name for name in names if key(name) in _COLUMNS):
                raise MistakeError((*keys, field, name), "the results use that name. Change it.")
    piles = [pile for sort in (analysis.sorts or {}).values() for pile in sort]
    for selection in [*(analysis.clusters or {}).values(), *piles]:
        if not isinstance(selection, dict):
            deck.require(selection, (*keys, "clusters" if analysis.clusters else "sorts"))
    for name in conditions:
        if kind == "patterns":
            clusters_of(analysis, boards[name], keys, name)
            patterns_of(analysis, boards[name], keys)
        elif kind == "strategies":
            canonical_sorts(analysis, boards[name], keys, name)
    for test, groups in (analysis.tests or {}).items():
        named = [name for group in groups for name in group]
        for name in named:
            place_of(name, conditions, (*keys, "tests", test), "condition in this analysis called")
        if len(set(named)) < len(named) or not all(groups):
            raise MistakeError((*keys, "tests", test), "give each group conditions of its own.")
    tests = analysis.tests
    if tests is None and kind in _REQUIRED and len(conditions) > 1:
        tests = {"all conditions": [[name] for name in conditions]}
    return {"conditions": conditions, "tests": tests}


def clusters_of(analysis: Analysis, plan: BoardPlan, keys: Keys = (), condition: str = "") -> Flags:
    """(clusters, cards)."""
    found = []
    for name, selection in (analysis.clusters or {}).items():
        found.append(plan.cards.chosen(selection, (*keys, "clusters", name)))
        if not found[-1].any():
            raise MistakeError((*keys, "clusters", name), f"it has no card in {condition}.")
    return np.array(found)


def patterns_of(analysis: Analysis, plan: BoardPlan, keys: Keys = ()) -> Integers:
    """(patterns, clusters) of categories."""
    found, size = [], len(analysis.clusters or ())
    for name, given in (analysis.patterns or {}).items():
        where = (*keys, "patterns", name)
        codes = [place_of(each, plan.cards.space.categories, where, "category") for each in given]
        if len(codes) != size or codes in found:
            problem = f"give a category for each of the {size} clusters, unlike any other pattern."
            raise MistakeError(where, problem)
        found.append(codes)
    return np.array(found)


def canonical_sorts(
    analysis: Analysis, plan: BoardPlan, keys: Keys = (), condition: str = ""
) -> Integers:
    """(strategies, cards) of piles."""

    def piles_of(name: str, piles: list[Selection]) -> Integers:
        where = (*keys, "sorts", name)
        held = np.array([plan.cards.chosen(pile, where) for pile in piles], bool)
        counts = held.reshape(-1, len(plan.pins)).sum(axis=0)
        for card, count in zip(plan.cards.names[counts != 1], counts[counts != 1], strict=True):
            raise MistakeError(where, f"in {condition}, {card} is in {count} piles. It needs one.")
        return held.argmax(axis=0)

    return np.array([piles_of(*each) for each in (analysis.sorts or {}).items()])
