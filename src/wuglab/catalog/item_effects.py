"""Test-item effects, of order and of distribution: Gibson 2015, sections 3.1 and 4."""

import numpy as np

from wuglab.analysis.findings import Chart, p_text
from wuglab.analysis.significance import log_odds_ratio
from wuglab.catalog.claims import (
    COUNTS,
    MODEL,
    Bench,
    Claim,
    Phenomenon,
    Replication,
    about_people,
    checked,
    number,
    values,
)
from wuglab.learners.model import Model
from wuglab.learners.spec import LEARNERS

# The thesis's Figure 4.3 does not print its values. The middle ones are Table 4.1's.
_SWEEPS = {
    "exemplar": ("bandwidth", (0.2, 0.6, 1.0)),
    "prototype": ("prior_count", (1, 12, 50)),
    "rational": ("concentration", (0.1, 0.3, 3)),
}
_PEOPLE_DISAGREE = (-1.2, 0.1)
_UNLIKE_PEOPLE = {"exemplar": ", but it fails to match people at any value tried"}
_NOTES = (
    "The thesis finds that all three learners show an effect, but that its exemplar model fails to "
    "match people, even qualitatively, at any value that it tried (section 4.2). So showing the "
    "effect is no evidence for that model.",
)
_DOWN_WEIGHTED = "exemplar(bandwidth=0.6, unlabeled_weight=0.2)"


def _order_effect(bench: Bench, model: Model) -> float:
    share = bench.share(model, "test")
    return share["R-to-L"] - share["L-to-R"]


def _shift(bench: Bench, model: Model) -> float:
    share = bench.share(model, "late")
    return share["L-shift"] - share["R-shift"]


ORDER = Phenomenon(
    "order effect", "4.1, 4.2", "P(B) on the test, R-to-L less L-to-R,", 0.02, _order_effect
)
SHIFT = Phenomenon(
    "distribution shift", "3.1, 4.2", "P(B) on the late grid, L-shift less R-shift,", 0.02, _shift
)


def _common(bench: Bench, effect: Phenomenon, phase: str) -> tuple[list[Claim], list[Chart]]:
    claims = []
    for name in LEARNERS:
        model = bench.model(name)
        detail = f"; boundaries {values(bench.boundaries(model, phase))}"
        claims.append(
            effect.shown_by(
                bench,
                model,
                f"The {name} model shows the {effect.name}",
                "yes" + _UNLIKE_PEOPLE.get(name, ""),
                detail,
            )
        )
    swept = {
        name: {f"{name}, {key} {value:g}": bench.model(name, **{key: value}) for value in sweep}
        for name, (key, sweep) in _SWEEPS.items()
    }
    least = min(effect.effect(bench, model) for model in swept["rational"].values())
    claims += [
        effect.needs_unlabeled(bench),
        checked(
            "The rational model shows it over a range of concentrations",
            "4.2",
            "yes",
            f"at least {number(least)} at 0.1, 0.3 and 3",
            MODEL,
            f"{effect.criterion} at each",
            least > effect.threshold,
        ),
    ]
    panels = [
        bench.panel(model, phase, title)
        for models in swept.values()
        for title, model in models.items()
    ]
    lighter = [
        bench.panel(
            bench.model(_DOWN_WEIGHTED, unlabeled_weight=weight),
            phase,
            f"exemplar, unlabeled_weight {weight}",
        )
        for weight in (1, 0.2, 0)
    ]
    return claims, [
        Chart(
            "figure-4.3",
            "Figure 4.3, this task's half. The middle column has Table 4.1's values; the others "
            "are our choice.",
            panels,
        ),
        Chart(
            "figure-4.4", "Figure 4.4, this task's panel, between full weight and none.", lighter
        ),
    ]


