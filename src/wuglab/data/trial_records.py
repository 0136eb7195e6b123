"""All that fitting knows of each trial: item, label, response, problem and the choices offered."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wuglab.data.arrays import NO_RESPONSE, Flags, Integers
from wuglab.data.seeds import LARGEST_SEED
from wuglab.data.sequences import Sequences

_PROBLEM_STRIDE = 0x9E3779B97F4A7C15


class Part(NamedTuple):
    """The problems that offer one set of categories, coded in a space that has only those."""

    sequences: Sequences  # one a problem
    responses: Integers
    previous: Integers
    categories: Integers  # their places in the whole space
    rows: Integers  # in the whole table
    owners: Integers  # each problem's participant
    numbers: Integers  # each problem's place among its owner's

    def seeds(self, by_participant: Integers) -> Integers:
        """A first problem keeps its owner's seed."""
        shifts = self.numbers.astype(np.uint64) * np.uint64(_PROBLEM_STRIDE)
        return by_participant[self.owners] ^ (shifts & np.uint64(LARGEST_SEED)).astype(np.int64)


@dataclass(frozen=True)
class TrialRecords:
    """A learner starts afresh at each problem, and a participant's problems are end to end."""

    sequences: Sequences  # one a participant
    responses: Integers  # NO_RESPONSE where a trial is not scored
    previous: Integers  # the last response in the same problem, scored or not
    problem_starts: Integers  # rows, with the end of the table last
    offered: Flags  # (problems, categories)

    @classmethod
    def simple(cls, sequences: Sequences, responses: Integers) -> "TrialRecords":
        """One problem each, with every category offered and every response scored."""
        starts, categories = sequences.starts, len(sequences.space.categories)
        offered = np.ones((len(starts) - 1, categories), dtype=bool)
        return cls(sequences, responses, previous_responses(responses, starts), starts, offered)

    def __len__(self) -> int:
        return len(self.sequences.starts) - 1

    @cached_property
    def first_problems(self) -> Integers:
        """Participant i has the problems from entry i up to entry i + 1."""
        return np.searchsorted(self.problem_starts, self.sequences.starts)

    @property
    def problems(self) -> Integers:
        """Each row's problem."""
        return np.repeat(np.arange(len(self.offered)), np.diff(self.problem_starts))

    @property
    def positions(self) -> Integers:
        """Each row's place in its problem, from 0."""
        return np.arange(len(self.responses)) - self.problem_starts[self.problems]

    @property
    def choices(self) -> Integers:
        """How many categories each row offers."""
        return np.repeat(self.offered.sum(axis=1), np.diff(self.problem_starts))

    def of(self, people: Integers) -> "TrialRecords":
        rows = self.sequences.rows_of(people)
        problems = self.sequences._replace(starts=self.first_problems).rows_of(people)
        return TrialRecords(
            self.sequences.of(people),
            self.responses[rows],
            self.previous[rows],
            np.append(0, np.diff(self.problem_starts)[problems].cumsum()),
            self.offered[problems],
        )

    @cached_property
    def parts(self) -> list[Part]:
        problems = self.sequences._replace(starts=self.problem_starts)
        owners = np.repeat(np.arange(len(self)), np.diff(self.first_problems))
        numbers = np.arange(len(owners)) - self.first_problems[owners]
        if self.offered.all():
            every, rows = np.arange(self.offered.shape[1]), np.arange(len(self.responses))
            return [Part(problems, self.responses, self.previous, every, rows, owners, numbers)]
        sets, kinds = np.unique(self.offered, axis=0, return_inverse=True)
        parts = []
        for kind, offered in enumerate(sets):
            own, categories = np.flatnonzero(kinds == kind), np.flatnonzero(offered)
            rows, (space, items, labels, starts) = problems.rows_of(own), problems.of(own)
            space = replace(space, categories=tuple(space.categories[k] for k in categories))
            labels, responses, previous = (
                np.where(codes >= 0, np.searchsorted(categories, codes), codes)
                for codes in (labels, self.responses[rows], self.previous[rows])
            )
            sequences = Sequences(space, items, labels, starts)
            parts.append(
                Part(sequences, responses, previous, categories, rows, owners[own], numbers[own])
            )
        return parts


def previous_responses(given: Integers, starts: Integers) -> Integers:
    """For each row, the latest response before it in its own sequence, if there is one."""
    rows = np.arange(len(given))
    latest = np.append(-1, np.maximum.accumulate(np.where(given >= 0, rows, -1)))[:-1]
    own = latest >= np.repeat(starts[:-1], np.diff(starts))
    return np.where(own, given[latest], NO_RESPONSE).astype(np.int64)
