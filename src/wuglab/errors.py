"""The one error that users can put right themselves."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the place and the way out."""


def listed(names: Iterable[object], most: int = 20) -> str:
    """Names for a message, cut short if there are many."""
    texts = [str(name)[:60] for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def suggestion(name: object, known: Iterable[object]) -> str:
    """The end of a message about an unknown name: the nearest known one, then all of them."""
    texts = [str(option) for option in known]
    close = get_close_matches(str(name), texts, n=1)
    guess = f"Did you mean '{close[0]}'? " if close else ""
    return f"{guess}Choose from: {listed(texts)}."
