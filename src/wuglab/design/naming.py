"""The names that a study may give to its conditions, categories and cards."""

from typing import Any

from wuglab import limits
from wuglab.data.names import AS_A_NAME, MISSING, key, spelling
from wuglab.design.mistakes import Keys, MistakeError


def check_names(names: Any, keys: Keys, most: int = limits.NAMES) -> None:
    """Each must still be itself, and no other, after a trip through a CSV file."""
    if len(names) > most:
        raise MistakeError(keys, f"there are {len(names):,}; the limit is {most:,}.")
    seen = set()
    for name in names:
        empty = key(name) in MISSING and (keys == ("categories",) or key(name) not in AS_A_NAME)
        if empty or spelling(name) != name or key(name) in seen:
            raise MistakeError(
                (*keys, name),
                f"in a table, '{name}' would read as empty or as another name. Change it.",
            )
        seen.add(key(name))
