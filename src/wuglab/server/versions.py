"""A version of a study: everything that shapes what participants see."""

import base64
import hashlib
import io
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from wuglab.data.feature_table import inside
from wuglab.data.space import Feature, Space
from wuglab.design.study import Study
from wuglab.server.script import Script, script_of
from wuglab.stimuli.images import Images

_UNSEEN = {"title", "description", "participants", "analyses", "recruitment", "vary", "plausible"}


@dataclass(frozen=True)
class Version:
    number: int
    design: dict[str, Any]  # `space`, `scripts` by condition, and the study's `keys` and `title`

    @cached_property
    def space(self) -> Space:
        return space_of(self.design)

    @property
    def scripts(self) -> dict[str, Script]:
        return self.design["scripts"]


def space_of(stored: dict[str, Any]) -> Space:
    features = tuple(
        Feature(name, low, high, tuple(levels)) for name, low, high, levels in stored["features"]
    )
    categories, items = tuple(stored["categories"]), stored.get("space_items")
    return Space(features, categories, len(categories) < 2, np.array(items) if items else None)


def design_of(study: Study) -> dict[str, Any]:
    design = {
        "features": study.space.features,
        "categories": study.space.categories,
        "space_items": None if study.space.items is None else study.space.items.tolist(),
        "scripts": {name: script_of(study, name) for name in study.targets},
    }
    return json.loads(json.dumps(design))


def about(study: Study) -> dict[str, Any]:
    """What an export needs to write the study. Completion codes stay out of the database."""
    keys = {name: value for name, value in study.keys.items() if name != "recruitment"}
    tables = {
        name: base64.b64encode(inside(study.folder, name).read_bytes()).decode()
        for name in study.item_tables
    }
    return {"title": study.title, "keys": keys, "tables": tables}


def own_pictures(study: Study) -> dict[str, bytes]:
    """A study's image files, to be kept with the version. They may change on disk."""
    pictures = {}
    for stimulus in {each for each in study.stimuli.values() if isinstance(each, Images)}:
        items = stimulus.listed(study.space, study.folder)
        drawn = stimulus.draw(items, study.space, study.folder)
        for item, picture in zip(items.tolist(), drawn, strict=True):
            pictures[json.dumps([stimulus.table, item])] = png(picture)
    return pictures


def png(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "png", compress_level=3)
    return file.getvalue()


def _depends_on_format(study: Study) -> bool:
    """Whether people would meet another model, if the file said version 1."""
    phases = (plan.phase for plans in study.plans.values() for plan in plans)
    specs = [spec for phase in phases if phase.adaptive for spec in phase.adaptive.models]
    specs += [each.partner for each in study.procedures.values() if each.partner]
    if not specs:
        return False
    from wuglab.learners.spec import built_in_model

    return any(built_in_model(s, 1) != built_in_model(s, study.file.version) for s in specs)


def digest_of(study: Study, pictures: dict[str, bytes]) -> str:
    """Targets, analyses and recruitment can change without making a new version."""
    keys = {name: value for name, value in study.keys.items() if name not in _UNSEEN}
    if any(plan.phase.adaptive for plans in study.plans.values() for plan in plans):
        keys["plausible"] = study.keys.get("plausible")
    if not _depends_on_format(study):
        keys["version"] = 1
    for condition in keys.get("conditions", {}).values():
        condition.pop("participants", None)
    digest = hashlib.sha256(json.dumps(keys).encode())
    for table in sorted(set(study.files[1:])):
        digest.update(Path(table).read_bytes())
    for name in sorted(pictures):
        # Of the pixels, since another release of a library may compress them differently.
        digest.update(Image.open(io.BytesIO(pictures[name])).tobytes())
    return digest.hexdigest()
