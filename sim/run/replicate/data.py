"""Draws one replicate's data. Cells share each component whose settings they share."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from sim.declare import Data, Sizes, declared
from sim.estimate import Parameter
from sim.run.replicate.calls import Caller, checked, checked_factors, private
from sim.run.replicate.designs import differs
from sim.study import Call, Cell
from solvers import Design, Entries, Factors, Identity, MultiTask, as_design

T = TypeVar("T")


class Replicate:
    """`sample` is "" for the data to fit, or else "test " or "validation ", with its `rows`."""

    def __init__(self, caller: Caller, number: int) -> None:
        self.number = number
        self._call = caller
        self._drawn: dict[tuple[Any, ...], Any] = {}

    def data(self, cell: Cell, sample: str = "", rows: int = 0) -> Data:
        def draw() -> Data:
            return self._contaminate(cell, self.clean(cell, sample, rows), sample)

        return self._once(("data", cell.identity, sample, rows), draw)

    def clean(self, cell: Cell, sample: str = "", rows: int = 0) -> Data:
        of_truth = cell.seed, cell.truth.identity, cell.redraw_truth
        truth = self._once(("truth", *of_truth), lambda: self._truth(cell))
        shape = truth.compact.shape
        of_design = cell.seed, cell.design.identity, shape, sample, rows
        X, design, sizes = self._once(
            ("design", *of_design), lambda: self._design(cell, shape, sample, rows)
        )

        def draw() -> Data:
            labels = design.label_shape
            mean = checked(design.predict(truth.compact), labels, "X(Θ*)")
            offers = {"X": X, "mean": mean, "size": labels} | _truth_for(cell.noise, truth)
            noise = self._call(cell.noise, (cell.seed, self.number, f"{sample}noise"), offers)
            y = checked(mean + checked(noise, labels, "the noise"), labels, "y")
            known = replace(sizes, decomposition=truth.sparse is not None)
            return Data(X, y, y, mean, truth, math.nan if truth.factors else truth.largest, known)

        return self._once(("clean", *of_truth, *of_design, cell.noise.identity), draw)

    def _once(self, key: tuple[Any, ...], draw: Callable[[], T]) -> T:
        if key not in self._drawn:
            self._drawn[key] = draw()
        return self._drawn[key]  # type: ignore[no-any-return]

    def _contaminate(self, cell: Cell, clean: Data, sample: str) -> Data:
        law, key = cell.contamination, (cell.seed, self.number, f"{sample}contamination")
        offers = {"X": clean.X, "y": clean.y, "mean": clean.mean} | _truth_for(law, clean.truth)
        offers["count"] = round(cell.epsilon * clean.y.size)
        with self._call.prepared(law, key, offers) as (function, _, given):
            result = function(**given)
        X, y = given.get("X", clean.X), given.get("y") if result is None else result
        if isinstance(y, tuple) and len(y) == 2 and np.ndim(y[1]) > 0:
            X, y = y
        y = checked(y, clean.y.shape, "the contaminated y")
        if X is clean.X or not differs(X, clean.X):
            return Data(clean.X, y, clean.y, clean.mean, clean.truth, clean.a, clean.sizes)
        X, design = _usable(X, clean.sizes.shape, "the contaminated X", is_ours=False)
        if design.label_shape != y.shape:
            raise ValueError(
                f"the contaminated X is for {design.label_shape} labels, not {y.shape}"
            )
        return replace(clean, X=X, y=y, X_before=clean.X)

    def _truth(self, cell: Cell) -> Parameter:
        number, component = (self.number, "truth") if cell.redraw_truth else (0, "fixed truth")
        drawn = self._call(cell.truth, (cell.seed, number, component), {})
        if isinstance(drawn, Factors):
            return Parameter(checked_factors(drawn, "the truth"))
        if not isinstance(drawn, tuple):
            return Parameter(checked(drawn, None, "the truth"))
        low_rank, sparse = drawn
        low_rank = checked(low_rank, None, "the truth's B")
        sparse = checked(sparse, low_rank.shape, "the truth's Γ")
        return Parameter(low_rank + sparse, low_rank, sparse)

    def _design(
        self, cell: Cell, shape: tuple[int, ...], sample: str, rows: int
    ) -> tuple[Any, Design, Sizes]:
        law, offers = cell.design, {"shape": shape, "held_out": rows}
        if rows and "held_out" not in law.asks and "n" in law.arguments:
            law = replace(law, arguments=law.arguments | {"n": rows})
        X = self._call(law, (cell.seed, self.number, f"{sample}design"), offers)
        X, design = _usable(X, shape, "the design", law.ours)
        if rows and not law.ours and not differs(X, self.clean(cell).X):
            warnings.warn(
                f"the design is fixed, so the {sample}rows are the fitted rows, with new noise",
                stacklevel=1,
            )
        return X, design, self._sizes(law, design)

    def _sizes(self, law: Call, design: Design) -> Sizes:
        kind: Any = "dense"
        entries_per_label = 1
        if isinstance(design, Entries | Identity):
            kind = "entries" if isinstance(design, Entries) else "identity"
            entries_per_label = design.size
        elif isinstance(design, MultiTask):
            kind, entries_per_label = "multitask", design.shape[1]
        kappa = entries_per_label**-0.5
        if kind in ("dense", "multitask") and not declared(self._call.function(law), "standard"):
            kappa = math.sqrt(design.square_sum / (design.n_labels * design.size))
        return Sizes(design.n_labels, design.shape, kind, kappa, False)


def _truth_for(law: Call, truth: Parameter) -> dict[str, Any]:
    return {"truth": truth.coef} if "truth" in law.asks else {}


def _usable(X: Any, shape: tuple[int, ...], what: str, is_ours: bool) -> tuple[Any, Design]:
    if not is_ours:
        is_array = not isinstance(X, Design) and not hasattr(X, "tocsc")
        X = checked(X, None, what) if is_array else private(X)
    if isinstance(X, MultiTask):  # anew, since it may have been edited in place
        X = MultiTask(X.X, X.n_tasks or shape[-1])
    elif isinstance(X, Entries) and not is_ours:
        X = Entries(X.rows, X.cols, (X.shape[0], X.shape[1]))
    design = as_design(X)
    if design.shape != shape:
        raise ValueError(f"{what} is for shape {design.shape}, but the truth has {shape}")
    return X, design
