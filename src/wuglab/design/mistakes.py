"""Saying where in a study file a mistake is."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel, ValidationError

from wuglab.errors import InputError, suggestion

Keys = tuple[str | int, ...]

_LINES_SEARCHED = 600
_TOML_WORDS = {"dictionary": "table", "boolean": "true or false", "string": "text in quotes"}


class MistakeError(InputError):
    """`keys` lead from the top of the file to the value at fault."""

    def __init__(self, keys: Keys, problem: str) -> None:
        super().__init__(keys, problem)
        self.keys, self.problem = keys, problem

    def __str__(self) -> str:
        return f"{dotted(self.keys)}: {self.problem}" if self.keys else self.problem


@contextmanager
def at(*keys: str | int) -> Iterator[None]:
    """Gives a place to errors that have none."""
    try:
        yield
    except MistakeError:
        raise
    except InputError as error:
        raise MistakeError(keys, str(error)) from None


def place_of(name: Any, known: Any, keys: Keys, what: str) -> int:
    names = [str(each) for each in known]
    if str(name) not in names:
        raise MistakeError(keys, f"there is no {what} '{name}'. {suggestion(name, names)}")
    return names.index(str(name))


def dotted(keys: Keys) -> str:
    return "".join(f"[{k + 1}]" if isinstance(k, int) else f".{k}" for k in keys).lstrip(".")


def first_mistake(error: ValidationError, model: type[BaseModel], given: Any) -> MistakeError:
    """A misspelt key comes first, since it often causes the others. Then the deepest."""
    found = [(each, *_present(each["loc"], given)) for each in error.errors()]
    first = min(found, key=lambda entry: entry[0]["type"] != "extra_forbidden")
    related = [entry for entry in found if entry[1][: len(first[1])] == first[1]]
    detail, keys, value = max(related, key=lambda entry: len(entry[1]))
    kind, context, last = detail["type"], detail.get("ctx", {}), detail["loc"][-1:]
    if kind == "extra_forbidden":
        known = _known_keys(model, given, keys[:-1])
        problem = f"there is no such key. {suggestion(last[0], known)}"
    elif kind == "missing":
        problem = f"the key '{last[0]}' is missing. Add it."
    elif kind == "union_tag_not_found":
        problem = "the key 'kind' is missing. Add it."
    elif kind == "union_tag_invalid":
        keys, known = (*keys, "kind"), context["expected_tags"].replace("'", "").split(", ")
        problem = f"it cannot be '{context['tag']}'. {suggestion(context['tag'], known)}"
    elif kind == "literal_error" and isinstance(value, str) and "'" in context["expected"]:
        problem = (
            f"it cannot be '{value}'. {suggestion(value, context['expected'].split(chr(39))[1::2])}"
        )
    elif kind == "value_error":
        problem = str(context["error"])
    else:
        wants = (entry[0]["msg"] for entry in related if entry[1] == keys)
        wanted = " or ".join(dict.fromkeys(w.removeprefix("Input should be ") for w in wants))
        for python_word, word in _TOML_WORDS.items():
            wanted = wanted.replace(
                f"a valid {python_word}", f"a {word}" if word == "table" else word
            )
        problem = f"it cannot be {str(value)[:60]!r}. Expected: {wanted.replace('valid ', '')}."
    return MistakeError(keys, problem)


def _present(keys: Keys, given: Any) -> tuple[Keys, Any]:
    """Those of the keys that the user wrote, and the value that they lead to."""
    kept = []
    for key in keys:
        in_list = isinstance(given, list | tuple) and isinstance(key, int) and key < len(given)
        if in_list or (isinstance(given, dict) and key in given):
            kept.append(key)
            given = given[key]
    return tuple(kept), given


def _known_keys(model: type[BaseModel], given: Any, keys: Keys) -> list[str]:
    """What the schema allows in the table that these keys lead to."""
    schema = model.model_json_schema()

    def forms(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]]
        yield node
        for inner in (*node.get("anyOf", ()), *node.get("oneOf", ()), node.get("items")):
            yield from forms(inner) if inner else ()

    nodes = list(forms(schema))
    for key in (key for key in keys if isinstance(key, str)):
        inner = (n.get("properties", {}).get(key) or n.get("additionalProperties") for n in nodes)
        nodes = [form for node in inner if isinstance(node, dict) for form in forms(node)]
    kind = _present((*keys, "kind"), given)[1]
    tables = [node["properties"] for node in nodes if "properties" in node]
    return list(next(t for t in tables if t.get("kind", {}).get("const", kind) == kind))


def in_file(mistake: MistakeError, source: object, text: str) -> InputError:
    """Adds the line, which is where a growing part of the file first holds the key."""
    keys, lines, begins = _present(mistake.keys, tomllib.loads(text))[0], text.split("\n"), 0
    told = MistakeError(keys, mistake.problem)
    for end in range(1, min(len(lines), _LINES_SEARCHED) + 1 if keys else 0):
        try:
            so_far = tomllib.loads("\n".join(lines[:end]))
        except tomllib.TOMLDecodeError:
            continue  # inside a value that spans lines
        if _present(keys, so_far)[0] == keys:
            return InputError(f"{source}, line {begins + 1}, {told}")
        begins = end
    return InputError(f"{source}: {told}")
