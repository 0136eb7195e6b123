"""What the models of Gibson's chapter 5 share: they fit stored items afresh, block by block."""

from wuglab.data.arrays import UNLABELED, Integers
from wuglab.learners.jit import inlined
from wuglab.learners.online.compiled import CompiledModel
from wuglab.learners.parameters import parameter

# Counters: unlabeled items stored, trials since the last refit, and whether there has been one.
STORED, WAITED, REFITTED = range(3)


class Refitting(CompiledModel):
    block: int = parameter(
        50, "trials between refits to the unlabeled items", allowed=(1, 1e9), integer=True
    )


@inlined
def block_ends(counters: Integers, label: int, block: int) -> bool:
    """The first block starts with the first unlabeled item. Call it after storing the item."""
    counters[STORED] += label == UNLABELED
    counters[WAITED] += counters[STORED] > 0
    if counters[WAITED] < block:
        return False
    counters[WAITED] = 0
    return True
