"""Gibson 2015, chapter 5."""

import numpy as np
import pandas as pd
from scipy.stats import norm

from wuglab.analysis.agreement import agreement_table, choices
from wuglab.analysis.findings import Chart, Panel, Series
from wuglab.catalog.claims import (
    COUNTS,
    MODEL,
    SIMULATED,
    Bench,
    Claim,
    Replication,
    about_people,
    checked,
)
from wuglab.data.seeds import derived_seed
from wuglab.design.schedule import realise
from wuglab.learners.online.mixture import Mixture, MixtureFit
from wuglab.simulation.sliders import central_crossing
from wuglab.simulation.study_models import study_models

_GROUPS_PER_MODEL = 5
_FLIPPED = 0.1


def recovery(bench: Bench, groups: int) -> pd.Series:
    """How often each model has the highest mean agreement with its own simulated participants."""
    models, analysis, shares = study_models(bench.study)[0], bench.study.analyses[0], {}
    for place, (name, model) in enumerate(models.items()):
        means = []
        for group in range(groups):
            seed = derived_seed(bench.seed, name, group)
            trials = bench.participants(model.replace(lapse=2 * _FLIPPED), seed)
            rows = trials.presented(analysis.phases or ())
            table = agreement_table(trials, rows, models, analysis.last, seed)
            means.append(table.groupby("model", observed=True)["agreement"].mean())
        shares[name] = choices(np.array(means))[:, place].mean()
    return pd.Series(shares)


def _check(bench: Bench) -> tuple[list[Claim], list[Chart]]:
    study, models = bench.study, study_models(bench.study)[0]
    schedule = realise(study, "all", bench.seed)
    x, labels = (
        schedule.items[0, :, 0],
        [study.space.categories[k] if k >= 0 else None for k in schedule.label[0]],
    )
    fits = {
        n: m.fit(x, labels, space=study.space) for n, m in models.items() if isinstance(m, Mixture)
    }
    grid = np.linspace(0, 1, 1001)
    frozen = np.arange(len(x) + len(grid)) >= len(x)
    step = models["propL"].replace(block=labels.count(None))
    probed = step.run(
        np.append(x, grid), labels + [None] * len(grid), space=study.space, frozen=frozen
    )
    cut = central_crossing(grid, probed[None, frozen, 1] - 0.5)[0]
    several = sum(len(fit.boundaries) > 1 for fit in fits.values())
    recovered, people = recovery(bench, _GROUPS_PER_MODEL), study.targets["all"]
    error_df = (len(models) - 1) * (people - 1)
    claims = [
        about_people(
            "The unconstrained mixture agrees best with people", "5.3", "mean agreement 0.7"
        ),
        about_people("Models differ in their agreement with people", "5.3", "F(12, 624) = 26.68"),
        about_people(
            "It beats all but the fixed-ratio model", "5.3", "Holm p <= 0.05; ratio p = 0.11"
        ),
        about_people("It is the best model for most people", "Figure 5.3", "71%"),
        checked(
            f"The ANOVA's degrees of freedom fit the {people} participants",
            "5.3",
            "F(12, 624)",
            f"F({len(models) - 1}, {error_df}); 624 would need 53",
            COUNTS,
            "they are equal",
            error_df == 624,
        ),
        checked(
            "propL puts its boundary near 0.65",
            "Figure 5.2",
            "0.65",
            f"{cut:.3f}",
            MODEL,
            "within 0.02, on our own sample of items",
            abs(cut - 0.65) <= 0.02,
        ),
        checked(
            "The chosen items give each mixture a single boundary",
            "5.3",
            "settings with more were avoided",
            f"{several} of {len(fits)} cross twice in range",
            MODEL,
            "none crosses twice, on our own sample of items",
            several == 0,
        ),
        checked(
            "The design tells the 13 models apart",
            "5.3",
            "chosen to do so",
            f"{recovered.mean():.0%} recovered, and {recovered.min():.0%} for the worst model",
            SIMULATED,
            f"at least 90% over {_GROUPS_PER_MODEL} groups of {people} a model, with "
            f"{_FLIPPED:.0%} of responses flipped and ties split",
            recovered.mean() >= 0.9,
        ).new_test("the thesis reports no recovery of models"),
    ]
    sources = [
        Series(
            part.category or "",
            grid,
            part.weight * norm.pdf(grid, part.mean[0], (part.sd or [0])[0]),
        )
        for plan in study.plans["all"]
        for part in plan.sets[0][0].mixture or ()
    ]
    panels = [Panel("labeled and unlabeled (grey)", sources, "x", "density")]
    panels += [_fit_panel(name, fit) for name, fit in fits.items()]
    panels.append(
        Panel(
            "propL",
            [Series("", [cut], style="vertical"), Series("", grid, probed[frozen, 1])],
            "x",
            "P(B)",
        )
    )
    caption = (
        "Figure 5.2: each model after all the items, named by what it holds fixed. The dotted "
        "line is its most central boundary."
    )
    return claims, [Chart("figure-5.2", caption, panels, 4)]


def _fit_panel(name: str, fit: MixtureFit) -> Panel:
    grid = np.linspace(0, 1, 200)
    densities = fit.weights[:, None] * norm.pdf(grid, fit.means, np.sqrt(fit.variances))
    series = [Series(str(c), grid, y) for c, y in zip(fit.space.categories, densities, strict=True)]
    return Panel(name, [*series, Series("", fit.boundaries[:1], style="vertical")], "x")


CATEGORY_SHIFT = Replication(
    _check,
    notes=(
        "The thesis's task was timed (section 5.3). It gives no time limit, and this study sets "
        "none.",
    ),
)
