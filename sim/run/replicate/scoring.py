"""Scores an estimate. A metric that fails costs only its own value."""

import math
from typing import Any

import numpy as np

from sim.estimate import Parameter
from sim.run.replicate.calls import Caller
from sim.run.replicate.data import Replicate
from sim.study import Cell, Score


class Scorer:
    def __init__(
        self, call: Caller, cell: Cell, replicate: Replicate, estimate: Parameter, seconds: Any
    ) -> None:
        self._call, self._cell, self._replicate = call, cell, replicate
        data = replicate.data(cell)
        self._offers: dict[str, Any] = estimate.results()
        self._offers |= {"estimate": estimate, "seconds": seconds}
        self._offers |= {"X": data.X, "y": data.y, "data": data}

    def __call__(self, metric: Score) -> float | bool | None:
        """None where the metric does not apply."""
        offers = self._offers
        # A matrix in factors is formed only for a metric that asks.
        if "truth" in metric.call.asks:
            offers["truth"] = offers["data"].truth.coef
        if "coef" in metric.call.asks:
            offers["coef"] = offers["estimate"].coef
        for name in metric.needs:
            if name not in offers:
                return None
        if metric.n_test:
            test = self._replicate.clean(self._cell, "test ", metric.n_test)
            offers = offers | {"X_test": test.X, "y_test": test.y, "mean_test": test.mean}
        value = self._call(metric.call, (self._cell.seed, self._replicate.number, "metric"), offers)
        if value is None or type(value) is float:
            return value
        array = np.asarray(value)
        if array.dtype.kind not in "fiubO" or array.size != 1:
            raise ValueError(f"it must return one number, not {str(value)[:40]}")
        return bool(array.item()) if array.dtype == bool else float(array.item())


def is_failure(value: float | bool | None) -> bool:
    return value is not None and not math.isfinite(value)
