"""Several runs of a stochastic model."""

from wuglab.data.arrays import Floats, Integers
from wuglab.data.seeds import LARGEST_SEED
from wuglab.data.sequences import Sequences
from wuglab.learners.model import Model

_RUNS_PER_DRAW = 2**20
_RUN_STRIDE = 0x5851F42D4C957F2D


def beliefs_by_run(
    model: Model, sequences: Sequences, seeds: Integers, draw: int, runs: int
) -> list[Floats]:
    """The beliefs of each run in one draw. Different draws share no seeds."""
    numbers = range(draw * _RUNS_PER_DRAW, draw * _RUNS_PER_DRAW + runs)
    return [model.beliefs(sequences, seeds ^ (run * _RUN_STRIDE & LARGEST_SEED)) for run in numbers]
