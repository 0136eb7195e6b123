"""A validated trial table, and the arrays that models and fits work on."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wuglab.data.arrays import FROZEN, UNLABELED, Flags, Floats, Integers
from wuglab.data.layout import ROLES
from wuglab.data.names import Names, key
from wuglab.data.sequences import Sequences
from wuglab.data.space import Space
from wuglab.data.trial_records import TrialRecords
from wuglab.errors import InputError, listed, suggestion

UNANSWERED = "no response"


class Reading(NamedTuple):
    """What was read, and what became of it."""

    rows_by_source: dict[str, int]
    dropped: dict[str, int]
    notes: list[str]
    columns: Mapping[str, list[str]] = {}  # where each role was found
    declared: Collection[str] = ()  # the features whose range is not taken from the data


@dataclass(frozen=True)
class Trials:
    """Rows are sorted by participant, problem and trial."""

    table: pd.DataFrame = field(repr=False)
    records: TrialRecords = field(repr=False)
    participants: list[str] = field(repr=False)
    conditions: list[str] = field(repr=False)  # each participant's
    unscored: pd.Series = field(repr=False)  # each row's reason, if it is not scored
    origins: pd.DataFrame = field(repr=False)  # each row's source, row, and place in the input
    sliders: pd.DataFrame = field(repr=False)  # participant, condition, phase, truth, value
    reading: Reading

    @property
    def sequences(self) -> Sequences:
        """One a participant. Learners take `records.parts`, which start afresh at each problem."""
        return self.records.sequences

    @property
    def responses(self) -> Integers:
        return self.records.responses

    @property
    def space(self) -> Space:
        return self.sequences.space

    @property
    def sources(self) -> list[str]:
        return list(self.reading.rows_by_source)

    @property
    def simulated(self) -> bool:
        return "simulated" in self.table and bool(self.table["simulated"].any())

    @property
    def never_saw_a_label(self) -> Flags:
        """For each participant."""
        return self.sequences.never_labeled

    @property
    def truth(self) -> Integers:
        """That column, as places among the categories, or -1 where there is none."""
        if "truth" not in self.table:
            return np.full(len(self.table), UNLABELED)
        categories = [*map(str, self.space.categories)]
        return Names.of(self.table["truth"], categories).among(categories).codes

    @property
    def right_answers(self) -> Integers:
        """The truth, or else the label that was shown."""
        truth = self.truth
        return np.where(truth >= 0, truth, np.maximum(self.sequences.labels, UNLABELED))

    def only(self, people: Integers) -> "Trials":
        rows = self.sequences.rows_of(people)
        return replace(
            self,
            table=self.table.iloc[rows].reset_index(drop=True),
            records=self.records.of(people),
            participants=[self.participants[person] for person in people],
            conditions=[self.conditions[person] for person in people],
            unscored=self.unscored.iloc[rows],
            origins=self.origins.iloc[rows],
        )

    def of_responders(self) -> "Trials":
        """Without participants who have nothing to score."""
        responded = np.maximum.reduceat(self.responses, self.sequences.starts[:-1]) >= 0
        if not responded.any():
            reasons = listed(f"{n:,}: {reason}" for reason, n in self._unscored_counts().items())
            raise InputError(
                f"No trial in {listed(self.reading.rows_by_source)} can be scored ({reasons}). "
                "Name the column of responses with --columns response=COLUMN."
            )
        if responded.all():
            return self
        kept = self.only(np.flatnonzero(responded))
        silent = listed(np.array(self.participants)[~responded], 5)
        gone = {f"participants with nothing to score ({silent})": len(self.table) - len(kept.table)}
        return replace(kept, reading=self.reading._replace(dropped=self.reading.dropped | gone))

    def without_other_columns(self) -> "Trials":
        standard = [name for name in self.table if name in (*ROLES, *self.space.names)]
        return replace(self, table=self.table[standard])

    def presented(
        self, phases: Collection[str] = (), conditions: Collection[str] = ()
    ) -> pd.DataFrame:
        """Trials that asked for a response, perhaps of some phases and conditions, by their rows.

        `response` and `truth` are places among the categories, or -1 where there is none.
        """
        rows = pd.DataFrame(
            {
                "participant": self.table["participant"].astype(object),
                **{role: _named(self.table, role) for role in ("condition", "phase")},
                **dict(zip(self.space.names, self.sequences.items.T, strict=True)),
                "response": self.responses,
                "truth": self.right_answers,
            }
        )
        asked = (self.responses >= 0) | (self.unscored == UNANSWERED).to_numpy()
        return within(rows[asked], phase=phases, condition=conditions)

    def place(self, row: int) -> str:
        return f"{self.origins['source'].iloc[row]}, row {self.origins['row'].iloc[row]}"

    def with_probabilities(self, probabilities: Floats) -> pd.DataFrame:
        """The table in its input order, with a `p_<category>` column for each category."""
        columns: dict[str, Any] = {
            f"p_{category}": probabilities[:, place]
            for place, category in enumerate(self.space.categories)
        }
        in_input_order = np.argsort(self.origins["position"].to_numpy())
        return self.table.assign(**columns).iloc[in_input_order].reset_index(drop=True)

    def _unscored_counts(self) -> pd.Series:
        counts = self.unscored.value_counts(sort=False)
        return counts[counts > 0]

    def summary(self) -> list[str]:
        reading, scored = self.reading, int((self.responses >= 0).sum())
        labeled = int((self.sequences.labels >= 0).sum())
        frozen = int((self.sequences.labels == FROZEN).sum())
        read, files = sum(reading.rows_by_source.values()), len(reading.rows_by_source)
        everyone = len(self.participants)
        models = (
            self.table["participant"][self.table["simulated"]].nunique() if self.simulated else 0
        )
        mixed = f"{models:,} of them are simulated, and are pooled with the others."
        return [
            f"Read {read:,} rows{f' in {files:,} files' * (files > 1)} "
            f"and used {len(self.table):,} ({labeled:,} labeled, "
            f"{f'{frozen:,} frozen, ' * bool(frozen)}{scored:,} scored), "
            f"from {everyone:,} "
            f"{'simulated ' * (models == everyone)}participant{'s' * (everyone != 1)}.",
            *[mixed] * (0 < models < everyone),
            *(f"Dropped {count:,}: {reason}." for reason, count in reading.dropped.items()),
            *(
                f"Not scored {count:,}: {reason}."
                for reason, count in self._unscored_counts().items()
            ),
            f"Space: {self.space}.",
            *reading.notes,
        ]


def answered(rows: pd.DataFrame) -> pd.DataFrame:
    if not (rows["response"] >= 0).any():
        raise InputError("None of these trials has a response.")
    return rows[rows["response"] >= 0]


def _named(table: pd.DataFrame, role: str) -> Any:
    return table[role].astype(object).fillna("all") if role in table else "all"


def within(rows: pd.DataFrame, **wanted: Collection[str]) -> pd.DataFrame:
    """The rows with any of the wanted names in each column. Each column becomes categorical, in
    the order wanted, or else in that of the rows."""
    for column, names in wanted.items():
        present = {key(name): name for name in rows[column].unique()}
        for name in (name for name in names if key(name) not in present):
            raise InputError(
                f"No response has the {column} '{name}'. {suggestion(name, present.values())}"
            )
        order = [present[key(name)] for name in names] or list(present.values())
        rows = rows[rows[column].isin(order)]
        rows = rows.assign(**{column: pd.Categorical(rows[column], order)})
    return rows
