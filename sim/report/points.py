"""The estimates that a figure shows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sim.config.figures import QUANTILES, FigureSpec, listed
from sim.report import estimates
from sim.report.cells import Cells, Key, Measure
from sim.report.estimates import Array

DELTAS = (0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001)
REPLICATES_IN_TAIL = 20


@dataclass(frozen=True, eq=False)
class Point:
    key: Key
    value: float
    mcse: float
    low: float
    high: float
    used: int
    failed: int
    dominated: bool
    cells: tuple[int, ...]  # its own, then the baseline's
    measure: Measure = field(repr=False)
    influence: Array = field(repr=False)


def matches(key: Key, where: dict[str, Any]) -> bool:
    """A factor that does not apply to a method does not exclude it."""
    return all(
        key.get(name) is None or key[name] in listed(levels) for name, levels in where.items()
    )


def points_of(cells: Cells, spec: FigureSpec) -> list[Point]:
    if spec.kind != "quantiles":
        measure = cells.measure(spec.metric, QUANTILES.get(spec.statistic), spec.below)
        return _points(cells, spec, measure, {})
    points = []
    for delta in spec.deltas or DELTAS:
        found = _points(cells, spec, cells.measure(spec.metric, 1 - delta), {"delta": delta})
        supported = any(point.used * delta >= REPLICATES_IN_TAIL for point in found)
        if spec.deltas or supported or delta in DELTAS[:3]:
            points += found
    return points


def _points(cells: Cells, spec: FigureSpec, measure: Measure, extra: Key) -> list[Point]:
    sources: list[tuple[int, ...]]
    values = measure.values
    if spec.baseline is None:
        sources = [(i,) for i in range(len(cells.keys))]
        found = measure.estimator(values)
    else:
        others = [method for method in cells.study.methods if method != spec.baseline]
        sources = [pair for method in others for pair in cells.pairs(method, spec.baseline)]
        own, baseline = np.array(sources, dtype=int).reshape(-1, 2).T
        found = estimates.difference(measure.estimator, values[own], values[baseline])
    is_mean = measure.estimator in (estimates.mean, estimates.root_mean)
    dominated = estimates.dominated(values) & is_mean
    low, high = found.interval()
    points = []
    for i, source in enumerate(sources):
        applying = {name: x for name, x in cells.keys[source[0]].items() if x is not None}
        key = cells.keys[source[-1]] | applying | extra
        if matches(key, spec.where):
            value, mcse, *ends = (float(x[i]) for x in (found.value, found.mcse, low, high))
            failed, flagged = cells.failed[list(source)].sum(), dominated[list(source)].any()
            counts = int(found.used[i]), int(failed), bool(flagged)
            points.append(
                Point(
                    key, value, mcse, ends[0], ends[1], *counts, source, measure, found.influence[i]
                )
            )
    return points
