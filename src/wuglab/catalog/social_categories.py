"""Gibson 2015, section 3.2. The thesis models none of this, so the model claims are new tests."""

import numpy as np

from wuglab.analysis.findings import Chart
from wuglab.catalog.claims import Bench, Claim, Phenomenon, Replication, about_people, values
from wuglab.learners.model import Model
from wuglab.learners.spec import LEARNERS

_MODES = {"A": 97.5, "B": 150}
_GROUPS = ["L-labeled", "R-labeled"]


def _towards_trough(bench: Bench, model: Model) -> float:
    trough = sum(_MODES.values()) / 2
    early, late = ((bench.boundaries(model, p)[_GROUPS] - trough).abs() for p in ("early", "late"))
    return (early - late).min(skipna=False)


def _lasting(bench: Bench, model: Model) -> float:
    """People's groups drew together, and yet stayed apart. A gap alone would pass for any learner
    that ignores the unlabeled items."""
    early, late = (bench.boundaries(model, p)[_GROUPS].diff().iloc[1] for p in ("early", "late"))
    return np.minimum(early - late, late)


def _typical_at_modes(bench: Bench, model: Model) -> float:
    """How much nearer each typical item is to its mode than the labeled item was, at the least."""
    shown, typical = (bench.expected(model, phase) for phase in ("train", "typical"))
    return np.min(
        [
            abs(
                shown.loc[(shown["condition"] == group) & (shown["truth"] == name), "x"].mean()
                - mode
            )
            - abs(
                typical.loc[
                    (typical["condition"] == group) & (typical["truth"] == name), "value"
                ].mean()
                - mode
            )
            for group in _GROUPS
            for name, mode in _MODES.items()
        ]
    )


_PHENOMENA = (
    Phenomenon(
        "boundary moves to the trough",
        "3.2",
        "the smaller of the two groups' moves, in pixels,",
        2,
        _towards_trough,
    ),
    Phenomenon(
        "labels have a lasting effect",
        "3.2",
        "the lesser of how far the groups' boundaries close, and the gap that stays, in pixels,",
        2,
        _lasting,
    ),
    Phenomenon(
        "typical items move to the modes",
        "3.2",
        "the smallest of the four moves, in pixels,",
        2,
        _typical_at_modes,
    ),
)


def _check(bench: Bench) -> tuple[list[Claim], list[Chart]]:
    claims = [
        about_people(claim, "3.2", published)
        for claim, published in (
            ("People's boundaries move to the trough, implicitly and on the slider", "significant"),
            (
                "Controls keep the midpoint, and the labeled items as typical",
                "no significant difference",
            ),
            ("People's typical items move to the modes", "close to 97.5 and 150"),
            ("Most people come to reverse one of the two labels", "a majority in each group"),
            ("People's memory of the labeled items moves to the modes", "close to the modes"),
            ("People's labels have a lasting effect", "L-labeled ends significantly to the left"),
        )
    ]
    for effect in _PHENOMENA:
        for name in LEARNERS:
            model = bench.model(name)
            late = f"; late boundaries {values(bench.boundaries(model, 'late')[_GROUPS])}"
            moves = effect is _PHENOMENA[0]
            claim = f"In the {name} model too, {'the ' if moves else ''}{effect.name}"
            detail = "" if effect.effect is _typical_at_modes else late
            found = effect.shown_by(bench, model, claim, "so in people; not modelled", detail)
            claims.append(found.new_test("the thesis does not model this study"))
    panels = [
        bench.panel(bench.model(name), phase, f"{name}: {phase}")
        for phase in ("early", "late")
        for name in LEARNERS
    ]
    caption = (
        "The three learners, with Table 4.1's values scaled to this range and not refitted. The "
        "thesis has no such figure."
    )
    return claims, [Chart("models", caption, panels)]


SOCIAL_CATEGORIES = Replication(_check, _PHENOMENA)
