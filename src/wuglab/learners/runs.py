"""Seeds that follow from the task, so that results do not depend on order or on workers."""

import hashlib
from collections.abc import Iterable

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.data.sequences import Sequences
from wuglab.learners.model import Model

_LARGEST = 2**63 - 1
_RUNS_PER_DRAW = 2**20
_RUN_STRIDE = 0x5851F42D4C957F2D


def derived_seed(*parts: object) -> int:
    digest = hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=8).digest()
    return int.from_bytes(digest) & _LARGEST


def participant_seeds(seed: int, participants: Iterable[str]) -> Integers:
    return np.array([derived_seed(seed, name.casefold()) for name in participants])


def beliefs_by_run(
    model: Model, sequences: Sequences, seeds: Integers, draw: int, runs: int
) -> list[Floats]:
    """The beliefs of each run in one draw. Different draws share no seeds."""
    numbers = range(draw * _RUNS_PER_DRAW, draw * _RUNS_PER_DRAW + runs)
    return [model.beliefs(sequences, seeds ^ (run * _RUN_STRIDE & _LARGEST)) for run in numbers]
