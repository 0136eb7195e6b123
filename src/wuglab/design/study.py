"""A study: checked as a whole, from a file or from Python."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

import tomli_w
from pydantic import BaseModel, Field, StrictInt, ValidationError

from wuglab import limits
from wuglab.data.cells import read_text
from wuglab.data.layout import ROLES
from wuglab.data.names import AS_A_NAME, MISSING, key, spelling
from wuglab.data.section import Section
from wuglab.data.space import Feature, Space
from wuglab.data.writing import save_text
from wuglab.design.analyses import checked_analyses
from wuglab.design.format import (
    VERSION,
    Analysis,
    Condition,
    Count,
    Levels,
    Name,
    Pair,
    Phase,
    Truth,
)
from wuglab.design.mistakes import Keys, MistakeError, at, first_mistake, in_file, place_of
from wuglab.design.plans import Plan, plan_phase
from wuglab.design.truth import rule_of
from wuglab.errors import InputError
from wuglab.stimuli.kinds import AnyStimulus

_OTHER_COLUMNS = ("block", "rt_ms", "model", "run", "space", "file", "category")


class StudyFile(Section):
    """A wuglab study."""

    version: Literal[1]
    """The format's version."""
    title: str = ""
    description: str = ""
    categories: list[Name]
    participants: Count = 20
    """The target in each condition."""
    seed: Annotated[StrictInt, Field(ge=0)] = 0
    """Sets whatever is drawn once for everyone."""
    features: dict[str, Pair | Levels]
    """Each as [low, high], or as {levels = [...]}."""
    stimulus: AnyStimulus | None = None
    truth: Truth | None = None
    phases: Annotated[dict[str, Phase], Field(min_length=1)]
    """In the order in which they run."""
    conditions: dict[str, Condition] = {}  # noqa: RUF012
    analyses: list[Analysis] | None = None
    """By default, those that suit the phases."""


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
        _check_names(conditions, ("conditions",))
        _check_names(self.file.phases, ("phases",))
        self.targets = {n: c.participants or self.file.participants for n, c in conditions.items()}
        self.plans = {name: self._plans(name, each) for name, each in conditions.items()}
        used = {plan.name for plans in self.plans.values() for plan in plans}
        for phase in self.file.phases.keys() - used:
            raise MistakeError(
                ("phases", phase), "no condition's sequence has it. Add it, or remove it."
            )
        self._check_stimulus()
        self.analyses = checked_analyses(self.file.analyses, self.plans, self.space)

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
        if not any(plan.sets for plan in plans):
            raise MistakeError(keys if condition.sequence else ("phases",), "no phase has items.")
        return plans

    def _check_stimulus(self) -> None:
        stimulus = self.file.stimulus
        if stimulus is None:
            return
        with at("stimulus"):
            stimulus.check(self.space, self.folder)
        for plan in (plan for plans in self.plans.values() for plan in plans):
            if plan.phase.task == "slider" and not stimulus.continuous:
                raise MistakeError(
                    plan.keys("task"), "a slider needs a drawn stimulus, not images."
                )
            for number, (_, found) in enumerate(plan.sets):
                with at(*plan.keys("items"), number):
                    if found.possible is not None:
                        stimulus.require_showable(found.possible, self.space, self.folder)
                    elif not stimulus.continuous:
                        raise InputError(
                            "random items have no image files. Take them from a table."
                        )

    @property
    def title(self) -> str:
        return self.file.title or self.name

    @property
    def keys(self) -> dict[str, Any]:
        """What was given, as plain values."""
        return _plain(self.file)

    @property
    def files(self) -> list[str]:
        """The study file and the tables that it names, which no output may replace."""
        specs = (spec for plans in self.plans.values() for plan in plans for spec, _ in plan.sets)
        tables = (getattr(part, "table", None) for part in (self.file.stimulus, *specs))
        return [str(self.source), *(str(self.folder / table) for table in tables if table)]

    @staticmethod
    def json_schema() -> dict[str, Any]:
        """For editors that check and complete TOML files."""
        return StudyFile.model_json_schema()

    def replace(self, **keys: Any) -> "Study":
        """A copy with some top-level keys changed."""
        return Study(name=self.name, folder=self.folder, **{**self.keys, **keys})

    def save(self, path: str | PathLike[str]) -> Path:
        """Write a study file. It never replaces one, and a loaded study keeps its comments."""
        path, text = Path(path), self.text or tomli_w.dumps(self.keys)
        if path.exists():
            raise InputError(f"{path} exists already. Choose another name, or delete it first.")
        if path.parent.resolve() != self.folder.resolve():
            try:
                Study(folder=path.parent, **self.keys)
            except InputError as error:
                raise InputError(
                    f"Put the study's tables and images there first: {error}"
                ) from None
        save_text(text, path)
        return path

    def __repr__(self) -> str:
        lines = [
            f"  {name}, {self.targets[name]} participants: "
            + ", ".join(f"{plan.name} {plan.length}" for plan in plans)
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
    _check_names(file.categories, ("categories",))
    _check_names(file.features, ("features",))
    features = []
    for name, given in file.features.items():
        keys = ("features", name)
        if key(name) in (*ROLES, *_OTHER_COLUMNS) or re.match(r"p_|.*[,+=]", name):
            raise MistakeError(keys, "that name would clash in the trial table. Choose another.")
        if isinstance(given, Levels):
            _check_names(given.levels, (*keys, "levels"))
            features.append(Feature.discrete(name, given.levels))
        elif given[0] < given[1]:
            features.append(Feature(name, given[0], given[1]))
        else:
            raise MistakeError(keys, "give it as [low, high], the lower one first.")
    if len(file.categories) < 2:
        raise MistakeError(("categories",), "name two or more.")
    with at("features" if len(file.categories) <= limits.CATEGORIES else "categories"):
        return Space(tuple(features), tuple(file.categories))


def _check_names(names: Any, keys: Keys) -> None:
    """Each must still be itself, and no other, after a trip through a CSV file."""
    if len(names) > limits.NAMES:
        raise MistakeError(keys, f"there are {len(names):,}; the limit is {limits.NAMES}.")
    seen = set()
    for name in names:
        empty = key(name) in MISSING and (keys == ("categories",) or key(name) not in AS_A_NAME)
        if empty or spelling(name) != name or key(name) in seen:
            raise MistakeError(
                (*keys, name),
                f"in a table, '{name}' would read as empty or as another name. Change it.",
            )
        seen.add(key(name))
