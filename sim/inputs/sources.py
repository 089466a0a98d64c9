"""Users' code as it was when the run began. Workers import this copy, wherever they run."""

import importlib.abc
import importlib.util
import linecache
import pickle
import pkgutil
import sys
import sysconfig
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from sim.inputs.versions import PRODUCT, product_folder


@dataclass(frozen=True)
class Module:
    source: bytes
    file: str
    folders: list[str] | None  # of a package


@dataclass(frozen=True)
class Reach:
    """What a target's text shows that it uses. Its fingerprint covers this much."""

    modules: frozenset[str] = frozenset()
    names: frozenset[str] | None = frozenset()  # None if it looks names up as it runs
    files: frozenset[str] = frozenset()  # texts in it that could name a data file
    imports: frozenset[str] = frozenset()


@dataclass
class Sources:
    root: Path  # the folder where the run began
    product: int  # with `versions`, what every worker must share
    versions: dict[str, str | None] = field(default_factory=dict)
    path: list[str] | None = None  # the run's sys.path, for workers on its machine
    modules: dict[str, Module] = field(default_factory=dict)
    pickles: dict[str, bytes] = field(default_factory=dict)  # of functions that have no file
    scripts: dict[str, bytes] = field(default_factory=dict)  # the R file of each R target
    reach: dict[str, Reach] = field(default_factory=dict)

    def load(self, target: str) -> Any:
        if target in self.pickles:
            return pickle.loads(self.pickles[target])
        return pkgutil.resolve_name(target)


class Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports users' modules from their text, which it keeps, and never from cached bytecode."""

    def __init__(self, modules: dict[str, Module], seen: Callable[[str], None] | None = None):
        self.modules, self._seen = modules, seen

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        module = find_module(self.modules, name, path)
        if self._seen:
            self._seen(name)
        if module is None:
            return None
        return importlib.util.spec_from_file_location(
            name, module.file, loader=self, submodule_search_locations=module.folders
        )

    def exec_module(self, module: ModuleType) -> None:
        own = self.modules[module.__name__]
        text = importlib.util.decode_source(own.source)
        linecache.cache[own.file] = (len(text), None, text.splitlines(keepends=True), own.file)
        exec(compile(text, own.file, "exec"), module.__dict__)


def find_module(known: dict[str, Module], name: str, within: Sequence[str] | None) -> Module | None:
    """The user's module of that name, which is read into `known` the first time."""
    if name not in known and (spec := find_spec(name, within)):
        locations = spec.submodule_search_locations
        folders = None if locations is None else list(locations)
        file = spec.origin or str(Path(*(folders or [])[:1], "__init__.py"))
        if (spec.origin or folders) and is_own(file) and file.endswith(".py"):
            known[name] = Module(Path(file).read_bytes() if spec.origin else b"", file, folders)
    return known.get(name)


def find_spec(name: str, within: Sequence[str] | None) -> ModuleSpec | None:
    """Unlike importlib's, this ignores what was imported earlier, and imports no parent."""
    if within is not None:
        return importlib.machinery.PathFinder.find_spec(name.rpartition(".")[2], list(within))
    finders = [finder for finder in sys.meta_path if not isinstance(finder, Importer)]
    return next(filter(None, (finder.find_spec(name, None) for finder in finders)), None)


def is_own(file: str) -> bool:
    """Whether a file, given by its full path, is the user's and not part of some installation."""
    installed = "site-packages" in file or "dist-packages" in file
    return Path(file).is_absolute() and not installed and not file.startswith(_installations())


@cache
def _installations() -> tuple[str, ...]:
    folders = [Path(sysconfig.get_path("stdlib")), *map(product_folder, PRODUCT)]
    return tuple(str(Path(folder, "_"))[:-1] for folder in folders)


def is_r(target: str) -> bool:
    return target.rpartition(":")[0].lower().endswith(".r")


def short_name(file: str, root: Path) -> str:
    """Relative where it can be, so that a project can move with its store."""
    path = Path(file)
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else file
