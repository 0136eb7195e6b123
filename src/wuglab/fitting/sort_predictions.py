"""What fitted models expect of each board, beside what was done with it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from wuglab.analysis.design_findings import MOST_PANELS
from wuglab.analysis.findings import SHARES, Chart, Panel, Series
from wuglab.analysis.partitions import cooccurrence
from wuglab.analysis.votes import vote_shares
from wuglab.data.arrays import Floats
from wuglab.data.sorted_boards import SortData, SortedBoard
from wuglab.fitting.comparison import Ranking
from wuglab.fitting.fits import ModelFit
from wuglab.fitting.sort_responses import BinSorters, FreeSorters, Sorts
from wuglab.simulation.boards import mean_probabilities, sorter_for

_FREE_RUNS = 2000


def sort_predictions(ranking: Ranking) -> pd.DataFrame:
    """A row for each card and bin, or in a free sort for each two cards."""
    parts = [
        _rows(each, _expected(ranking, fit, sorts)).assign(model=fit.candidate.label)
        for fit in ranking.fits
        for each, sorts in _boards(ranking)
    ]
    table = pd.concat(parts, ignore_index=True)
    return table[["model", *table.columns[:-1]]].assign(simulated=ranking.data.simulated)


def _boards(ranking: Ranking) -> Iterator[tuple[SortedBoard, Sorts]]:
    assert isinstance(ranking.data, SortData)
    assert isinstance(ranking.people, BinSorters)
    return zip(ranking.data.boards, ranking.people.boards, strict=True)


def _expected(ranking: Ranking, fit: ModelFit, sorts: Sorts) -> Floats:
    """Averaged over the fits to this board's sorters."""
    board, seed, total = sorts.board, ranking.settings.seed, np.zeros(1)
    for group, own in zip(ranking.groups, fit.fits, strict=True):
        model: Any = own.model
        if share := np.isin(sorts.owners, group.members).mean():
            total = total + share * (
                cooccurrence(model.partitions(board, int(_FREE_RUNS * share) + 20, seed))
                if isinstance(ranking.people, FreeSorters)
                else mean_probabilities(sorter_for(model, sorts.plan), board, seed)
            )
    return total


def _rows(each: SortedBoard, expected: Floats) -> pd.DataFrame:
    items = np.array(each.items)
    if each.free:
        first, second = np.triu_indices(len(items), 1)
        observed, other = cooccurrence(each.piles), {"with_item": items[second]}
    else:
        first, second = np.nonzero(np.broadcast_to(each.board.labels[:, None] < 0, expected.shape))
        observed, other = vote_shares(each), {"pile": np.array(each.board.space.categories)[second]}
    shares = {"observed": observed[first, second], "predicted": expected[first, second]}
    return pd.DataFrame({"condition": each.condition, "item": items[first], **other, **shares})


def prediction_charts(predictions: pd.DataFrame) -> list[Chart]:
    """One for each model."""
    charts = []
    for number, (model, rows) in enumerate(predictions.groupby("model", sort=False), 1):
        panels = [
            Panel(
                ", ".join(filter(None, [str(model), str(condition)])),
                [
                    Series("", (0, 1), (0, 1)),
                    Series("share", own["predicted"], own["observed"], "dots"),
                ],
                "predicted",
                "observed",
                SHARES,
                x_range=SHARES,
                square=True,
            )
            for condition, own in rows.groupby("condition", sort=False)
        ]
        charts.append(Chart(f"responses-{number}", "", panels[:MOST_PANELS], 4))
    return charts
