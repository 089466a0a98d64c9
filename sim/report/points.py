"""The estimates that a figure or a table shows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic

import numpy as np
import pandas as pd

from sim.config.displays import DisplaySpec, FigureSpec, Spec, listed
from sim.info import QUANTILES
from sim.report.factors import as_seen_by
from sim.report.labels import join
from sim.report.names import Names
from sim.stats import estimates
from sim.stats.cells import Cells, Key, Measure
from sim.stats.paired import difference

DELTAS = (0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001)
REPLICATES_IN_TAIL = 20


@dataclass(frozen=True, eq=False)
class Point:
    key: Key  # with its `metric`
    cells: tuple[int, ...]  # its own, then the baseline's
    measure: Measure = field(repr=False)
    value: float
    mcse: float
    low: float
    high: float
    sd: float  # of the single fits' values
    used: int
    failed: int
    dominated: bool


@dataclass(frozen=True)
class Selection(Generic[Spec]):
    """The points that a figure or table asks for. `spec` is cut to what the sweep can honour."""

    cells: Cells
    spec: Spec
    points: list[Point]
    unmet: dict[str, str]  # setting: why this sweep cannot honour it
    ignored: dict[str, str]  # the same, where a reader misses nothing by it
    notes: list[str]  # what was left out

    @cached_property
    def names(self) -> Names:
        return Names(self.cells, self.spec)

    @cached_property
    def keys(self) -> list[Key]:
        return [point.key for point in self.points]

    def scored(self) -> list[Point]:
        """The points, without any metric that a method never gives. The notes name those."""
        given = {(p.key["method"], p.key["metric"]) for p in self.points if p.used or p.failed}
        shown = {key["method"] for key in self.keys} if given else set()
        for metric in self.spec.shown_metrics():
            lacking = [
                m for m in self.cells.study.methods if m in shown and (m, metric) not in given
            ]
            if listing := join(self.names.level("method", method) for method in lacking).plain:
                self.notes.append(f"No value of {self.names.metric(metric).plain}: {listing}.")
        return [p for p in self.points if not given or (p.key["method"], p.key["metric"]) in given]

    def frame(self) -> pd.DataFrame:
        """The points, unrounded."""
        return pd.DataFrame(
            point.key
            | {"value": point.value, "mcse": point.mcse, "low": point.low, "high": point.high}
            | {"sd": point.sd, "replicates": point.used, "failed": point.failed}
            | {"dominated": point.dominated}
            for point in self.points
        )


def matches(key: Key, where: dict[str, Any]) -> bool:
    """A factor that does not apply to a method does not exclude it."""
    return all(
        key.get(name) is None or key[name] in listed(levels) for name, levels in where.items()
    )


def select(cells: Cells, spec: Spec) -> Selection[Spec]:
    unmet: dict[str, str] = {}
    spec = _with_baseline(cells, spec, unmet)
    cells = as_seen_by(spec, cells)
    cells.levels["metric"] = spec.shown_metrics()
    for name, levels in spec.where.items():
        if not any(k.get(name) is not None and matches(k, {name: levels}) for k in cells.keys):
            unmet["where"] = f"no cell has {name} = {levels}"
            spec = replace(spec, where={n: x for n, x in spec.where.items() if n != name})
    if not (points := _points_of(cells, spec)):
        unmet["where"] = "no cell meets all the conditions"
        points = _points_of(cells, spec := replace(spec, where={}, baseline=None))
    known = {"delta", *spec.shown_metrics()}
    for factor, level in {item for key in cells.keys for item in key.items()}:
        known.update([factor, *Names.spellings(factor, level)])
    unknown = ", ".join(sorted(spec.labels.keys() - known))
    ignored = {"labels": f"nothing is called {unknown}"} if unknown else {}
    return Selection(cells, spec, points, unmet, ignored, [])


def _with_baseline(cells: Cells, spec: Spec, unmet: dict[str, str]) -> Spec:
    """Choose a difference's baseline, or drop one that overrides have taken out of the study."""
    methods, baseline = list(cells.study.methods), spec.baseline
    if baseline is not None and baseline not in methods:
        unmet["baseline"] = f"the study has no method {baseline}"
        baseline = None
    if isinstance(spec, FigureSpec) and spec.kind == "difference" and baseline is None:
        baseline = methods[0]
    if baseline is not None and len(methods) < 2:
        unmet["kind"] = unmet["baseline"] = "a difference needs two methods"
        baseline = None
    changes: dict[str, Any] = {"baseline": baseline}
    if spec.baseline not in (None, baseline):
        changes["caption"] = None
        if isinstance(spec, FigureSpec):
            changes |= {"y_label": None, "y_min": None, "y_max": None, "rates": []}
    return replace(spec, **changes)


def _points_of(cells: Cells, spec: DisplaySpec) -> list[Point]:
    points = []
    if isinstance(spec, FigureSpec) and spec.kind == "quantiles":
        for delta in spec.deltas or DELTAS:
            extra = {"delta": delta, "metric": spec.metric}
            found = _points(cells, spec, cells.measure(spec.metric, 1 - delta), extra)
            supported = any(point.used * delta >= REPLICATES_IN_TAIL for point in found)
            if not (spec.deltas or supported or delta in DELTAS[:3]):
                break
            points += found
        return points
    for metric in spec.shown_metrics():
        level = QUANTILES.get(spec.statistic) if cells.has_quantiles(metric) else None
        is_across = isinstance(spec, FigureSpec) and metric == spec.x_metric
        measure = cells.measure(metric) if is_across else cells.measure(metric, level, spec.below)
        points += _points(cells, spec, measure, {"metric": metric})
    return points


def _points(cells: Cells, spec: DisplaySpec, measure: Measure, extra: Key) -> list[Point]:
    if spec.baseline is None:
        sources = np.arange(len(cells.keys))[:, None]
    else:
        sources = cells.pairs((m, spec.baseline) for m in cells.study.methods if m != spec.baseline)
    keys = [
        cells.keys[source[-1]] | {n: x for n, x in cells.keys[source[0]].items() if x is not None}
        for source in sources
    ]
    kept = [i for i, key in enumerate(keys) if matches(key, spec.where)]
    sources, values = sources[kept], measure.values[sources[kept, 0]]
    if spec.baseline is None:
        found = measure.estimator(values)
    else:
        found = difference(measure.estimator, values, measure.values[sources[:, 1]])
        with np.errstate(invalid="ignore"):
            values = values - measure.values[sources[:, 1]]
    columns: list[Any] = [
        *(found.value, found.mcse, found.low, found.high),
        *(estimates.standard_deviation(values).value, found.used),
        *(measure.failed[sources].sum(axis=1), measure.dominated()[sources].any(axis=1)),
    ]
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [
        Point(keys[i] | extra, tuple(source), measure, *row)
        for i, source, row in zip(kept, sources.tolist(), rows, strict=True)
    ]
