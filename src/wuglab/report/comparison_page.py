"""The report of a model comparison."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from wuglab.analysis.findings import Chart
from wuglab.analysis.response_curves import MOST_CURVES, Curves
from wuglab.data.counts import Counts
from wuglab.fitting import verdict
from wuglab.fitting.comparison import Ranking
from wuglab.fitting.predictive import REPLICATES
from wuglab.fitting.responses import FINAL_DRAWS
from wuglab.fitting.surface import FEWEST_FOR_ROBUST
from wuglab.report import comparison_figures as draw
from wuglab.report.chart_figures import chart_figure
from wuglab.report.drawing import GREY, PALETTE, Line, Picture
from wuglab.report.pages import render, render_for_notebook, versions

_DASHES = ((0, (4, 2)), (0, (1, 1.5)), (0, (5, 1.5, 1, 1.5)))


def comparison_figures(
    ranking: Ranking, curves: Mapping[str, Curves], checks: pd.DataFrame, charts: Sequence[Chart]
) -> dict[str, Picture]:
    """By file name."""
    lines = _lines(ranking)
    figures = {
        "ranking": draw.ranking_figure(
            ranking.table, lines, ranking.people.unit, ranking.theory_free_loss
        )
    }
    figures |= {chart.name: chart_figure(chart) for chart in charts}
    figures |= {name: draw.curves_figure(each, lines) for name, each in curves.items()}
    if ranking.selection:
        figures["selection-1"] = draw.selection_figure(ranking.selection.posteriors, lines)
    for number, (label, line) in enumerate(lines.items(), 1):
        profiles = ranking.profiles[ranking.profiles["model"] == label]
        estimates = ranking.parameters[ranking.parameters["model"] == label]
        if len(profiles):
            figures[f"profile-{number}"] = draw.profile_figure(profiles, estimates, line)
        if ranking.settings.hierarchical and len(estimates):
            population = ranking.population[ranking.population["model"] == label]
            figures[f"people-{number}"] = draw.people_figure(estimates, population, line)
        if len(checks):
            own = checks[checks["model"] == label]
            figures[f"check-{number}"] = draw.check_figure(own, list(curves.values()), line)
    return figures


def comparison_page(
    ranking: Ranking, figures: dict[str, Picture], checks: pd.DataFrame, options: dict[str, Any]
) -> str:
    judged = (
        ranking.has_heldout and len(ranking.people) >= FEWEST_FOR_ROBUST and not ranking.obstacles
    )
    twins = ranking.twins() if judged else []
    return render(
        "comparison.html",
        **_summary(ranking),
        settings=ranking.settings,
        data=ranking.data,
        unit=ranking.people.unit,
        figures=figures,
        counted=isinstance(ranking.data, Counts),
        over_people=ranking.over_people,
        twins=[
            (
                learner.candidate.label,
                ranking.advantage(learner, twin),
                ranking.advantage(twin, learner).above_zero,
            )
            for learner, twin in twins
        ],
        models=[
            {
                "label": fit.candidate.label,
                "fixed": fit.candidate.fixed(),
                "estimates": _estimates(ranking, fit.candidate.label),
                "population": _population(ranking, fit.candidate.label),
                "spreads": _spreads(ranking, fit.candidate.label),
                "outside": checks.loc[checks["model"] == fit.candidate.label, "outside"].tolist(),
            }
            for fit in ranking.fits
        ],
        selection=None if ranking.obstacles else ranking.selection,
        theory_free=ranking.theory_free_loss,
        profiled=len(ranking.profiles) > 0,
        unprofiled=any(len(own.ends) for fit in ranking.fits for own in fit.fits),
        several_groups=len(ranking.groups) > 1,
        folds=max(len(each.folds) for each in ranking.pools),
        robust=any(len(group.members) >= FEWEST_FOR_ROBUST for group in ranking.groups),
        limits={
            "robust": FEWEST_FOR_ROBUST,
            "draws": FINAL_DRAWS,
            "curves": MOST_CURVES,
            "conditions": draw.MOST_CONDITIONS,
            "profiles": draw.MOST_PROFILES,
            "replicates": REPLICATES,
            "checks": draw.MOST_CHECKS,
            "lines": draw.MOST_PROFILE_LINES,
        },
        options=options,
        versions=versions(),
    )


def comparison_summary(ranking: Ranking) -> str:
    """For a notebook."""
    return render_for_notebook("comparison_summary.html", **_summary(ranking))


def _summary(ranking: Ranking) -> dict[str, Any]:
    return {
        "answer": verdict.answer(ranking),
        "unlabeled_answer": verdict.unlabeled_answer(ranking),
        "selection_answer": verdict.selection_answer(ranking),
        "hierarchical": ranking.settings.hierarchical,
        "cautions": verdict.cautions(ranking),
        "rows": ranking.table.to_dict("records"),
        "has_heldout": ranking.has_heldout,
        "intervals": ranking.table["behind_best_low"].notna().all(),
        "judged": not ranking.obstacles,
        "stochastic": any(len(fit.scores.rows) > 1 for fit in ranking.fits),
    }


def _estimates(ranking: Ranking, label: str) -> Any:
    rows = ranking.parameters[ranking.parameters["model"] == label]
    if ranking.settings.by != "participant" or len(ranking.groups) == 1:
        return rows.to_dict("records")
    by_name = rows.groupby("parameter", sort=False)
    quartiles = {"low": 0.25, "estimate": 0.5, "high": 0.75}
    summary = pd.DataFrame({name: by_name["estimate"].quantile(q) for name, q in quartiles.items()})
    return summary.assign(bound_count=by_name["at_bound"].sum()).reset_index().to_dict("records")


def _population(ranking: Ranking, label: str) -> list[Any]:
    """For each parameter and condition, its rows by statistic."""
    rows = ranking.population[ranking.population["model"] == label]
    rows = rows[rows["statistic"] != "spread"]
    return [
        (*names, own.set_index("statistic").to_dict("index"))
        for names, own in rows.groupby(["parameter", "condition"], sort=False)
    ]


def _spreads(ranking: Ranking, label: str) -> Any:
    rows = ranking.population[ranking.population["model"] == label]
    return rows[rows["statistic"] == "spread"].to_dict("records")


def _lines(ranking: Ranking) -> dict[str, Line]:
    """A learner and its twin share a colour, and the twin is dashed."""
    names = sorted({fit.candidate.asked.name for fit in ranking.fits} - {"static"})
    lines: dict[str, Line] = {}
    for fit in ranking.fits:
        model = fit.candidate.asked
        first = GREY if model.name == "static" else PALETTE[names.index(model.name) % len(PALETTE)]
        styles = ("-",) if fit.candidate.learns_from_unlabeled else _DASHES
        options = [Line(color, style) for color in (first, *PALETTE[::-1]) for style in styles]
        unused = (line for line in options if line not in lines.values())
        lines[fit.candidate.label] = next(unused, options[0])
    return lines
