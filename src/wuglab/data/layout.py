"""The options that say how a user's table maps onto a trial table."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, Unpack

from wuglab.data.mapping import columns_by_role, with_mapping
from wuglab.data.names import AS_A_NAME, key, natural_order, spelling
from wuglab.data.space import Space
from wuglab.errors import InputError, suggestion

ROLES = (
    *("participant", "condition", "problem", "trial", "phase"),
    *("label", "response", "truth", "task", "value", "frozen", "simulated"),
)
# --columns takes these too, but a feature may have their names.
_ALSO_MAPPED = ("stimulus", "rt_ms")

TASKS = ("classify", "observe", "one-back", "slider")

SORT_ROLES = ("participant", "condition", "item", "label", "pile", "simulated")
SORTED_ROLES = (*SORT_ROLES, "pair", "round", "placed_by")  # of a finished sort
Texts = str | Sequence[str]


class ReadOptions(TypedDict, total=False):
    """Each takes the text of its command-line option, or the matching Python value."""

    features: Texts | None
    discrete: Texts | None
    columns: Texts | Mapping[str, str | None] | None
    labeled_when: Texts | Mapping[str, Any] | None
    score_when: Texts | Mapping[str, Any] | None
    where: Texts | Mapping[str, Any] | None
    range: Texts | Sequence[float] | Mapping[str, Sequence[float]] | None
    categories: str | Sequence[Any] | None
    encoding: str | None
    decimal: str | None
    keys: Texts | Mapping[Any, Any] | None
    feedback: str | None
    stimuli: Any  # a path or a data frame
    stimuli_encoding: str | None
    stimuli_sheet: str | None
    sheet: str | None
    tool: str | None
    mapping: str | PathLike[str] | None


class RowTest(NamedTuple):
    """A column holds one of some values, or none of them."""

    option: str
    column: str
    negated: bool
    values: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.option} {self.column}{'!' * self.negated}={' or '.join(self.values)}"


class KeyMap(NamedTuple):
    """The category that each key stands for, on the rows that pass the tests."""

    when: list[RowTest]
    categories: dict[str, str]


@dataclass(frozen=True)
class Layout:
    features: list[str]
    discrete: list[str]
    columns: dict[str, list[str]]  # an empty list says that the table has no such column
    labeled_when: list[RowTest]
    score_when: list[RowTest]
    where: list[RowTest]
    ranges: dict[str, tuple[float, float]]  # under "" for all features
    categories: list[str]
    encoding: str
    decimal: str | None
    roles: tuple[str, ...]
    keys: list[KeyMap]
    feedback: str | None
    stimuli: Any
    stimuli_encoding: str
    stimuli_sheet: str | None
    sheet: str | None
    tool: str | None
    given: frozenset[str]  # the roles that the user mapped, and not a tool
    has_features: bool = True
    levels: dict[str, list[str]] = field(default_factory=dict)  # where a study gives them

    @classmethod
    def of(cls, roles: tuple[str, ...] = ROLES, **options: Unpack[ReadOptions]) -> "Layout":
        for name in options.keys() - ReadOptions.__annotations__.keys():
            raise InputError(
                f"There is no option '{name}'. {suggestion(name, ReadOptions.__annotations__)}"
            )
        options = with_mapping(options, ReadOptions.__annotations__)
        if options.get("decimal") not in (None, ".", ","):
            raise InputError("--decimal takes a point or a comma.")
        columns = _columns(options.get("columns"), (*roles, *_ALSO_MAPPED))
        return cls(
            _distinct("--features", options.get("features")),
            _distinct("--discrete", options.get("discrete")),
            columns,
            _tests("--labeled-when", options.get("labeled_when")),
            _tests("--score-when", options.get("score_when")),
            _tests("--where", options.get("where")),
            _ranges(options.get("range")),
            _distinct("--categories", options.get("categories")),
            options.get("encoding") or "utf-8",
            options.get("decimal"),
            roles,
            _keys(options.get("keys")),
            options.get("feedback"),
            options.get("stimuli"),
            options.get("stimuli_encoding") or "utf-8",
            options.get("stimuli_sheet"),
            options.get("sheet"),
            options.get("tool"),
            frozenset(columns),
        )

    def in_space(self, space: Space) -> "Layout":
        """A study's space stands in for the options that describe one."""
        renamed = self.features and [*map(key, self.features)] != [*map(key, space.names)]
        if renamed or self.discrete or self.ranges or self.categories:
            raise InputError(
                "The study sets the space, so leave out --features, --discrete, --range and "
                f"--categories. The table needs the columns {', '.join(space.names)}."
            )
        levels = {f.name: [*map(str, f.levels)] for f in space.features if f.levels}
        return replace(
            self,
            features=space.names,
            discrete=list(levels),
            levels=levels,
            ranges={feature.name: (feature.low, feature.high) for feature in space.features},
            categories=[*map(str, space.categories)],
        )

    def with_defaults(self, **columns: list[str]) -> "Layout":
        """Columns for the roles that the user has not mapped."""
        own = {role: names for role, names in columns.items() if role in self.roles}
        return replace(self, columns=own | self.columns)

    @property
    def keyed_categories(self) -> list[str]:
        names = {key(name): name for each in self.keys for name in each.categories.values() if name}
        return sorted(names.values(), key=natural_order)

    @property
    def side_files(self) -> list[Path]:
        return [Path(self.stimuli)] if isinstance(self.stimuli, str | PathLike) else []

    @cached_property
    def mentioned(self) -> list[str]:
        """The columns that options name, other than as features."""
        tests = [*self.where, *self.labeled_when, *self.score_when]
        tests += [test for each in self.keys for test in each.when]
        mapped = [name for names in self.columns.values() for name in names]
        return [*mapped, *(test.column for test in tests), *filter(None, [self.feedback])]

    @cached_property
    def _expected(self) -> set[str]:
        named = [*self.features, *self.roles, *self.mentioned]
        return {*map(key, named), *["stimulus"] * (self.stimuli is not None)}

    def expects(self, header: str) -> bool:
        return (self.has_features and is_standard_feature(header)) or key(header) in self._expected

    def is_feature(self, header: str) -> bool:
        if self.features:
            return key(header) in map(key, self.features)
        return is_standard_feature(header)

    def range_of(self, feature: str) -> tuple[float, float] | None:
        """The range that a study or --range declares."""
        ranges = {key(name): ends for name, ends in self.ranges.items()}
        return ranges.get(key(feature), ranges.get(""))

    def valid_in(self, feature: str) -> tuple[str, ...]:
        """Words for an empty cell that may be this feature's levels."""
        return AS_A_NAME if key(feature) in map(key, self.discrete) else ()

    def storage(self, header: str) -> str:
        """The quickest type that keeps all that matters of a column of text."""
        if self._holds_only_numbers(header):
            return "float64"
        return "category" if key(header) in self._expected else "object"

    def _holds_only_numbers(self, header: str) -> bool:
        """Whether nothing depends on how this column's cells are spelt."""
        trial = self.columns.get("trial", ["trial"])
        as_text = [*map(key, [*self.discrete, *self.mentioned])]
        if len(trial) == 1 and key(header) == key(trial[0]):
            return as_text.count(key(header)) <= int("trial" in self.columns)
        wanted = self.is_feature(header) or key(header) == "rt_ms"
        return wanted and key(header) not in as_text


