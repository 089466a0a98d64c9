"""Calls a law, a method or a metric, so that a user's cannot affect any other fit."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sim.declare import Array
from sim.replicate.streams import seed_globals, stream
from sim.sources import Sources
from sim.study import Call
from solvers import clock

StreamKey = tuple[int, int, str]


class Caller:
    def __init__(self, sources: Sources) -> None:
        sources.install()
        self._sources = sources
        self._functions: dict[str, Any] = {}
        self.started = 0.0  # when the latest call of a method began
        self.trial = 0  # of which `watch` is told before each call of a user's code
        self.watch: Callable[[int], None] = lambda trial: None

    def function(self, call: Call) -> Any:
        if call.target not in self._functions:
            self._functions[call.target] = self._sources.load(call.target)
        return self._functions[call.target]

    def __call__(self, call: Call, key: StreamKey, offers: Mapping[str, Any], *first: Any) -> Any:
        function = self.function(call)
        arguments = call.arguments.copy()
        for name in call.asks:
            if name != "rng":
                arguments[name] = offers[name]
        if not call.ours:
            first, arguments = tuple(map(private, first)), private(arguments)
            seed_globals(*key)
            self.watch(self.trial)
        if "rng" in call.asks:
            arguments["rng"] = stream(*key)
        if key[2] == "method":
            self.started = clock()
        return function(*first, **arguments)


def private(value: Any) -> Any:
    """A copy that its receiver may change."""
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, dict):
        return {name: private(item) for name, item in value.items()}
    return copy.deepcopy(value)


def checked(value: Any, shape: tuple[int, ...] | None, what: str) -> Array:
    """The result as a read-only array of our own, or an error that says what is wrong with it."""
    array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
    if array.dtype.kind not in "fiub":
        found = "complex numbers" if array.dtype.kind == "c" else type(value).__name__
        raise ValueError(f"{what} must be an array of real numbers, not {found}")
    if shape is not None and array.shape != shape:
        raise ValueError(f"{what} has shape {array.shape}, not {shape}")
    array = array.astype(np.float64)
    if np.count_nonzero(np.isfinite(array)) < array.size:  # quicker than `all` on small arrays
        raise ValueError(f"{what} holds NaN or infinity")
    array.setflags(write=False)
    return array
