"""The scored trials, laid out for the response rule's kernels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wuglab.data.arrays import Floats, Integers
from wuglab.data.sequences import Sequences
from wuglab.data.trial_records import Part
from wuglab.fitting.trial_responses import People

_BLOCK = 8  # each person's trials are padded to whole vectors
# The last two rows of a table of log beliefs: padding chooses a sure thing over absent ones.
_SURE, _ABSENT = -2, -1
_LOG_OF_ABSENT = -1e30
_LEAST_BELIEF = 1e-300


class Choices(NamedTuple):
    """A person's categories have slots 0, 1, ... A trial's rivals are the slots not chosen."""

    starts: Integers  # (people + 1)
    chosen: Floats  # (trials): the slot
    guess: Floats  # (trials): one over the number of categories offered
    repeats: Floats  # (rivals, trials): 1 if the rival was the last response, -1 if the choice was


class Lesson(NamedTuple):
    """The distinct sequences among the problems that offer one set of categories."""

    sequences: Sequences
    categories: Integers
    seeds: Integers


@dataclass(frozen=True)
class ScoredTrials:
    """People who met the same items and labels in the same order share one run of the learner."""

    choices: Choices
    slots: Integers  # (people, slots): the category in each
    lessons: list[Lesson]
    places: Integers  # (1 + rivals, trials): the choice's and the rivals' log beliefs
    real: Integers  # the trials that are not padding
    seeds: Integers
    shares_runs: bool

    @classmethod
    def of(cls, people: People) -> "ScoredTrials":
        records, lessons, filled = people.records, [], 0
        by_row = np.full((people.size, len(people.space.categories)), _ABSENT)
        for part in records.parts:
            kept, rows = _distinct(part)
            lesson = Lesson(
                part.sequences.of(kept), part.categories, part.seeds(people.seeds)[kept]
            )
            count = len(part.categories)
            own = filled + count * rows[:, None] + np.arange(count)
            by_row[np.ix_(part.rows, part.categories)] = own
            filled += count * len(lesson.sequences.labels)
            lessons.append(lesson)

        met = np.logical_or.reduceat(records.offered, records.first_problems[:-1])
        slots = np.argsort(~met, axis=1, kind="stable")[:, : met.sum(axis=1).max()]
        counts, scored = people.scored_counts, people.scored
        starts = np.append(0, (-(-counts // _BLOCK) * _BLOCK).cumsum())
        at = np.arange(len(scored)) + np.repeat(starts[:-1] - people.first_scored, counts)
        in_slots = np.repeat(slots, counts, axis=0)
        chosen = (in_slots == records.responses[scored, None]).argmax(axis=1)[:, None]
        rivals = np.arange(slots.shape[1] - 1)
        in_order = np.take_along_axis(in_slots, np.hstack([chosen, rivals + (rivals >= chosen)]), 1)
        just_said = (in_order == records.previous[scored, None]).astype(float)

        total = int(starts[-1])
        choices = Choices(starts, np.zeros(total), np.ones(total), np.zeros((len(rivals), total)))
        choices.chosen[at], choices.guess[at] = chosen[:, 0], 1 / records.choices[scored]
        choices.repeats[:, at] = (just_said[:, 1:] - just_said[:, :1]).T
        places = np.full((slots.shape[1], total), _ABSENT)
        places[0] = _SURE
        places[:, at] = by_row[scored[:, None], in_order].T
        shares_runs = sum(len(each.seeds) for each in lessons) < len(records.offered)
        return cls(choices, slots, lessons, places, at, people.seeds, shares_runs)

    def __len__(self) -> int:
        return len(self.slots)

    @property
    def distinct_trials(self) -> int:
        return sum(len(each.sequences.labels) for each in self.lessons)

    def log_odds(self, log_beliefs: Callable[[Lesson], Floats]) -> Floats:
        """(rivals, trials, values): the learner's log odds of each rival against the choice.

        `log_beliefs` gives (rows, categories, values).
        """
        parts = [own.reshape(-1, own.shape[-1]) for own in map(log_beliefs, self.lessons)]
        ends = np.repeat([[0.0], [_LOG_OF_ABSENT]], parts[0].shape[1], axis=1)
        logs = np.concatenate([*parts, ends]).take(self.places, axis=0)
        logs[1:] -= logs[0]
        return logs[1:]


def logs_of(beliefs: Floats) -> Floats:
    """In place."""
    return np.log(np.maximum(beliefs, _LEAST_BELIEF, out=beliefs), out=beliefs)


def _distinct(part: Part) -> tuple[Integers, Integers]:
    """The first of each kind of sequence, and each row's place among their rows."""
    sequences, firsts = part.sequences, dict[bytes, int]()
    like = [firsts.setdefault(key, place) for place, key in enumerate(_contents(sequences))]
    kept, kinds = np.unique(like, return_inverse=True)
    starts = np.append(0, np.diff(sequences.starts)[kept].cumsum())
    return kept, sequences._replace(starts=starts).rows_of(kinds)


def _contents(sequences: Sequences) -> Iterator[bytes]:
    starts = sequences.starts.tolist()
    for own in map(slice, starts, starts[1:]):
        yield sequences.items[own].tobytes() + sequences.labels[own].tobytes()
