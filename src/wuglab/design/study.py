"""A study: checked as a whole, from a file or from Python."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, StrictInt, ValidationError

from wuglab import limits
from wuglab.data.arrays import Floats
from wuglab.data.layout import ROLES, SORTED_ROLES
from wuglab.data.names import key
from wuglab.data.section import Section
from wuglab.data.sorted_boards import KnownBoard
from wuglab.data.space import Feature, Space, distinct_items
from wuglab.data.text import read_text
from wuglab.data.writing import save_text
from wuglab.design.analyses import checked_analyses
from wuglab.design.boards import BoardPlan, plan_board
from wuglab.design.cards import Deck, deck_of
from wuglab.design.format import (
    VERSION,
    Analysis,
    BoardKeys,
    Cards,
    Condition,
    Levels,
    Phase,
    Truth,
)
from wuglab.design.leeway import Vary, checked_marks
from wuglab.design.mistakes import MistakeError, at, first_mistake, in_file, place_of
from wuglab.design.naming import check_names
from wuglab.design.plans import Plan, plan_phase
from wuglab.design.procedure import Procedure, Recruitment
from wuglab.design.procedure_checks import check_recruitment, plan_procedure
from wuglab.design.toml_text import toml_text
from wuglab.design.truth import rule_of
from wuglab.design.values import Count, Name, Numbers, Pair
from wuglab.errors import InputError
from wuglab.stimuli.base import Stimulus
from wuglab.stimuli.kinds import AnyStimulus

_ROLES = tuple(role for role in ROLES if role != "problem")  # which a study never writes
_OTHER_COLUMNS = ("block", "rt_ms", "model", "run", "space", "file", "category")
_EXPORTED = ("input", "after_reload", "answered_at", "run_status", "partner", "board_finished")


class StudyFile(Section):
    """A wuglab study."""

    version: Literal[1, 2]
    """The format's version. In version 1, a SPEC has the defaults of wuglab's first release."""
    title: str = ""
    """For reports."""
    description: str = ""
    """A few sentences, for reports."""
    categories: list[Name] = []  # noqa: RUF012
    """Two or more. A free sort needs only those that its pinned cards show."""
    participants: Count = 20
    """The target in each condition."""
    seed: Annotated[StrictInt, Field(ge=0)] = 0
    """Sets whatever is drawn once for everyone."""
    features: dict[str, Pair | Levels]
    """Each as [low, high], or as {levels = [...]}."""
    stimulus: AnyStimulus | None = None
    """How features become a picture."""
    truth: Truth | None = None
    """The category of items that do not name their own."""
    phases: dict[str, Phase] = {}  # noqa: RUF012
    """In the order in which they run. A study has either phases, or cards and a board."""
    cards: dict[str, Cards] = {}  # noqa: RUF012
    """Sets of cards, by name."""
    board: BoardKeys | None = None
    """In place of phases, a board to sort."""
    conditions: dict[str, Condition] = {}  # noqa: RUF012
    """What differs between groups of participants. By default there is one, called all."""
    analyses: list[Analysis] | None = None
    """By default, those that suit the design."""
    vary: list[Vary] = []  # noqa: RUF012
    """What optimize may change."""
    plausible: dict[str, dict[str, Annotated[Numbers, Field(min_length=1, max_length=2)]]] = {}  # noqa: RUF012
    """By model, or for "all": a parameter's value, or its range as [low, high]."""
    procedure: Procedure | None = None
    """What people see round the task."""
    recruitment: Recruitment | None = None
    """Who comes, and where they go afterwards."""


