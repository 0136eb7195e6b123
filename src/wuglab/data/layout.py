"""The options that say how a user's table maps onto a trial table."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypedDict, Unpack

from wuglab.data.names import key, spelling
from wuglab.data.space import Space
from wuglab.errors import InputError, suggestion

ROLES = (
    *("participant", "condition", "trial", "phase"),
    *("label", "response", "truth", "task", "value", "simulated"),
)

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


class RowTest(NamedTuple):
    """A column holds one of some values, or none of them."""

    option: str
    column: str
    negated: bool
    values: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.option} {self.column}{'!' * self.negated}={' or '.join(self.values)}"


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
    has_features: bool = True
    levels: dict[str, list[str]] = field(default_factory=dict)  # where a study gives them

    @classmethod
    def of(cls, roles: tuple[str, ...] = ROLES, **options: Unpack[ReadOptions]) -> "Layout":
        for name in options.keys() - ReadOptions.__annotations__.keys():
            raise InputError(
                f"There is no option '{name}'. {suggestion(name, ReadOptions.__annotations__)}"
            )
        if options.get("decimal") not in (None, ".", ","):
            raise InputError("--decimal takes a point or a comma.")
        return cls(
            _distinct("--features", options.get("features")),
            _distinct("--discrete", options.get("discrete")),
            _columns(options.get("columns"), roles),
            _tests("--labeled-when", options.get("labeled_when")),
            _tests("--score-when", options.get("score_when")),
            _tests("--where", options.get("where")),
            _ranges(options.get("range")),
            _distinct("--categories", options.get("categories")),
            options.get("encoding") or "utf-8",
            options.get("decimal"),
            roles,
        )

    def in_space(self, space: Space) -> "Layout":
        """A study's space stands in for the options that describe one."""
        if self.features or self.discrete or self.ranges or self.categories:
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

    def expects(self, header: str) -> bool:
        named = [
            *self.features,
            *self.roles,
            *(c for names in self.columns.values() for c in names),
        ]
        return (self.has_features and is_standard_feature(header)) or key(header) in map(key, named)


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
    pairs: Iterable[tuple[str, str | None]]
    if isinstance(value, Mapping):
        pairs = value.items()
    else:
        for text in _split(value):
            if "=" not in text:
                raise InputError(f"--columns {text}: write ROLE=COLUMN, as in participant=subject.")
        pairs = (text.partition("=")[::2] for text in _split(value))
    columns = {}
    for given_role, source in pairs:
        role = key(given_role)
        if role not in roles:
            raise InputError(
                f"--columns has no role '{given_role}'. Write ROLE=COLUMN, and name features with "
                f"--features. {suggestion(role, roles)}"
            )
        if role in columns:
            raise InputError(f"--columns gives {role} twice. Join columns with +, as in a+b.")
        columns[role] = [name.strip() for name in (source or "").split("+") if name.strip()]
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
