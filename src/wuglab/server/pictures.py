"""Pictures for browsers, drawn once and kept for a while."""

import base64
import json
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from scipy.spatial import KDTree

from wuglab.data.arrays import Floats
from wuglab.data.space import Space
from wuglab.server.runs import Run
from wuglab.server.versions import png
from wuglab.stimuli.drawn import Drawn
from wuglab.stimuli.kinds import AnyStimulus

AT_ONCE = 25
_KEPT = 2000


class Pictures:
    def __init__(self, stored: Callable[[int], dict[str, bytes]]) -> None:
        """`stored` gives a version's own image files."""
        self._stored = cache(stored)
        self._listing = cache(self._listed)

    def of(self, run: Run, items: Floats) -> list[str]:
        stimulus, space = run.script["stimulus"], run.version.space
        if stimulus["kind"] == "images":
            tree, files = self._listing(run.version.number, stimulus["table"], space)
            found = [files[row] for row in tree.query(items / space.span)[1]]
        else:
            kind = _stimulus(json.dumps(stimulus))
            found = [_drawn(kind, tuple(look.items())) for look in kind.looks(items, space, Path())]
        return [f"data:image/png;base64,{base64.b64encode(each).decode()}" for each in found]

    def _listed(self, version: int, table: str, space: Space) -> tuple[Any, list[bytes]]:
        named = [(json.loads(name), file) for name, file in self._stored(version).items()]
        own = [(item, file) for (source, item), file in named if source == table]
        return KDTree(np.array([item for item, _ in own]) / space.span), [file for _, file in own]


@lru_cache(_KEPT)
def _drawn(stimulus: Drawn, look: tuple[tuple[str, float], ...]) -> bytes:
    return png(stimulus.picture(dict(look)))


@cache
def _stimulus(keys: str) -> Any:
    return TypeAdapter(AnyStimulus).validate_json(keys)
