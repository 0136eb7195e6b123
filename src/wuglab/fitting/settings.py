"""How a comparison is run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from wuglab.data.seeds import checked_seed
from wuglab.errors import InputError, suggestion
from wuglab.learners.base import RESPONSE_PARAMETERS

GROUPINGS = (
    *("mixed", "mixed-condition", "pooled", "condition", "participant"),
    *("hierarchical", "hierarchical-condition"),
)
SEARCHES = ("multistart", "grid")
DRAWS = 16_384
_MOST_STARTS = 500
_FEWEST_DRAWS = 1024


@dataclass(frozen=True)
class Settings:
    by: str = ""  # until the data say which is usual
    search: str = "multistart"
    grid: Mapping[str, Sequence[float]] = field(default_factory=dict)
    starts: int = 8
    folds: int = 5  # 0 for no held-out scores
    intervals: bool = True
    seed: int = 0
    draws: int = DRAWS  # at most, in a hierarchical fit
    rule: tuple[str, ...] = RESPONSE_PARAMETERS  # those that every model fits, on trials

    @property
    def mixed(self) -> bool:
        """Whether people share the learner's parameters, and have response rules of their own."""
        return self.by.startswith("mixed")

    @property
    def plugs_in(self) -> bool:
        """Whether a parameter with too many values to search may be estimated directly."""
        return self.search == "multistart" and not self.hierarchical

    @property
    def hierarchical(self) -> bool:
        return self.by.startswith("hierarchical")

    @property
    def by_condition(self) -> bool:
        return self.by.endswith("condition")

    def __post_init__(self) -> None:
        for option, value, known in (("by", self.by, GROUPINGS), ("search", self.search, SEARCHES)):
            if value not in known and (value or option != "by"):
                raise InputError(f"--{option} cannot be '{value}'. {suggestion(value, known)}")
        if self.grid and self.search != "grid":
            raise InputError("--grid belongs to --search grid. Leave one of them out.")
        if (self.hierarchical or self.mixed) and self.search == "grid":
            raise InputError(
                f"--by {self.by} integrates over parameters, so leave out --search grid."
            )
        for name in self.rule:
            if name not in RESPONSE_PARAMETERS:
                raise InputError(f"--rule has no '{name}'. {suggestion(name, RESPONSE_PARAMETERS)}")
        if self.draws != DRAWS and not self.hierarchical:
            raise InputError("--draws belongs to --by hierarchical. Leave one of them out.")
        if not isinstance(self.draws, int) or self.draws < _FEWEST_DRAWS:
            raise InputError(f"--draws must be a whole number from {_FEWEST_DRAWS} up.")
        if not 1 <= self.starts <= _MOST_STARTS:
            raise InputError(f"--starts must be from 1 to {_MOST_STARTS}, not {self.starts}.")
        if self.folds < 0 or self.folds == 1:
            raise InputError(f"--folds must be 2 or more, or 0 for none, not {self.folds}.")
        checked_seed(self.seed)


def parse_rule(rule: str | Sequence[str] | None) -> tuple[str, ...]:
    if rule is None:
        return RESPONSE_PARAMETERS
    names = [
        name.strip().casefold() for name in (rule.split(",") if isinstance(rule, str) else rule)
    ]
    return tuple(name for name in names if name not in ("", "none"))


def parse_grid(
    grid: str | Sequence[str] | Mapping[str, Sequence[float]] | None,
) -> dict[str, list[float]]:
    texts = [grid] if isinstance(grid, str) else grid or []
    pairs = (
        texts.items()
        if isinstance(texts, Mapping)
        else [(text.partition("=")[0].strip(), text.partition("=")[2].split(",")) for text in texts]
    )
    try:
        parsed = {name: [float(value) for value in values] for name, values in pairs}
        if not all(parsed.values()) or len(parsed) < len(pairs):
            raise ValueError
    except (TypeError, ValueError):
        raise InputError(
            f"Cannot read --grid {grid}. Give each parameter once, as in bandwidth=0.2,0.4,0.6."
        ) from None
    return parsed
