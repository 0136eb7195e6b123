"""The built-in studies are ordinary study files."""

from functools import cache
from pathlib import Path

from wuglab.design.study import Study

NAMES = (
    "distribution-shift",
    "social-categories",
    "test-item-order",
    "category-shift",
    "prior-exposure",
    "manifolds",
    "co-training",
    "free-sort",
)


@cache
def built_in_study(name: str) -> Study:
    return Study.load(Path(__file__).parent / "studies" / f"{name}.toml", name)
