"""Learning from an unlabeled item by taking one's own prediction as its label."""

from typing import Any

from wuglab.data.arrays import UNLABELED
from wuglab.learners.jit import inlined
from wuglab.learners.lanes import Number, Numbers, where
from wuglab.learners.online.side_by_side import SideBySideModel
from wuglab.learners.parameters import parameter

# Beliefs this close are a tie, so that neither rounding nor category names pick the winner.
TIE = 1e-12


class SelfTraining(SideBySideModel):
    unlabeled_weight: float = parameter(
        1.0,
        "w: what an unlabeled item counts for, against 1 for a labeled one",
        search=(0, 50),
        log=True,
        allowed=(0, 1e100),
    )
    self_label: str = parameter(
        "soft",
        "an unlabeled item is shared among the categories, or goes to the likeliest",
        choices=("soft", "hard"),
    )

    @property
    def smooth(self) -> bool:
        return self.self_label == "soft" or self.unlabeled == "ignore"

    @property
    def learns_from_unlabeled(self) -> bool:
        return self.unlabeled == "learn" and self.unlabeled_weight != 0

    def unused(self) -> dict[str, str]:
        if self.unlabeled == "ignore":
            return {"unlabeled_weight": "with unlabeled=ignore"}
        return {}


class Supervised(SelfTraining):
    """A model that was published as a supervised one, and teaches itself only when asked."""

    unlabeled: str = "ignore"

    def implied(self) -> dict[str, Any]:
        if self.given.keys() & {"unlabeled_weight", "self_label"}:
            return {"unlabeled": "learn"}
        return {}


@inlined
def share(category: int, label: int, belief: Numbers, weight: Number, hard: bool) -> Number:
    """How much of this trial's item a category receives, if an unlabeled one has this weight."""
    if label != UNLABELED:
        return 1.0 if category == label else 0.0
    if not hard:
        return weight * belief[category]
    best, winners = belief[0], 0.0
    for other in range(1, len(belief)):
        best = where(belief[other] > best, belief[other], best)
    for other in range(len(belief)):
        winners += belief[other] >= best - TIE
    return where(belief[category] >= best - TIE, weight / winners, 0.0)