class Study:
    """Takes the keys of a study file, with dictionaries for its tables.

    >>> study = Study(
    ...     categories=["small", "large"],
    ...     features={"x": [0, 10]},
    ...     truth={"boundary": 4},
    ...     phases={"train": {"feedback": True, "items": {"uniform": True, "count": 30}}},
    ... )
    >>> print(study)
    study (x: 0 to 10; categories: small, large)
      all, 20 participants: train 30
    """

    def __init__(
        self, *, name: str = "study", folder: str | PathLike[str] = ".", **keys: Any
    ) -> None:
        self.name, self.folder, self.text = name, Path(folder), None
        self.source: object = name
        self._take(_plain({"version": VERSION, **keys}))

    @classmethod
    def load(cls, path: str | PathLike[str], source: object = None) -> "Study":
        """`source` is what messages call the file, if not its path."""
        study, path = cls.__new__(cls), Path(path)
        study.name, study.folder, study.source = path.stem, path.parent, source or path
        study.text = read_text(path, "utf-8", limits.STUDY_BYTES)  # type: ignore[assignment]
        try:
            keys = tomllib.loads(study.text or "")
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"{path} is not valid TOML: {error}.") from None
        with study.locating():
            study._take(keys)
        return study

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Adds the file and line to a mistake."""
        try:
            yield
        except MistakeError as mistake:
            if self.text is None:
                raise
            raise in_file(mistake, self.source, self.text) from None

    def _take(self, keys: dict[str, Any]) -> None:
        if type(keys.get("version")) is int and keys["version"] > VERSION:
            raise MistakeError(("version",), f"this wuglab reads up to {VERSION}. Upgrade it.")
        if "version" not in keys:
            raise MistakeError((), f"add the line version = {VERSION} at the top.")
        try:
            self.file = StudyFile.model_validate(keys)
        except ValidationError as error:
            raise first_mistake(error, StudyFile, keys) from None
        self.space = _space(self.file)
        self.rule = None if self.file.truth is None else rule_of(self.file.truth, self.space)
        conditions = self.file.conditions or {"all": Condition()}
        check_names(conditions, ("conditions",))
        check_names(self.file.phases, ("phases",))
        self.targets = {n: c.participants or self.file.participants for n, c in conditions.items()}
        self.plans: dict[str, list[Plan]] = {name: [] for name in conditions}
        self.plans_with_practice = self.plans
        self.boards: dict[str, BoardPlan] = {}
        deck = self._take_boards(conditions) if self.file.cards else None
        if deck is None:
            self._take_phases(conditions)
        self.space = replace(self.space, items=self._listed_items())
        self.stimuli: dict[str, Stimulus] = {}
        for name, condition in conditions.items():
            if stimulus := condition.stimulus or self.file.stimulus:
                self.stimuli[name] = stimulus
        self._check_stimuli()
        self.analyses = checked_analyses(
            self.file.analyses, self.plans, self.boards, deck, self.space
        )
        self.marks = checked_marks(self.file.vary, self.plans, self.boards, self.space)
        base, count = self.file.procedure or Procedure(), len(self.space.categories)
        self.procedures = {
            name: plan_procedure(base, name, each.procedure or Procedure(), self.boards, count)
            for name, each in conditions.items()
        }
        self.recruitment = self.file.recruitment or Recruitment()
        check_recruitment(self.recruitment)

    def _listed_items(self) -> Floats | None:
        """Of a study's trials. A board holds its own."""
        sets = [s.possible for plans in self.plans.values() for p in plans for _, s in p.sets]
        listed = [items for items in sets if items is not None]
        return distinct_items(np.vstack(listed)) if 0 < len(listed) == len(sets) else None

    def _take_phases(self, conditions: dict[str, Condition]) -> None:
        boards = [("conditions", n, "board") for n, each in conditions.items() if each.board]
        for keys in [("board",)] if self.file.board else boards:
            raise MistakeError(keys, "a board needs cards. Add a table such as [cards.first].")
        if not self.file.phases:
            raise MistakeError((), "add a phase, such as [phases.train], or cards for a board.")
        self.plans_with_practice = every = {n: self._plans(n, c) for n, c in conditions.items()}
        self.plans = {name: [p for p in every[name] if not p.phase.practice] for name in every}
        used = {plan.name for plans in every.values() for plan in plans}
        for phase in self.file.phases.keys() - used:
            raise MistakeError(
                ("phases", phase), "no condition's sequence has it. Add it, or remove it."
            )

    def _take_boards(self, conditions: dict[str, Condition]) -> Deck:
        file = self.file
        for place, given in [((), file), *((("conditions", n), c) for n, c in conditions.items())]:
            for name in {"phases", "sequence"} & given.model_fields_set:
                raise MistakeError((*place, name), "a study has either phases or cards, not both.")
        deck = deck_of(file.cards, self.space, self.rule, self.folder, file.seed)
        for name, condition in conditions.items():
            changes = condition.board or BoardKeys()
            self.boards[name] = plan_board(
                file.board or BoardKeys(), name, changes, deck, file.seed
            )
        used = {name for plan in self.boards.values() for name in plan.cards.sets}
        for name in file.cards.keys() - used:
            raise MistakeError(
                ("cards", name), "no condition's board has it. Add it, or remove it."
            )
        return deck

    def _plans(self, name: str, condition: Condition) -> list[Plan]:
        phases, keys = self.file.phases, ("conditions", name)
        sequence = condition.sequence or list(phases)
        for phase in sequence:
            place_of(phase, phases, (*keys, "sequence"), "phase")
        if len(set(sequence)) < len(sequence):
            raise MistakeError((*keys, "sequence"), "a phase comes twice. Give each its own name.")
        for phase in condition.phases:
            place_of(phase, sequence, (*keys, "phases", phase), "phase")
        setting = self.space, self.rule, self.folder
        plans = [
            plan_phase(phase, phases[phase], name, condition.phases.get(phase, Phase()), *setting)
            for phase in sequence
        ]
        if sum(plan.length for plan in plans) > limits.TRIALS_PER_PARTICIPANT:
            problem = f"a participant would have over {limits.TRIALS_PER_PARTICIPANT:,} trials."
            raise MistakeError(max(plans, key=lambda plan: plan.length).keys("items"), problem)
        if not any(plan.sets and not plan.phase.practice for plan in plans):
            raise MistakeError(keys if condition.sequence else ("phases",), "no phase has items.")
        return plans

    def _check_stimuli(self) -> None:
        own = {name: each.stimulus for name, each in self.file.conditions.items() if each.stimulus}
        for name, given in {"": self.file.stimulus, **own}.items():
            with at(*(("conditions", name) if name else ()), "stimulus"):
                if given is not None:
                    given.check(self.space, self.folder)
        for name, stimulus in self.stimuli.items():
            for plan in self.plans_with_practice[name]:
                self._require_showable(stimulus, plan)
            if board := self.boards.get(name):
                with at(*(("conditions", name) if self.file.conditions else ("cards",))):
                    for side in range(len(board.views)):
                        stimulus.require_showable(board.seen(side), self.space, self.folder)

    def _require_showable(self, stimulus: Stimulus, plan: Plan) -> None:
        if plan.phase.task == "slider" and not stimulus.continuous:
            raise MistakeError(plan.keys("task"), "a slider needs a drawn stimulus, not images.")
        for number, (_, found) in enumerate(plan.sets):
            with at(*plan.keys("items"), number):
                if found.possible is not None:
                    stimulus.require_showable(found.possible, self.space, self.folder)
                elif not stimulus.continuous:
                    raise InputError("random items have no image files. Take them from a table.")

    @property
    def title(self) -> str:
        return self.file.title or self.name

    @property
    def known_boards(self) -> dict[str, KnownBoard]:
        return {
            name: KnownBoard(plan.board, list(plan.cards.names), plan.cards.items, plan.free)
            for name, plan in self.boards.items()
        }

    @property
    def keys(self) -> dict[str, Any]:
        """What was given, as plain values."""
        return _plain(self.file)

    @property
    def item_tables(self) -> list[str]:
        """The tables of items or cards that it names."""
        plans = (plan for own in self.plans_with_practice.values() for plan in own)
        specs = (spec for plan in plans for spec, _ in plan.sets)
        return sorted({part.table for part in (*self.file.cards.values(), *specs) if part.table})

    @property
    def files(self) -> list[str]:
        """The study file and the tables that it names, which no output may replace."""
        tables = [
            *(getattr(each, "table", "") for each in self.stimuli.values()),
            *self.item_tables,
        ]
        return [str(self.source), *(str(self.folder / table) for table in tables if table)]

    @staticmethod
    def json_schema() -> dict[str, Any]:
        """For editors that check and complete TOML files."""
        return StudyFile.model_json_schema()

    def replace(self, **keys: Any) -> "Study":
        """A copy with some top-level keys changed."""
        return Study(name=self.name, folder=self.folder, **{**self.keys, **keys})

    def save(self, path: str | PathLike[str], note: str = "") -> Path:
        """Write a study file. It never replaces one, and a loaded study keeps its comments."""
        self.check_saving(path := Path(path))
        heading = "".join(f"# {line}\n" for line in note.splitlines())
        save_text(heading + (self.text or toml_text(self.keys)), path)
        return path

    def check_saving(self, path: Path) -> None:
        if path.exists():
            raise InputError(f"{path} exists already. Choose another name, or delete it first.")
        if path.parent.resolve() != self.folder.resolve():
            try:
                Study(folder=path.parent, **self.keys)
            except InputError as error:
                raise InputError(
                    f"Put the study's tables and images there first: {error}"
                ) from None

    def __repr__(self) -> str:
        lines = [
            f"  {name}, {self.targets[name]} participants: "
            + (", ".join(f"{p.name} {p.length}" for p in plans) or str(self.boards[name]))
            for name, plans in self.plans.items()
        ]
        return "\n".join([f"{self.title} ({self.space})", *lines])


