"""Scores an estimate. A metric that fails costs only its own value."""

import math
from typing import Any

import numpy as np

from sim.estimate import Parameter
from sim.run.replicate.calls import Caller
from sim.run.replicate.data import Replicate
from sim.study import Cell, Score


def score(
    call: Caller, metric: Score, cell: Cell, replicate: Replicate, estimate: Parameter, seconds: Any
) -> float | bool | None:
    """None where the metric does not apply."""
    data, offers = replicate.data(cell), estimate.results()
    offers |= {"truth": data.truth.coef, "X": data.X, "y": data.y, "seconds": seconds}
    offers |= {"estimate": estimate, "data": data}
    if any(name not in offers for name in metric.needs):
        return None
    if metric.n_test:
        test = replicate.clean(cell, "test ", metric.n_test)
        offers |= {"X_test": test.X, "y_test": test.y, "mean_test": test.mean}
    value = call(metric.call, (cell.seed, replicate.number, "metric"), offers)
    if value is None or type(value) is float:
        return value
    array = np.asarray(value)
    if array.dtype.kind not in "fiubO" or array.size != 1:
        raise ValueError(f"it must return one number, not {str(value)[:40]}")
    return bool(array.item()) if array.dtype == bool else float(array.item())


def is_failure(value: float | bool | None) -> bool:
    return value is not None and not math.isfinite(value)
