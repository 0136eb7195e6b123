"""Findings about sorts into fixed bins."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from wuglab.analysis import votes
from wuglab.analysis.board_charts import board_panel, card_places, share_panels
from wuglab.analysis.design_findings import MOST_PANELS
from wuglab.analysis.findings import SHARES, Chart, Finding, Panel, Series, Table
from wuglab.analysis.highlighting import leaps_of_faith, nearest_pins
from wuglab.analysis.intervals import FEWEST_FOR_SKEWED, mean_interval, share_interval
from wuglab.analysis.wording import clauses, commonest, in_condition
from wuglab.data.arrays import SAME_DISTANCE, Floats
from wuglab.data.moves import Moves
from wuglab.data.sorted_boards import PLACERS, SortedBoard
from wuglab.design.boards import BoardPlan
from wuglab.errors import InputError, listed
from wuglab.learners.batch.sorter import Sorter
from wuglab.learners.model import Model

Sorted = list[tuple[SortedBoard, BoardPlan]]


def shares_panel(title: str, plan: BoardPlan, shares: Floats) -> Panel:
    chance = 1 / shares.shape[1]
    strength = (shares.max(axis=1) - chance) / (1 - chance)
    return board_panel(title, plan, votes.winners(shares), strength)


def votes_finding(boards: Sorted) -> Finding:
    panels = [shares_panel(each.condition, plan, votes.vote_shares(each)) for each, plan in boards]
    caption = (
        "Each card has its majority's colour, and is paler where sorters differ. Grey is a tie, "
        "and large cards are pinned."
    )
    table = pd.concat([votes.vote_table(each) for each, _ in boards], ignore_index=True)
    tables, scores = [Table("votes", "", table, shown=False)], []
    for each, plan in boards:
        known = (plan.cards.truth >= 0) & (plan.pins < 0)
        if known.any():
            truth = np.eye(len(plan.cards.space.categories))[plan.cards.truth[known]]
            accuracy = votes.matches(each.piles[:, known], truth)
            scores.append(_by_sorter(each, accuracy=accuracy))
    majorities = (
        f"{votes.vote_shares(each)[plan.pins < 0].max(axis=1).mean():.0%}"
        + in_condition(each.condition)
        for each, plan in boards
        if (plan.pins < 0).any()
    )
    sentences = [f"On the average unpinned card, the majority is {clauses(majorities)}."]
    if scores:
        rows = pd.concat(scores, ignore_index=True)
        means = _means(rows, "accuracy")
        told = _by_condition(means, ".2f")
        sentences.append(f"On those that have a category, mean accuracy is {told}.")
        tables += [
            Table("accuracy", "", rows, shown=False),
            Table("mean-accuracy", "Accuracy on unpinned cards", means),
        ]
    return Finding("Votes", sentences, tables, [Chart("votes", caption, panels[:MOST_PANELS], 4)])


def attribution_finding(
    boards: Sorted, models: Mapping[str, Model | Sorter], threshold: float, seed: int
) -> Finding:
    majority, parts, twins = {}, [], []
    for each, plan in boards:
        predicted = votes.model_choices(each, models, plan, seed)
        majority[each.condition] = votes.majority_accuracy(each, predicted)
        parts.append(votes.attribution_table(each, predicted, threshold))
        if alike := [" = ".join(names) for names in votes.identical(predicted)]:
            twins.append(f"In {each.condition} these sort alike, so always tie: {listed(alike)}.")
    rows = pd.concat(parts, ignore_index=True)
    shares = rows.pivot_table("attributed", "condition", "model", sort=False)
    accuracy = pd.DataFrame(majority).T.rename_axis("condition").reset_index()
    sentence = (
        "A sorter goes to the model that matches most of their unpinned cards, if that is over "
        f"{threshold:g} of them. Models that tie share the sorter."
    )
    tables = [
        Table("majority-accuracy", "Each model's accuracy on the majority vote", accuracy),
        Table("attribution-shares", "Share of sorters by model", shares.reset_index()),
        Table("attribution", "", rows, shown=False),
    ]
    chart = Chart("attribution", "Share of sorters by model.", share_panels(shares)[:MOST_PANELS])
    result = f"The largest share of sorters goes to {commonest(shares)}."
    return Finding("Which model each sorter is like", [result, sentence, *twins], tables, [chart])


def highlighting_finding(boards: Sorted, moves: Mapping[str, Moves]) -> Finding:
    cards, slopes, leaps, panels = [], [], [], []
    for each, _ in boards:
        steps, nearest = nearest_pins(each.board)
        used = (nearest >= 0) & (each.board.labels < 0)
        consistent, steps = each.piles[:, used] == nearest[used], steps[used]
        own = {"item": np.array(each.items)[used], "path_length": steps.astype(int)}
        own["consistent"] = consistent.mean(axis=0)
        cards.append(pd.DataFrame({"condition": each.condition, **own}))
        means = cards[-1].groupby("path_length")["consistent"].mean()
        series = [Series("", steps, own["consistent"], "dots"), Series("mean", means.index, means)]
        panels.append(Panel(each.condition, series, "steps to a pinned card", "share", SHARES))
        if len(means) > 1:
            centred = steps - steps.mean()
            slopes.append(_by_sorter(each, slope=consistent @ centred / (centred @ centred)))
        leaps += _leaps(each, moves.get(each.condition))
    sentences = [
        "A leap of faith puts a card in a bin that holds none of its highlighted neighbours.",
        "They are counted over every move."
        if moves
        else "Without --moves they come from the order of final placements, with no re-sorting."
        if leaps
        else "Give --moves to count them.",
    ]
    consistency = pd.concat(cards, ignore_index=True)
    tables, results = [Table("path-consistency", "", consistency, shown=False)], []
    if len(consistency):
        shares = _by_condition(_means(consistency, "consistent"), ".0%")
        results.append(f"The share of cards that are put with their nearest pin is {shares}.")
    for name, value, caption, parts in (
        ("leaps", "leaps", "Leaps of faith", leaps),
        ("path-slopes", "slope", "Change in consistency with each step", slopes),
    ):
        if parts:
            rows = pd.concat(parts, ignore_index=True)
            tables += [
                Table(name, "", rows, shown=False),
                Table(f"mean-{name}", caption, _means(rows, value)),
            ]
            results.append(f"{caption}, on average: {_by_condition(tables[-1].rows, '.3g')}.")
    caption = (
        "The share of sorters who put a card with the pinned one that is fewest steps away. Cards "
        "with no path, or a tie, are left out."
    )
    chart = Chart("path-consistency", caption, panels[:MOST_PANELS])
    return Finding("Following the highlighting", results + sentences, tables, [chart])


def _leaps(each: SortedBoard, log: Moves | None) -> list[pd.DataFrame]:
    if log is not None:
        counts = [leaps_of_faith(each.board, log[sorter]) for sorter in each.sorters]
        sizes = [(log[sorter][:, 1] >= 0).sum() for sorter in each.sorters]
        return [_by_sorter(each, leaps=counts, classifications=sizes)]
    loose, counts = np.flatnonzero(each.board.labels < 0), []
    if np.isnan(each.rounds[:, loose]).any():
        return []
    for piles, rounds in zip(each.piles, each.rounds, strict=True):
        order = loose[rounds[loose].argsort()]
        made = np.column_stack([order, piles[order]])
        counts.append(leaps_of_faith(each.board, made, rounds[order]))
    return [_by_sorter(each, leaps=counts, classifications=len(loose))]


def first_picks_finding(boards: Sorted) -> Finding:
    parts, panels = [], []
    for each, plan in boards:
        pinned, (x, y) = plan.pins >= 0, card_places(plan)
        for side, view in enumerate(plan.views):
            by_them = np.isin(each.placers, [side, PLACERS.index("both")])
            counts = ((each.rounds == 1) & by_them).sum(axis=0)
            picked, seen = np.flatnonzero(counts), plan.seen(side) / plan.cards.space.span
            gaps = np.linalg.norm(seen[:, None] - seen[pinned], axis=2).min(axis=1, initial=np.inf)
            where = {"condition": each.condition, "view": "+".join(view)}
            own = {
                "item": plan.cards.names[picked],
                "picks": counts[picked],
                "distance": gaps[picked],
                "nearest": gaps[picked]
                <= np.sort(gaps[~pinned])[: plan.keys.speed][-1] + SAME_DISTANCE,
            }
            parts.append(pd.DataFrame(where | own))
            panel = board_panel(f"{each.condition}, seeing {' and '.join(view)}", plan)
            marks = Series("first pick", x[picked], y[picked], "cards")
            panels.append(replace(panel, series=[*panel.series, marks]))
    rows = pd.concat(parts, ignore_index=True)
    if rows.empty:
        raise InputError("The table needs the columns round and placed_by.")
    picks = rows.loc[rows.index.repeat(rows["picks"])].groupby(["condition", "view"], sort=False)
    summary = picks.agg(
        picks=("item", "size"), mean_distance=("distance", "mean"), nearest=("nearest", "mean")
    )
    sentence = (
        "Distance is to the closest pinned card in the partner's own view, in shares of the range. "
        "'Nearest' is the share of picks for which no other card was closer."
    )
    tables = [
        Table("first-picks", "", rows, shown=False),
        Table("first-pick-distances", "", summary.reset_index()),
    ]
    chart = Chart("first-picks", "The cards placed in the first round.", panels[:MOST_PANELS], 4)
    shares = (
        f"{row.nearest:.0%}{in_condition(row.condition)}, seeing {row.view}"
        for row in summary.reset_index().itertuples()
    )
    result = f"The share of first picks that were nearest to a pinned card is {clauses(shares)}."
    return Finding("First picks", [result, sentence], tables, [chart])


def _by_sorter(each: SortedBoard, **columns: object) -> pd.DataFrame:
    return pd.DataFrame({"condition": each.condition, "participant": each.sorters, **columns})


def _means(rows: pd.DataFrame, value: str) -> pd.DataFrame:
    """With 95% intervals."""
    cells = rows.groupby("condition", sort=False)[value]
    ends = share_interval(cells) if value == "accuracy" else mean_interval(cells, FEWEST_FOR_SKEWED)
    return pd.DataFrame({"sorters": cells.size(), "mean": cells.mean()}).join(ends).reset_index()


def _by_condition(means: pd.DataFrame, form: str) -> str:
    return clauses(f"{row.mean:{form}}{in_condition(row.condition)}" for row in means.itertuples())
