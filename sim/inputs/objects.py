"""Fingerprints of objects that have no file, such as a notebook's functions.

A pickle would not do: it holds line numbers, random class ids and sets in any order.
"""

import dis
import sys
from collections.abc import Callable, Iterator
from functools import reduce
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from sim.inputs.versions import stamp_of
from sim.study import digest

_INCIDENTAL = {
    *("__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl"),
    *("__annotations__", "__annotations_cache__", "__annotate_func__"),
}


def is_importable(value: Any) -> bool:
    module = getattr(value, "__module__", None) or "__main__"
    path = getattr(value, "__qualname__", "").split(".")
    found = reduce(lambda owner, name: getattr(owner, name, None), path, sys.modules.get(module))
    return module != "__main__" and found is value


class Walk:
    """Digests values, and notes the modules and names that they refer to."""

    def __init__(self, by_name: Callable[[Any], bool] = is_importable) -> None:
        self.modules: set[str] = set()
        self.names: set[str] = set()
        self.texts: set[str] = set()
        self._by_name = by_name
        self._done: dict[int, tuple[Any, int]] = {}  # holds each value, so that its id lasts

    def __call__(self, value: Any) -> Any:
        if isinstance(value, str):
            self.texts.add(value)
        if type(value) in (type(None), bool, int, float, complex, str):
            return repr(value)
        if id(value) not in self._done:
            self._done[id(value)] = value, 0  # what a cycle finds
            self._done[id(value)] = value, digest(type(value).__name__, self._content(value))
        return self._done[id(value)][1]

    def _content(self, value: Any) -> Any:
        if type(value) in (bytes, bytearray):
            return stamp_of(value)
        if type(value) in (list, tuple):
            return [*map(self, value)]
        if type(value) is dict:
            return [(self(key), self(item)) for key, item in value.items()]
        if type(value) in (set, frozenset):
            return sorted(str(self(item)) for item in value)
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return str(value.dtype), value.shape, stamp_of(value.tobytes())
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return value.__name__
        if isinstance(value, CodeType):
            return self._code(value)
        if callable(value) and self._by_name(value):
            self.modules.add(value.__module__)
            self.names.update(value.__qualname__.split("."))
            return value.__module__, value.__qualname__
        if isinstance(value, FunctionType):
            used = {i.argval for i in _instructions(value.__code__) if i.opname == "LOAD_GLOBAL"}
            found = {name: value.__globals__.get(name) for name in sorted(used)}
            parts = value.__code__, value.__defaults__, value.__kwdefaults__, value.__closure__
            return self((*parts, found, vars(value)))
        if isinstance(value, type):
            if value.__module__ == "builtins":
                return value.__name__
            members = {k: v for k, v in sorted(vars(value).items()) if k not in _INCIDENTAL}
            return value.__name__, self(value.__bases__), self(members)
        if hasattr(value, "py_func"):  # compiled by numba
            return self(value.py_func), self(value.targetoptions)
        reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
        parts = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(parts, str):
            return parts, self(getattr(value, "__wrapped__", None))
        return [self(list(part) if isinstance(part, Iterator) else part) for part in parts]

    def _code(self, code: CodeType) -> Any:
        self.names.update(code.co_names)
        imported = [i.argval for i in dis.get_instructions(code) if i.opname == "IMPORT_NAME"]
        self.modules.update(f"{module}.{name}" for module in imported for name in code.co_names)
        counts = code.co_argcount, code.co_kwonlyargcount, code.co_posonlyargcount
        names = code.co_names, code.co_varnames, code.co_freevars
        return counts, names, self((code.co_code, code.co_exceptiontable, code.co_consts))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def difference(held: ModuleType, fresh: ModuleType, names: frozenset[str] | None) -> str | None:
    """An attribute, among these names, that was changed since the module was imported."""
    for name, value in vars(held).items():
        if name.startswith("__") or isinstance(value, ModuleType):
            continue
        if (names is None or name in names) and _state(value) != _state(vars(fresh).get(name)):
            return name
    return None


def _state(value: Any) -> Any:
    """Functions count by name and defaults: their text is always taken from the file."""
    walk = Walk(lambda each: "<" not in getattr(each, "__qualname__", "<"))
    members = vars(value) if isinstance(value, type) else {}
    plain = {name: member for name, member in members.items() if not name.startswith("_")}
    try:
        return walk((value, plain))
    except Exception:  # such as a lock or an open file, which cannot be compared
        return None
