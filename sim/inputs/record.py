"""Records the files and packages that users' code really uses, as a compiler's dependency file.

Each is credited to the target being called and to every function of the user's on the stack, so
a file that a shared helper reads once counts for all of the helper's callers.
"""

import contextlib
import json
import os
import re
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from os.path import abspath
from pathlib import Path
from typing import Any, ClassVar

import psutil

from sim.errors import RunError
from sim.inputs.definitions import Definitions
from sim.inputs.named import NAMED, SCRIPT, files_ending, files_named, texts_in, words_of
from sim.inputs.sources import Importer, Sources, is_own, short_name
from sim.inputs.versions import PACKAGE, stamp, stamp_of, versions
from sim.study import Call

SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/run/", "/usr/lib", "/usr/bin/", "/usr/share/")
COMMANDS = {"subprocess.Popen": 1, "os.posix_spawn": 1, "os.system": 0, "ctypes.dlopen": 0}
CLOCK_LAG = 0.05  # file times come from a coarser clock


@dataclass
class _Use:
    stamp: str | None
    is_read: bool  # else it was only named, and may be where the output goes
    is_fresh: bool  # it was written during the call
    owners: set[str] = field(default_factory=set)


class Record:
    _active: ClassVar["Record | None"] = None
    _is_hooked: ClassVar[bool] = False

    def __init__(self, sources: Sources) -> None:
        self._sources, self._created = sources, time.time()
        self._modules = dict(sources.modules)
        self._used: dict[str, set[str]] = defaultdict(set)  # by a target, a function or a module
        self._links: dict[str, frozenset[str] | None] = {}  # the names that a module mentions
        self._stamps: dict[str, str | None] = {}
        self._module_of: dict[str, str] = {}
        self._outputs: set[str] = set()
        self._pending: dict[str, _Use] = {}
        self._named: dict[int, list[str]] = {}
        self._answers: dict[tuple[str, ...], str] = {}
        self._target = ""
        self._start = 0.0
        self._on_disk = {n: stamp_of(m.source) for n, m in self._modules.items() if stamp(m.file)}
        uninstall()
        for name in self._modules:
            sys.modules.pop(name, None)
        sys.meta_path.insert(0, Importer(self._modules, self._imported))
        if not Record._is_hooked:
            sys.addaudithook(_audit)
            Record._is_hooked = True

    @contextlib.contextmanager
    def watching(self, call: Call) -> Iterator[None]:
        """Raises a RunError if something that the call used has changed during the run."""
        self._start, children = max(time.time() - CLOCK_LAG, self._created), _children_work()
        self._target, self._pending = call.target, {}
        for name in self._names_in(call):
            self._note(name, [call.target], is_read=False)
        before, Record._active = Record._active, self
        try:
            yield
        finally:
            Record._active = before
            self._settle()
            # A child process imports from the disk, not from the run's copy.
            for name in self._sources.reach[call.target].modules & self._on_disk.keys():
                file = self._modules[name].file
                if stamp(file) != self._on_disk[name] and (
                    children != _children_work() or psutil.Process().children()
                ):
                    raise changed(short_name(file, self._sources.root))

    def add(self, name: str) -> None:
        """Count a file that no event shows as an input of the target being called."""
        with self._unwatched():
            self._credit(name, stamp(name), [self._target])

    def opened(self, file: str) -> None:
        """Note a file that R has opened during the call, to read or to write."""
        with self._unwatched():
            if stamp(file):
                self._note(file, [self._target], is_read=False)

    def inputs(self, calls: Iterable[Call]) -> str:
        """All that these calls have used beyond their fingerprints, as JSON."""
        if not self._used:
            return "{}"
        targets = tuple(call.target for call in calls if call.target in self._sources.reach)
        if targets not in self._answers:
            used = {name for target in targets for name in self._used_by(target)} - self._outputs
            self._answers[targets] = json.dumps({n: self._stamps[n] for n in sorted(used)})
        return self._answers[targets]

    def _used_by(self, target: str) -> set[str]:
        reach = self._sources.reach[target]
        owners, todo = {target}, [reach.names]
        while todo:
            names = todo.pop()
            new = set(self._used if names is None else names) - owners
            owners |= new
            todo += [self._links[name] for name in new if name in self._links]
        used = {name for owner in owners for name in self._used.get(owner, ())}
        return {name for name in used if self._module_of.get(name) not in reach.modules}

    def event(self, event: str, arguments: tuple[Any, ...]) -> None:
        with self._unwatched():
            if (owners := self._owners()) is None:
                return
            if event in COMMANDS:
                for name in files_named(words_of(arguments[COMMANDS[event]])):
                    self._note(name, owners, is_read=False)
            elif not isinstance(file := arguments[event == "os.rename"], int):
                flags = arguments[2] if event == "open" else os.O_WRONLY
                if flags & (os.O_WRONLY | os.O_CREAT):
                    self._outputs.add(_name(file))
                    self._answers.clear()
                else:
                    self._note(file, owners, is_read=not flags & os.O_RDWR)

    def _imported(self, name: str) -> None:
        if Record._active is not self:
            return
        with self._unwatched():
            own, reach = self._modules.get(name), self._sources.reach[self._target]
            if own is None and ("." in name or name in reach.imports):
                return
            if (owners := self._owners()) is None:
                return
            owners.append(name.rpartition(".")[2])
            if name in reach.modules:
                self._credit_module(name, owners)
                return
            found = Definitions(self._modules, [name], [*_defined(own)])
            self._links[owners[-1]] = found.reach.names
            for module in found.reach.modules:
                self._credit_module(module, owners)
            for package, version in versions(found.packages).items():
                self._credit(PACKAGE + package, version, owners)

    def _credit_module(self, name: str, owners: list[str]) -> None:
        module = self._modules[name]
        if module.source or Path(module.file).exists():
            file = short_name(module.file, self._sources.root)
            self._module_of[file] = name
            self._credit(file, stamp_of(module.source), owners)

    def _owners(self) -> list[str] | None:
        """None while a library is being imported, or a traceback is being shown."""
        owners = [self._target]
        frame: Any = sys._getframe()
        while frame := frame.f_back:
            module, name = frame.f_globals.get("__name__", ""), frame.f_code.co_qualname
            if module in self._modules:
                is_followed = module in self._sources.reach[self._target].modules
                whole = name == "<module>" or not is_followed
                owners.append(module.rpartition(".")[2] if whole else name.partition(".")[0])
            elif len(owners) == 1 and (
                module == "linecache" or (name == "<module>" and not module.startswith("__"))
            ):
                return None
        return owners

    def _note(self, file: Any, owners: Iterable[str], is_read: bool) -> None:
        full = abspath(os.fsdecode(file))  # noqa: PTH100
        if is_own(full) and not full.startswith(SYSTEM) and "__pycache__" not in full:
            name = _name(full)
            if (
                name not in self._outputs
                and name not in self._module_of
                and not Path(full).is_dir()
            ):
                use = _Use(stamp(name), is_read, _modified(name) >= self._start)
                self._pending.setdefault(name, use).owners.update(owners)

    def _settle(self) -> None:
        """Tell the call's inputs from what it made, perhaps through another process."""
        for name, use in self._pending.items():
            was_read = use.is_read and use.stamp is not None
            moved = not was_read and (stamp(name) != use.stamp or _modified(name) >= self._start)
            is_made = use.is_fresh or (moved and not SCRIPT.fullmatch(name))
            if name not in self._stamps and is_made and not was_read:
                self._outputs.add(name)
            if name not in self._outputs and (name in self._stamps or not is_made):
                self._credit(name, use.stamp, use.owners)
                if moved and stamp(name) != use.stamp:
                    raise changed(name)

    def _credit(self, name: str, state: str | None, owners: Iterable[str]) -> None:
        if self._stamps.setdefault(name, state) != state:
            raise changed(name)
        for owner in owners:
            if name not in self._used[owner]:
                self._used[owner].add(name)
                self._answers.clear()

    def _names_in(self, call: Call) -> list[str]:
        if call.identity not in self._named:
            texts = self._sources.reach[call.target].files
            named = [*filter(NAMED.fullmatch, texts), *files_ending(texts)]
            self._named[call.identity] = files_named([*named, *texts_in(call.arguments)])
        return self._named[call.identity]

    @contextlib.contextmanager
    def _unwatched(self) -> Iterator[None]:
        before, Record._active = Record._active, None
        try:
            yield
        finally:
            Record._active = before


def changed(name: str) -> RunError:
    return RunError(f"{name} changed during the run, or differs between machines")


def uninstall() -> None:
    for importer in [finder for finder in sys.meta_path if isinstance(finder, Importer)]:
        sys.meta_path.remove(importer)
        for name in importer.modules:
            sys.modules.pop(name, None)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if Record._active and (event in ("open", "os.rename") or event in COMMANDS):
        Record._active.event(event, arguments)


def _name(file: Any) -> str:
    return short_name(abspath(os.fsdecode(file)), Path.cwd())  # noqa: PTH100


def _modified(name: str) -> float:
    try:
        return Path(name).stat().st_mtime
    except (OSError, ValueError):
        return 0.0


def _children_work() -> Any:
    """Changes whenever a child process ends."""
    if sys.platform == "win32":
        return object()
    import resource

    return resource.getrusage(resource.RUSAGE_CHILDREN)


def _defined(module: Any) -> list[str]:
    return re.findall(r"\w+", module.source.decode(errors="replace")) if module else []
