"""Finding items that have been met before, so that work on them is done once."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from wuglab.data.arrays import Flags, Floats, Integers
from wuglab.data.sequences import Sequences
from wuglab.learners.jit import inlined, kernel
from wuglab.learners.vector_math import to_bits

_MIXER = 0x5851F42D4C957F2D
_LEAST_KEPT, _MOST_KEPT = 1000, 1_000_000  # numbers in a table of items


class Numbering(NamedTuple):
    """Items are numbered as they are first met. Empty where nothing is gained by it."""

    numbers: Integers = np.empty(0, np.int64)  # (trials)
    is_new: Flags = np.empty(0, np.bool_)  # (trials)
    distinct: int = 0  # numbers in use at one time


class Repeats(NamedTuple):
    overall: Numbering
    by_sequence: Numbering  # which starts again with each sequence
    most_taught: int  # distinct items that one sequence teaches
    comparisons: int  # of each trial's item with each distinct one taught before it
    pairs: int  # of distinct items in the same sequence


# A search asks about the same trials many times, and comparing them is quicker than numbering.
_RECENT: deque[tuple[int, list[Any], Repeats]] = deque(maxlen=4)


@inlined
def key_of(item: Floats) -> int:
    """Equal items have equal keys."""
    key = 0
    for feature in range(len(item)):
        key = (key ^ to_bits(item[feature] + 0.0)) * _MIXER  # the sum makes -0 into 0
        key ^= key >> 32
    return key


@inlined
def place_of(item: Floats, items: Floats, keys: Integers, count: int) -> int:
    """Its column among the first `count` of `items`, or else `count`, where it is then put."""
    key, latest = key_of(item), 0
    for place in range(count):
        found = place + 1 if keys[place] == key else 0
        latest = found if found > latest else latest
    same = latest > 0
    for feature in range(len(item) if same else 0):
        same &= items[feature, latest - 1] == item[feature]
    if same:
        return latest - 1
    keys[count] = key
    for feature in range(len(item)):
        items[feature, count] = item[feature]
    return count


def repeats(sequences: Sequences, least_label: int) -> Repeats:
    """A trial teaches if its label's code is `least_label` or more."""
    arrays = sequences[1:]
    if not _LEAST_KEPT <= sequences.items.size <= _MOST_KEPT:
        return _find(*arrays, least_label)
    for least, copies, found in [*_RECENT]:
        if least == least_label and all(map(_identical, copies, arrays)):
            return found
    found = _find(*arrays, least_label)
    _RECENT.appendleft((least_label, [array.copy() for array in arrays], found))
    return found


def _identical(first: Any, second: Any) -> bool:
    return np.array_equal(first.view(np.int64), second.view(np.int64))


def _find(items: Floats, labels: Integers, starts: Integers, least_label: int) -> Repeats:
    trials = len(items)
    work, is_new = np.empty((4, trials), np.int64), np.empty((2, trials), np.bool_)
    table = np.zeros(2 << trials.bit_length(), np.int32)
    overall, own, *rest = _number(items, labels, starts, least_label, table, work, is_new)
    return Repeats(
        Numbering(work[0], is_new[0], overall), Numbering(work[1], is_new[1], own), *rest
    )


@kernel
def _number(
    items: Floats,
    labels: Integers,
    starts: Integers,
    least_label: int,
    table: Any,
    work: Integers,
    is_new: Flags,
) -> tuple[int, int, int, int, int]:
    """`table` is a hash table of each item's first trial, counted from 1."""
    numbers, own_numbers, last_met, last_taught = work[0], work[1], work[2], work[3]
    overall = most = most_taught = comparisons = pairs = 0
    for sequence in range(len(starts) - 1):
        own = taught = 0
        for trial in range(starts[sequence], starts[sequence + 1]):
            slot = key_of(items[trial]) * _MIXER >> 32
            while True:
                slot &= len(table) - 1
                first, same = table[slot] - 1, True
                for feature in range(items.shape[1] if first >= 0 else 0):
                    same &= to_bits(items[first, feature]) == to_bits(items[trial, feature])
                if same:
                    break
                slot += 1
            number = numbers[trial] = overall if first < 0 else numbers[first]
            is_new[0, trial] = first < 0
            if first < 0:
                table[slot], last_met[number], last_taught[number] = trial + 1, -1, -1
                overall += 1
            is_new[1, trial] = fresh = last_met[number] < starts[sequence]
            own_numbers[trial] = own if fresh else own_numbers[last_met[number]]
            own, last_met[number] = own + fresh, trial
            comparisons += taught
            if labels[trial] >= least_label:
                taught += last_taught[number] != sequence
                last_taught[number] = sequence
        most = own if own > most else most
        most_taught = taught if taught > most_taught else most_taught
        pairs += own * (own + 1) // 2
    return overall, most, most_taught, comparisons, pairs