def _plain(value: Any) -> Any:
    """NumPy values, tuples and sections as what TOML would give. None leaves a key out."""
    if isinstance(value, BaseModel):
        return {"kind": value.kind} | _given(value) if hasattr(value, "kind") else _given(value)
    if isinstance(value, dict):
        return {str(name): _plain(entry) for name, entry in value.items() if entry is not None}
    if isinstance(value, list | tuple | range):
        return [_plain(entry) for entry in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _given(section: BaseModel) -> Any:
    return _plain({name: value for name, value in section if name in section.model_fields_set})


def _space(file: StudyFile) -> Space:
    check_names(file.categories, ("categories",))
    check_names(file.features, ("features",))
    features, taken = (
        [],
        (*_ROLES, *_OTHER_COLUMNS, *_EXPORTED, *((*SORTED_ROLES, "view") if file.cards else ())),
    )
    for name, given in file.features.items():
        keys = ("features", name)
        if key(name) in taken or re.match(r"p_|.*[,+=]", name):
            raise MistakeError(keys, "that name would clash in the data's table. Choose another.")
        if isinstance(given, Levels):
            check_names(given.levels, (*keys, "levels"))
            features.append(Feature.discrete(name, given.levels))
        elif given[0] < given[1]:
            features.append(Feature(name, given[0], given[1]))
        else:
            raise MistakeError(keys, "give it as [low, high], the lower one first.")
    if len(file.categories) < 2 and not file.cards:
        if "categories" not in file.model_fields_set:
            raise MistakeError((), "the key 'categories' is missing. Add it.")
        raise MistakeError(("categories",), "name two or more.")
    with at("features" if len(file.categories) <= limits.CATEGORIES else "categories"):
        return Space(tuple(features), tuple(file.categories), len(file.categories) < 2)