def is_standard_feature(header: str) -> bool:
    return re.fullmatch(r"x\d*", key(header)) is not None


def _each(value: Any) -> list[Any]:
    return [] if value is None else [value] if isinstance(value, str) else list(value)


def _split(value: Any) -> list[str]:
    return [part.strip() for text in _each(value) for part in text.split(",") if part.strip()]


def _distinct(option: str, value: Any) -> list[str]:
    names = [spelling(name) for name in (_split(value) if isinstance(value, str) else _each(value))]
    if len(set(map(key, names))) < len(names):
        raise InputError(f"{option} names something twice: {', '.join(names)}.")
    return names


def _columns(value: Any, roles: tuple[str, ...]) -> dict[str, list[str]]:
    columns = {}
    for role, source in columns_by_role(value or {}).items():
        if role not in roles:
            raise InputError(
                f"--columns has no role '{role}'. Write ROLE=COLUMN, and name features with "
                f"--features. {suggestion(role, roles)}"
            )
        columns[role] = [name.strip() for name in source.split("+") if name.strip()]
    return columns


def _tests(option: str, value: Any) -> list[RowTest]:
    if isinstance(value, Mapping):
        value = [
            f"{column}={wanted}"
            for column, values in value.items()
            for wanted in (values if isinstance(values, list | tuple | set) else [values])
        ]
    grouped: dict[tuple[str, bool], list[str]] = {}
    for text in _each(value):
        parts = re.fullmatch(r"(.+?)(!?)==?(.*)", text)
        if not parts:
            raise InputError(f"{option} {text}: write COLUMN=VALUE or COLUMN!=VALUE.")
        grouped.setdefault((parts[1].strip(), bool(parts[2])), []).append(spelling(parts[3]))
    return [RowTest(option, *test, tuple(values)) for test, values in grouped.items()]


def _keys(value: Any) -> list[KeyMap]:
    if isinstance(value, Mapping):
        return [_key_map([], value.items())]
    grouped: dict[str, list[tuple[str, str]]] = {}
    for text in _each(value):
        # The key may itself be a comma, a colon or an equals sign.
        parts = re.fullmatch(r"(?:([^=,]+=[^=,:]*):)?((?:(?:[=,]|[^=,]+)=[^,=]*(?:,|$))+)", text)
        if not parts:
            raise InputError(
                f"--keys {text}: write KEY=CATEGORY,... as in f=A,j=B, or for some rows only, "
                "COLUMN=VALUE:KEY=CATEGORY,..."
            )
        pairs = re.findall(r"([=,]|[^=,]+)=([^,=]*)(?:,|$)", parts[2])
        grouped.setdefault(parts[1] or "", []).extend(pairs)
    return [_key_map(_tests("--keys", when or None), pairs) for when, pairs in grouped.items()]


def _key_map(when: list[RowTest], pairs: Iterable[tuple[Any, Any]]) -> KeyMap:
    categories = {}
    for pressed, category in pairs:
        if (name := key(pressed) or "space") in categories:
            raise InputError(f"--keys gives '{pressed}' twice.")
        categories[name] = "" if category is None else spelling(category)
    return KeyMap(when, categories)


def _ranges(value: Any) -> dict[str, tuple[float, float]]:
    if not isinstance(value, Mapping):
        texts = _each(value)
        if all(isinstance(text, str) for text in texts):
            parts = (text.rpartition("=") for text in texts)
            value = {name.strip(): re.split("[,:]", ends) for name, _, ends in parts}
        else:
            value = {"": texts}
    ranges = {}
    for name, ends in value.items():
        try:
            low, high = map(float, ends)
            if not low < high:
                raise ValueError
        except (TypeError, ValueError):
            raise InputError(
                "--range takes LOW,HIGH or FEATURE=LOW,HIGH with the lower number first, "
                f"not {ends!r}."
            ) from None
        ranges[name] = low, high
    return ranges
