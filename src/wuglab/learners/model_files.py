"""Running a user's file of models, which may import the files beside it."""

import ast
import importlib.util
import re
import sys
import uuid
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from itertools import permutations
from pathlib import Path
from site import getsitepackages, getusersitepackages
from types import CodeType, ModuleType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import cloudpickle

from wuglab.errors import InputError, users_code

# Code that keeps to these libraries, and names no way to a file, depends on its text alone.
_PURE_LIBRARIES = frozenset(
    "__future__ abc bisect collections copy dataclasses enum functools heapq itertools math "  # noqa: SIM905
    "numba numpy operator random scipy statistics time typing warnings wuglab".split()
)
_REACHES_OUTSIDE = re.compile(
    r".*(open|load|file|path).*|read.*|.*_read|genfromtxt|fromregex|memmap|datasource|datasets"
    r"|io|os|sys|ctypes.*|eval|exec|input|getattr|attrgetter|__import__|__builtins__",
    re.IGNORECASE,
)
_FILE_NAME = re.compile(r"[^\n]*(\.[a-z]\w{0,7}|/)|[.~]*/[^\n]*", re.IGNORECASE)


class Setting(NamedTuple):
    """What another process needs, to import what the models' files import here."""

    edition: str = ""  # new whenever a file is run
    folder: Path | None = None  # of the latest file
    homes: tuple[tuple[str, Path], ...] = ()  # each module that a file imports, and its folder
    paths: tuple[str, ...] = ()  # what the files themselves added to sys.path


class _Sources(NamedTuple):
    folder: Path
    texts: dict[Path, bytes]  # a file, and all that it imports from its folder
    neighbours: set[str]  # the names of those modules
    elsewhere: set[str]  # the other modules that they import
    closed: bool  # whether they depend on nothing else that can change

    def claims(self, name: str) -> bool:
        """Whether a module of that name may mean something here."""
        return name in self.elsewhere or _beside(name, self.folder) is not None


class _FreshLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        # Python's bytecode cache misses a quick edit of the same length.
        return self.source_to_code(self.get_data(self.path), self.path)


@dataclass
class _Neighbours:
    """Finds the modules beside models' files. Unlike sys.path, it lets none hide a library."""

    setting: Setting = field(default_factory=Setting)
    found: set[str] = field(default_factory=set)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        if path is None:
            folder = dict(self.setting.homes).get(name, self.setting.folder)
            spec = _beside(name, folder) if folder else None
        elif name.partition(".")[0] in self.found:
            spec = PathFinder.find_spec(name, path)
        else:
            return None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _FreshLoader(name, spec.loader.path)
        if spec:
            self.found.add(name.partition(".")[0])
        return spec


_NEIGHBOURS = _Neighbours()
_SOURCES: WeakKeyDictionary[type, _Sources] = WeakKeyDictionary()


def current_setting() -> Setting:
    return _NEIGHBOURS.setting


def enter(setting: Setting, also_stale: Iterable[str] = ()) -> None:
    """From now on, the modules beside the models' files are imported afresh."""
    if setting == _NEIGHBOURS.setting:
        return
    stale = _NEIGHBOURS.found | set(also_stale)
    for name in [name for name in list(sys.modules) if name.partition(".")[0] in stale]:
        del sys.modules[name]
    _NEIGHBOURS.setting, _NEIGHBOURS.found = setting, set()
    sys.path[:0] = [path for path in setting.paths if path not in sys.path]
    if _NEIGHBOURS not in sys.meta_path:
        sys.meta_path.insert(0, _NEIGHBOURS)


def run_file(path: Path) -> ModuleType:
    """Runs it again on every call, with the files that it imports from its folder."""
    file, before, known_paths = path.resolve(), current_setting(), set(sys.path)
    importlib.invalidate_caches()
    sources = _sources_of(file)
    homes = {name: home for name, home in before.homes if not sources.claims(name)}
    homes |= dict.fromkeys(sources.neighbours, file.parent)
    enter(
        Setting(uuid.uuid4().hex, file.parent, (*homes.items(),), before.paths), sources.neighbours
    )
    name = f"wuglab_user_{zlib.crc32(bytes(file)):08x}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    with users_code(str(path)):
        exec(compile(sources.texts[file], str(path), "exec"), vars(module))
    added = tuple(each for each in sys.path if each not in known_paths)
    _NEIGHBOURS.setting = current_setting()._replace(paths=(*added, *before.paths))
    cloudpickle.register_pickle_by_value(module)  # workers cannot import it by name
    own = {name, *sources.neighbours}
    for value in vars(module).values():
        if isinstance(value, type) and value.__module__.partition(".")[0] in own:
            _SOURCES[value] = sources
    return module


def whole_source(kind: type) -> list[bytes] | None:
    """All the text that a class from a model's file depends on, or None if that is not known."""
    sources = _SOURCES.get(kind)
    return list(sources.texts.values()) if sources and sources.closed else None


def require_distinct_neighbours(kinds: Iterable[type]) -> None:
    """Python has one module of each name, so one model would be handed the other's."""
    for one, other in permutations([_SOURCES[kind] for kind in kinds if kind in _SOURCES], 2):
        for name in one.neighbours:
            if one.folder != other.folder and other.claims(name):
                raise InputError(
                    f"The models in {one.folder} and {other.folder} have two different modules "
                    f"called '{name}'. Rename one."
                )


def _beside(name: str, folder: Path) -> ModuleSpec | None:
    if name in sys.stdlib_module_names or name in ("wuglab", "__main__"):
        return None
    spec = PathFinder.find_spec(name, [str(folder)])
    if spec is None or PathFinder.find_spec(name, [*getsitepackages(), getusersitepackages()]):
        return None
    if spec.origin is None:  # a bare folder, which any real module of that name comes before
        real = PathFinder.find_spec(name)
        if real and real.origin:
            return None
        # As a plain list, or Python would look for it on sys.path again.
        spec.submodule_search_locations = list(spec.submodule_search_locations or ())
    return spec


def _sources_of(file: Path) -> _Sources:
    """Follows every import statement, those inside methods too."""
    texts, neighbours, elsewhere = dict[Path, bytes](), set[str](), set[str]()
    closed, waiting = True, [file]
    while waiting:
        if (each := waiting.pop()) in texts:
            continue
        texts[each] = each.read_bytes()
        try:
            nodes = list(ast.walk(ast.parse(texts[each])))
        except (SyntaxError, ValueError):  # it is compiled code, or running it will say more
            nodes, closed = [], False
        closed = closed and not any(map(_reaches_outside, nodes))
        for name in sorted(set(_imported(nodes))):
            if (spec := _beside(name, file.parent)) is None:
                elsewhere.add(name)
                continue
            neighbours.add(name)
            if spec.submodule_search_locations is None:
                waiting.append(Path(spec.origin or ""))
            else:
                waiting += sorted((file.parent / name).rglob("*.py"))
    closed = closed and elsewhere <= _PURE_LIBRARIES
    return _Sources(file.parent, texts, neighbours, elsewhere, closed)


def _imported(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _reaches_outside(node: ast.AST) -> bool:
    """It errs towards yes, which costs only the chance to resume a job."""
    match node:
        case ast.Constant(value=str(text)):
            return bool(_FILE_NAME.fullmatch(text))
        case (
            ast.Name(id=name)
            | ast.Attribute(attr=name)
            | ast.alias(name=name)
            | ast.ImportFrom(module=str(name))
        ):
            return any(map(_REACHES_OUTSIDE.fullmatch, name.split(".")))
    return False