def _check_order(bench: Bench) -> tuple[list[Claim], list[Chart]]:
    claims, charts = _common(bench, ORDER, "test")
    odds = log_odds_ratio((4, 20), (15, 20))

    def width(spec: str) -> float:
        curves = bench.expected(bench.model(spec), "test").pivot_table(
            "p_B", "x", "condition", observed=True
        )
        return (
            (curves["L-to-R"] > 0.5) != (curves["R-to-L"] > 0.5)
        ).mean() * bench.study.space.span[0]

    people, full, lighter = np.ptp(_PEOPLE_DISAGREE), width("exemplar"), width(_DOWN_WEIGHTED)
    return [
        about_people(
            "People's majorities disagree between the two orders", "4.1", "on x from -1.2 to 0.1"
        ),
        checked(
            "4 of 20 against 15 of 20 gives the printed p for its log odds ratio",
            "4.1",
            "p < 0.0004",
            f"{odds.log_odds_ratio:.2f}, {p_text(odds.p_wald)}. The thesis may have used the "
            f"likelihood ratio, {p_text(odds.p_likelihood_ratio)}. "
            f"Fisher's {p_text(odds.p_fisher)}",
            COUNTS,
            "the log odds ratio's own test, Wald's, gives p < 0.0004",
            odds.p_wald < 0.0004,
        ),
        *claims,
        checked(
            "The exemplar model's two curves are too far apart",
            "4.2",
            f"wider than people's {people:.1f}",
            f"they disagree over {full:.2f}",
            MODEL,
            "the width is above people's",
            full > people,
        ),
        checked(
            "Down-weighting unlabeled exemplars helps, and not enough",
            "4.2",
            "yes, at w = 0.2",
            f"they disagree over {lighter:.2f}",
            MODEL,
            "the width lies between people's and that at full weight",
            people < lighter < full,
        ),
        about_people(
            "People's training likelihood peaks at these values",
            "Figures 4.2, 4.4",
            "h 0.6, n0 12, alpha 0.3, w 0.2",
            "compare",
        ),
        about_people(
            "The rational model predicts held-out people best",
            "Table 4.1",
            "log likelihood -2169; prototype -2460; exemplar -3727, or -2934 at w = 0.2",
            "compare",
        ),
    ], charts


def _check_shift(bench: Bench) -> tuple[list[Claim], list[Chart]]:
    claims, charts = _common(bench, SHIFT, "late")
    early = max(abs(bench.share(bench.model(name), "early").diff().iloc[1]) for name in LEARNERS)
    by_width = {
        width: _shift(bench, bench.model("exemplar", bandwidth=width)) for width in (0.6, 0.8, 1.0)
    }
    error_df = sum(bench.study.targets.values()) - len(bench.study.targets)
    return [
        about_people(
            "People's boundaries move towards the trough", "3.1", "F(1, 18) = 7.82, p < 0.02"
        ),
        about_people(
            "People's late majorities disagree, and their early ones do not",
            "3.1",
            "on x from -0.07 to 0.50",
        ),
        checked(
            "The interaction's degrees of freedom fit the 22 participants",
            "3.1",
            "F(1, 18)",
            f"F(1, {error_df}); two people may have been left out",
            COUNTS,
            "they are equal",
            error_df == 18,
        ),
        *claims,
        checked(
            "The conditions look alike on the early grid, in the three learners",
            "3.1",
            "so in people",
            f"P(B) differs by at most {number(early)}",
            MODEL,
            f"by less than {SHIFT.threshold:g}",
            early < SHIFT.threshold,
        ).by_construction("the conditions are the same until after that grid"),
        checked(
            "The exemplar model's shift reverses at wide bandwidths",
            "4.2",
            "its curves overlap, cross or flip",
            ", ".join(f"{number(effect)} at h {width:g}" for width, effect in by_width.items()),
            MODEL,
            f"{SHIFT.criterion} at 0.6, and below -{SHIFT.threshold:g} at 1",
            by_width[0.6] > SHIFT.threshold and by_width[1.0] < -SHIFT.threshold,
        ).tuned("the thesis prints no such bandwidth, and 1 was picked because it reverses"),
    ], charts


TEST_ITEM_ORDER = Replication(_check_order, (ORDER,), notes=_NOTES)
# The thesis's values are for a range of -2 to 2, and this study's grid reaches 2.5.
DISTRIBUTION_SHIFT = Replication(
    _check_shift,
    (SHIFT,),
    {
        "exemplar": {"bandwidth": 0.6},
        "prototype": {"prior_scale": 1},
        "rational": {"prior_scale": 1},
    },
    notes=_NOTES,
)
