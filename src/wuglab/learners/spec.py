"""SPEC: `name`, `name(parameter=value, ...)` or `file.py:Class(...)`. Parsed, never evaluated."""

import ast
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import wuglab
from wuglab import limits
from wuglab.errors import InputError, suggestion
from wuglab.learners.base import Parameterised
from wuglab.learners.batch.sorter import Sorter
from wuglab.learners.model import Model
from wuglab.learners.model_files import require_distinct_neighbours, run_file

LEARNERS = ("exemplar", "prototype", "rational")

Spec = str | Model | type[Model]
AnySpec = Spec | Sorter | type[Sorter]
AnyModel = TypeVar("AnyModel", bound=Parameterised)

_SPEC = re.compile(r"(?:(?P<file>.+\.py):)?(?P<name>[\w-]+)\s*(?P<values>\(.*\))?", re.DOTALL)
_WORDS = {"none": None, "true": True, "false": False}
_DEEPEST = 3
# The first release's defaults, where today's differ.
_FIRST_DEFAULTS: dict[str, dict[str, Any]] = {
    "gcm": {"unlabeled": "learn", "noise": 0},
    "mpm": {"unlabeled": "learn"},
    "alcove": {"unlabeled": "learn", "units": "listed"},
}


@cache
def built_in() -> dict[str, type[Model | Sorter]]:
    """Every exported model, by the name in a SPEC: the three learners first, and sorters last."""
    kinds = [kind for name in wuglab.HOMES if (kind := _exported_model(name))]
    kinds.sort(key=lambda kind: (issubclass(kind, Sorter), kind.name not in LEARNERS, kind.name))
    return {kind.name: kind for kind in kinds}


def _exported_model(name: str) -> type[Model | Sorter] | None:
    if not wuglab.HOMES[name].startswith("wuglab.learners."):
        return None
    kind = getattr(wuglab, name)
    is_model = isinstance(kind, type) and issubclass(kind, Model | Sorter)
    return kind if is_model and kind not in (Model, Sorter) else None


def _built_in_class(name: str) -> type[Model | Sorter]:
    # A class is usually named like its SPEC, which spares loading all the others.
    for export in (export for export in wuglab.HOMES if export.casefold() == name.casefold()):
        if kind := _exported_model(export):
            return kind
    if name.casefold() not in built_in():
        raise InputError(
            f"There is no model '{name}'. {suggestion(name, built_in())} "
            "For your own, write file.py:Class."
        )
    return built_in()[name.casefold()]


def as_any_model(spec: AnySpec) -> Model | Sorter:
    if isinstance(spec, str):
        return _parse(spec.strip())
    if isinstance(spec, type):
        return _model_class(spec)()
    _model_class(type(spec))
    return spec


def as_model(spec: AnySpec) -> Model:
    model = as_any_model(spec)
    if not isinstance(model, Model):
        raise InputError(f"{model.name} sorts a whole board, and takes no trials. Use it in sort.")
    return model


def as_any_models(specs: AnySpec | Sequence[AnySpec] | None) -> list[Model | Sorter]:
    several = [specs] if isinstance(specs, str | Model | Sorter | type) else specs or []
    models = [as_any_model(spec) for spec in several]
    require_distinct_neighbours(map(type, models))
    return models


def named_models(
    specs: AnySpec | Sequence[AnySpec] | Mapping[str, AnySpec] | None,
) -> dict[str, Any]:
    """By the names given, or else by their SPECs."""
    if isinstance(specs, Mapping):
        return dict(zip(specs, as_any_models(list(specs.values())), strict=True))
    models = as_any_models(specs)
    named = {repr(model): model for model in models}
    if len(named) < len(models):
        raise InputError("A --model is given twice.")
    return named


def as_models(specs: AnySpec | Sequence[AnySpec] | None) -> list[Model]:
    return [as_model(model) for model in as_any_models(specs)]


def built_in_model(text: str, version: int) -> Model | Sorter:
    """For a SPEC from a study file of that version, which must never run code."""
    model = _parse(text.strip(), files=False)
    return as_first_released(model) if version == 1 else model


def as_first_released(model: AnyModel) -> AnyModel:
    """What the model's SPEC meant in the first release. Its given values keep their meaning.

    >>> as_first_released(as_model("gcm(metric=2)"))
    gcm(metric=2, unlabeled=learn, noise=0)
    """
    then = _FIRST_DEFAULTS.get(model.name, {})
    changes = {name: value for name, value in then.items() if name not in model.given}
    if "units" in then and model.given.get("units") == "items":  # the old name of that choice
        changes["units"] = then["units"]
    if not changes or type(model) is not _built_in_class(model.name):
        return model
    return model.replace(**changes)


def _parse(text: str, files: bool = True) -> Model | Sorter:
    if len(text) > limits.SPEC_CHARACTERS:
        raise InputError(f"--model is longer than {limits.SPEC_CHARACTERS:,} characters.")
    parts = _SPEC.fullmatch(text)
    try:
        if not parts:
            raise ValueError
        values = _values(parts["values"] or "()")
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise InputError(
            f"Cannot read --model {text[:200]!r}. Write name, name(parameter=value, ...) or "
            "file.py:Class, with each parameter once. A value is a number, a word, or a list "
            "such as [0, 50]."
        ) from None
    name = parts["name"]
    if parts["file"]:
        if not files:
            raise InputError("a study file can name only built-in models.")
        return _load(Path(parts["file"]), name)(**values)
    return _built_in_class(name)(**values)


def _values(text: str) -> dict[str, Any]:
    call = ast.parse(f"model{text}", mode="eval").body
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name) or call.args:
        raise ValueError
    values = {given.arg: _value(given.value, 0) for given in call.keywords if given.arg}
    if len(values) < len(call.keywords):
        raise ValueError
    return values


def _value(node: ast.expr | None, depth: int) -> Any:
    if depth > _DEEPEST or node is None:
        raise ValueError
    if isinstance(node, ast.Name):
        return _WORDS.get(node.id.casefold(), node.id)
    if isinstance(node, ast.List | ast.Tuple):
        return tuple(_value(entry, depth + 1) for entry in node.elts)
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return {_value(name, depth + 1): _value(entry, depth + 1) for name, entry in pairs}
    return ast.literal_eval(node)


def _load(path: Path, name: str) -> type[Model | Sorter]:
    if not path.is_file():
        raise InputError(f"--model {path}:{name}: there is no file {path}.")
    module = run_file(path)
    classes = [
        known
        for known, value in vars(module).items()
        if isinstance(value, type) and value.__module__ == module.__name__
    ]
    if not isinstance(getattr(module, name, None), type):
        raise InputError(f"{path} has no class '{name}'. {suggestion(name, classes)}")
    return _model_class(getattr(module, name))


def _model_class(candidate: type) -> type[Model | Sorter]:
    if not issubclass(candidate, Model | Sorter):
        raise InputError(
            f"{candidate.__name__} is not a model. Make it a subclass of wuglab.Model or "
            "wuglab.Sorter."
        )
    if candidate.__init__ is not Model.__init__:
        raise InputError(
            f"{candidate.__name__} must not have its own __init__, or @dataclass. Declare each "
            "parameter in the class body, as in `rate: float = wuglab.parameter(0.1)`."
        )
    return candidate
