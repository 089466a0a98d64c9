"""Calls a law, a method or a metric, so that a user's cannot affect any other fit."""

import copy
import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from numba.core.caching import Cache

from sim.estimate import Array
from sim.inputs.record import Record
from sim.inputs.sources import Sources, is_own
from sim.run.replicate.streams import StreamKey, seed_globals, stream
from sim.study import Call
from solvers import Factors, clock


class Caller:
    def __init__(self, sources: Sources) -> None:
        _compile_own_code_anew()
        self.record = Record(sources)
        self._sources = sources
        self._functions: dict[str, Any] = {}
        self.seconds = 0.0  # that the latest call took
        self.trial = 0  # of which `watch` is told before each call of a user's code
        self.watch: Callable[[int | None], None] = lambda trial: None

    def function(self, call: Call) -> Any:
        if call.target not in self._functions:
            if script := self._sources.scripts.get(call.target):
                from sim.run.replicate.r import RMethod, start

                start()
                with self._recording(call):
                    self._functions[call.target] = RMethod(script, call.target, self.record)
            else:
                with self._recording(call):
                    self._functions[call.target] = self._sources.load(call.target)
        return self._functions[call.target]

    def __call__(self, call: Call, key: StreamKey, offers: Mapping[str, Any], *first: Any) -> Any:
        if call.target not in self._sources.reach and not first:  # our own law or metric
            return self.function(call)(**self._arguments(call, key, offers))
        with self.prepared(call, key, offers, *first) as (function, first, arguments):
            start = clock()
            result = function(*first, **arguments)
            self.seconds = clock() - start
        return result

    @contextmanager
    def prepared(
        self, call: Call, key: StreamKey, offers: Mapping[str, Any], *first: Any
    ) -> Iterator[tuple[Any, tuple[Any, ...], dict[str, Any]]]:
        """The function and its arguments, for a block that counts as the call."""
        function, arguments = self.function(call), self._arguments(call, key, offers)
        if not call.ours:
            first = tuple(map(private, first))
            seed_globals(*key)
        if first or not call.ours:  # a method, ours too, may run past its time limit
            self.watch(self.trial)
        with self._recording(call):
            arguments |= {name: self._built(arguments[name]) for name in call.arguments}
            yield function, first, arguments

    def _arguments(self, call: Call, key: StreamKey, offers: Mapping[str, Any]) -> dict[str, Any]:
        arguments = call.arguments | {name: offers[name] for name in call.asks if name in offers}
        if not call.ours:
            arguments = private(arguments)
        if "rng" in call.asks:
            arguments["rng"] = stream(*key)
        if "population_rng" in call.asks:
            arguments["population_rng"] = stream(*key[:2], f"population {key[2].split()[-1]}")
        return arguments

    def _recording(self, call: Call) -> Any:
        return self.record.watching(call) if call.target in self._sources.reach else nullcontext()

    def _built(self, option: Any) -> Any:
        """An option with its `_target_`s built, as the estimator inside a search is."""
        if isinstance(option, list):
            return [self._built(item) for item in option]
        if not isinstance(option, dict):
            return option
        built = {name: self._built(item) for name, item in option.items()}
        if "_target_" not in built:
            return built
        target = self._sources.load(built.pop("_target_"))
        return target(**built) if built or isinstance(target, type) else target


@functools.cache
def _compile_own_code_anew() -> None:
    """numba's cache misses an edit to a callee or a global, so users' functions go without it."""

    def unless_own(method: Callable[..., Any]) -> Callable[..., Any]:
        def guarded(cache: Any, *arguments: Any) -> Any:
            is_users = is_own(cache._py_func.__code__.co_filename)
            return None if is_users else method(cache, *arguments)

        return guarded

    for name in ("load_overload", "save_overload"):
        setattr(Cache, name, unless_own(getattr(Cache, name)))


def private(value: Any) -> Any:
    """A copy that its receiver may change."""
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, dict):
        return {name: private(item) for name, item in value.items()}
    return copy.deepcopy(value)


def checked(value: Any, shape: tuple[int, ...] | None, what: str, finite: bool = True) -> Array:
    """The result as a read-only array of our own, or an error that says what is wrong with it."""
    array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
    if array.dtype.kind not in "fiub":
        found = "complex numbers" if array.dtype.kind == "c" else type(value).__name__
        raise ValueError(f"{what} must be an array of real numbers, not {found}")
    if shape is not None and array.shape != shape:
        raise ValueError(f"{what} has shape {array.shape}, not {shape}")
    array = array.astype(np.float64)
    if finite and np.count_nonzero(np.isfinite(array)) < array.size:
        raise ValueError(f"{what} holds NaN or infinity")
    array.setflags(write=False)
    return array


def checked_factors(factors: Factors, what: str) -> Factors:
    U, s, Vt = (checked(part, None, f"a factor of {what}") for part in factors)
    if (U.ndim, s.ndim, Vt.ndim) != (2, 1, 2) or not U.shape[1] == len(s) == len(Vt):
        raise ValueError(f"the factors of {what} have the shapes {U.shape}, {s.shape}, {Vt.shape}")
    return Factors(U, s, Vt)
