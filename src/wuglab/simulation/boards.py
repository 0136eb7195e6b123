"""Simulated sorters: a model goes through a study's boards, and gives the table people would."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import pandas as pd

from wuglab.data.arrays import Floats, Integers
from wuglab.data.boards import Board
from wuglab.data.features import feature_column
from wuglab.data.names import Names
from wuglab.data.seeds import checked_seed, derived_seed, participant_seeds
from wuglab.data.sorted_boards import PLACERS
from wuglab.data.sorts import numbered_by_first
from wuglab.design.boards import BoardPlan
from wuglab.design.pairs import PARTNERS
from wuglab.design.study import Study
from wuglab.errors import InputError
from wuglab.learners.base import RESPONSE_PARAMETERS
from wuglab.learners.batch.base_learners import NEAREST
from wuglab.learners.batch.cotraining import CoTraining, play_pair
from wuglab.learners.batch.in_turn import InTurn
from wuglab.learners.batch.nearest import Nearest
from wuglab.learners.batch.sorter import Sorter
from wuglab.learners.model import Model
from wuglab.learners.online.free_sorting import FreeSorting
from wuglab.simulation.participants import participant_names
from wuglab.simulation.responding import responses_at

RUNS_TO_AVERAGE = 50


def sorts_freely(model: Model | Sorter) -> TypeGuard[FreeSorting]:
    return isinstance(model, FreeSorting) and model.labels == "open"


def without_bins(model: Model | Sorter) -> FreeSorting:
    """The model at a board with free piles."""
    if isinstance(model, FreeSorting) and model.open_without_bins:
        model = model.with_checked({"labels": "open"})
    if not sorts_freely(model):
        raise InputError(
            f"{model.name} needs fixed bins. Free piles take rational(labels=open) or sustain."
        )
    return model


def sorter_for(model: Model | Sorter, plan: BoardPlan | None = None) -> Sorter:
    """The model at a board with fixed bins. Under co-training, each partner is such a model."""
    if plan is None or not plan.co_training:
        return InTurn.of(model) if isinstance(model, Model) else model
    return partner_model(model, plan.views, plan.keys.speed)


def partner_model(model: Model | Sorter, views: list[list[str]], speed: int) -> CoTraining:
    policy: dict[str, Any] = {"views": tuple(map(tuple, views)), "speed": speed}
    if isinstance(model, CoTraining):
        for name in (
            name for name in policy if model.given.get(name, policy[name]) != policy[name]
        ):
            raise InputError(f"cotraining: the study sets {name}. Leave it out.")
        return model.with_checked(policy)
    if isinstance(model, Model):
        model.require_no_repetition("a sort")
    shared = CoTraining.parameters.keys() & RESPONSE_PARAMETERS
    response = {name: value for name, value in model.given.items() if name in shared}
    own = {name: value for name, value in model.given.items() if name not in response}
    if isinstance(model, Nearest):
        # Its probabilities are all 0 or 1, so they cannot say what it is surest of.
        policy |= {"base": Nearest(**own), "confidence": "nearness"} if own else {"base": NEAREST}
    else:
        policy["base"] = type(model)(**own)
    return CoTraining(**policy).with_checked(response)


def mean_probabilities(sorter: Sorter, board: Board, seed: int) -> Floats:
    """(cards, categories), over many runs of a model that varies."""
    runs = range(RUNS_TO_AVERAGE if sorter.stochastic else 1)
    return np.mean([sorter.sort(board, derived_seed(seed, run)).probabilities for run in runs], 0)


class _Sorts(NamedTuple):
    """Arrays of (sorts, cards). One with a single row is the same for all."""

    piles: Any
    probabilities: Floats | None = None
    rounds: Any = np.nan
    placers: Any = -1


def simulate_boards(
    study: Study,
    model: Model | Sorter,
    participants: int | None,
    seed: int,
    probabilities: bool = False,
    only: Collection[str] = (),
    own: Mapping[str, Model | Sorter] | None = None,
) -> pd.DataFrame:
    """With `probabilities`, the table also has the `p_<category>` behind each fixed bin.

    `only` names some of the conditions. `own` gives each participant a model of their own, by name;
    partners share the first one's.
    """
    model.require_values()
    sizes = {name: len(plan.pins) for name, plan in study.boards.items()}
    parts = []
    for condition, people in participant_names(study, participants, sizes).items():
        if only and condition not in only:
            continue
        plan, own_seed = study.boards[condition], derived_seed(checked_seed(seed), "simulation")
        sorters, sort = people[:: 1 + plan.co_training], _free if plan.free else _fixed
        seeds = participant_seeds(own_seed, sorters)
        try:
            if own:
                each = [sort(own[name], plan, seeds[n, None]) for n, name in enumerate(sorters)]
                piles, _, rounds, placers = zip(*each, strict=True)
                sorts = _Sorts(np.vstack(piles), None, np.vstack(rounds), np.vstack(placers))
            else:
                sorts = sort(model, plan, seeds)
        except InputError as error:
            raise InputError(f"In {condition}: {error}") from error
        parts.append(_table(condition, plan, people, sorts, probabilities))
    table = pd.concat(parts, ignore_index=True).assign(simulated=True, model=repr(model))
    texts = table.select_dtypes(exclude=["number", "bool"])
    return table.astype({n: pd.CategoricalDtype(c.dropna().unique()) for n, c in texts.items()})


def _free(model: Model | Sorter, plan: BoardPlan, seeds: Integers) -> _Sorts:
    piles = without_bins(model).partitions(plan.board, len(seeds), int(seeds[0]))
    return _Sorts(numbered_by_first(piles))


def _fixed(model: Model | Sorter, plan: BoardPlan, seeds: Integers) -> _Sorts:
    sorter, board = sorter_for(model, plan), plan.board
    sorter.check_board(board)
    runs = seeds.tolist() if sorter.stochastic else [0]
    rounds, placers = np.full((len(runs), len(plan.pins)), np.nan), np.full((1, 1), -1)
    if plan.co_training:
        assert isinstance(sorter, CoTraining)
        pairs, placers = (
            [play_pair(board, sorter, seed=run) for run in runs],
            np.full_like(rounds, -1, int),
        )
        beliefs: Any = np.eye(len(board.space.categories))[np.array([p.piles for p in pairs])]
        for row, pair in enumerate(pairs):
            for each in pair.placements:
                rounds[row, each.card] = each.round
                placers[row, each.card] = 2 if each.picked_by == PARTNERS else each.by[0]
    else:
        beliefs = sorter.beliefs_by_run(board, np.array(runs))
        for row, run in enumerate(runs):
            if (turns := sorter.turns(board, run)) is not None:
                rounds[row] = np.where(plan.pins >= 0, np.nan, turns)
    flat = beliefs.reshape(-1, beliefs.shape[2])
    chances = sorter.response_rule(board.space).apply(flat).reshape(beliefs.shape)
    luck = np.random.default_rng(derived_seed(seeds[0], "piles")).random(
        (len(seeds), len(plan.pins))
    )
    piles = np.where(plan.pins >= 0, plan.pins, responses_at(chances, luck))
    pinned = plan.pins[:, None] == np.arange(chances.shape[2])
    return _Sorts(piles, np.where(plan.pins[:, None] >= 0, pinned, chances), rounds, placers)


def _table(
    condition: str, plan: BoardPlan, people: list[str], sorts: _Sorts, probabilities: bool
) -> pd.DataFrame:
    cards, size, sides = plan.cards, len(plan.pins), 1 + plan.co_training
    categories = [*map(str, cards.space.categories)]

    def of_sorts(values: Any) -> Any:
        return np.broadcast_to(values, sorts.piles.shape).repeat(sides, axis=0).ravel()

    def named(codes: Any, names: Any) -> Any:
        return Names(codes, list(names)).column()

    person = np.arange(len(people)).repeat(size)
    pairs = [f"{condition}-pair-{n + 1}" for n in range(len(sorts.piles))]
    views = ["+".join(view) for view in plan.views]
    piles = [str(n + 1) for n in range(sorts.piles.max() + 1)] if plan.free else categories
    columns = {
        "participant": named(person, people),
        "condition": condition,
        "pair": None if plan.keys.policy == "alone" else named(person // sides, pairs),
        "view": None if plan.keys.views is None else named(person % sides, views),
        "item": named(of_sorts(np.arange(size)), cards.names),
        **{
            feature.name: feature_column(feature, of_sorts(values))
            for feature, values in zip(cards.space.features, cards.items.T, strict=True)
        },
        "label": named(of_sorts(plan.pins), categories),
        "pile": named(of_sorts(sorts.piles), piles),
        "truth": named(of_sorts(cards.truth), categories),
        "round": pd.array(of_sorts(sorts.rounds), "Int64"),
        "placed_by": named(of_sorts(sorts.placers), PLACERS),
    }
    if probabilities and sorts.probabilities is not None:
        for place, name in enumerate(categories):
            columns[f"p_{name}"] = of_sorts(sorts.probabilities[..., place])
    return pd.DataFrame(columns)
