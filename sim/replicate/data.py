"""Draws one replicate's data. Cells share each component whose settings they share."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from sim.declare import Data, Parameter, Sizes
from sim.replicate.calls import Caller, checked, private
from sim.study import Cell
from solvers import Design, Entries, Identity, MultiTask, as_design

T = TypeVar("T")
_shared_sizes = lru_cache(256)(Sizes)  # a key that is the same object compares quickly


class Replicate:
    def __init__(self, caller: Caller, number: int) -> None:
        self.number = number
        self._call = caller
        self._drawn: dict[tuple[Any, ...], Any] = {}
        self._cells: dict[int, Data] = {}

    def data(self, cell: Cell) -> Data:
        if (data := self._cells.get(cell.key)) is None:
            data = self._cells[cell.key] = self._data(cell)
        return data

    def _once(self, key: tuple[Any, ...], draw: Callable[[], T]) -> T:
        if key not in self._drawn:
            self._drawn[key] = draw()
        return self._drawn[key]  # type: ignore[no-any-return]

    def _data(self, cell: Cell) -> Data:
        clean, offers = self._once(("clean", cell.clean_key), lambda: self._clean(cell))
        offers["count"] = round(cell.epsilon * clean.y.size)
        y = self._call(cell.contamination, (cell.seed, self.number, "contamination"), offers)
        y = checked(y, clean.y.shape, "the contaminated y")
        return Data(clean.X, y, clean.y, clean.mean, clean.truth, clean.a, clean.sizes)

    def _clean(self, cell: Cell) -> tuple[Data, dict[str, Any]]:
        """The data before any contamination, and what a contamination may ask for."""
        seed, number = cell.seed, self.number
        truth_key = (seed, cell.truth.key, cell.redraw_truth)
        truth, a = self._once(("truth", *truth_key), lambda: self._truth(cell))
        shape = truth.coef.shape
        design_key = (seed, cell.design.key, shape)
        X, design = self._once(("design", *design_key), lambda: self._design(cell, shape))
        labels = design.label_shape
        mean, sizes = self._once(
            ("mean", *truth_key, *design_key),
            lambda: (checked(design.predict(truth.coef), labels, "X(Θ*)"), _sizes(design, truth)),
        )
        offers = {"X": X, "mean": mean, "truth": truth.coef, "size": labels}
        noise = self._call(cell.noise, (seed, number, "noise"), offers)
        y = checked(mean + checked(noise, labels, "the noise"), labels, "y")
        return Data(X, y, y, mean, truth, a, sizes), offers | {"y": y}

    def _truth(self, cell: Cell) -> tuple[Parameter, float]:
        number, component = (self.number, "truth") if cell.redraw_truth else (0, "fixed truth")
        drawn = self._call(cell.truth, (cell.seed, number, component), {})
        if not isinstance(drawn, tuple):
            coef = checked(drawn, None, "the truth")
            return Parameter(coef), float(np.abs(coef).max())
        low_rank, sparse = drawn
        low_rank = checked(low_rank, None, "the truth's B")
        sparse = checked(sparse, low_rank.shape, "the truth's Γ")
        return Parameter(low_rank + sparse, low_rank, sparse), float(np.abs(low_rank).max())

    def _design(self, cell: Cell, shape: tuple[int, ...]) -> tuple[Any, Design]:
        X = self._call(cell.design, (cell.seed, self.number, "design"), {"shape": shape})
        if not cell.design.ours:
            is_array = not isinstance(X, Design) and not hasattr(X, "tocsc")
            X = checked(X, None, "the design") if is_array else private(X)
        if isinstance(X, MultiTask) and X.n_tasks is None:
            X = MultiTask(X.X, shape[-1])
        design = as_design(X)
        if design.shape != shape:
            raise ValueError(f"the design is for shape {design.shape}, but the truth has {shape}")
        return X, design


def _sizes(design: Design, truth: Parameter) -> Sizes:
    kind: Any = "dense"
    entries_per_label = 1
    if isinstance(design, Entries | Identity):
        kind = "entries" if isinstance(design, Entries) else "identity"
        entries_per_label = math.prod(design.shape)
    elif isinstance(design, MultiTask):
        kind, entries_per_label = "multitask", design.shape[1]
    kappa = entries_per_label**-0.5
    return _shared_sizes(design.n_labels, design.shape, kind, kappa, truth.sparse is not None)
