"""Seeds that follow from the task, so that results do not depend on order or on workers."""

import hashlib
from collections.abc import Iterable

import numpy as np

from wuglab.data.arrays import Integers
from wuglab.errors import InputError

LARGEST_SEED = 2**63 - 1


def checked_seed(seed: int) -> int:
    if not isinstance(seed, int | np.integer) or not 0 <= seed <= LARGEST_SEED:
        raise InputError(f"The seed must be a whole number from 0 to 2**63 - 1, not {seed!r}.")
    return int(seed)


def derived_seed(*parts: object) -> int:
    digest = hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=8).digest()
    return int.from_bytes(digest) & LARGEST_SEED


def participant_seeds(seed: int, participants: Iterable[str]) -> Integers:
    return np.array([derived_seed(seed, name.casefold()) for name in participants])
