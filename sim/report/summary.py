"""The tables behind a report: summaries, paired differences and messages."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from sim.config.figures import QUANTILES
from sim.info import summary_metrics
from sim.report import estimates
from sim.report.cells import Cells

ALWAYS = ("mse", "rmse")
_PAIRED = ["method", "baseline", "metric", "value", "mcse", "low", "high", "replicates", "failed"]


def summary(cells: Cells) -> pd.DataFrame:
    """One row per cell, method and metric."""
    parts = []
    for metric in summary_metrics(cells.study.metrics):
        measure = cells.measure(metric)
        found = measure.estimator(measure.values)
        if not found.used.any() and metric not in ALWAYS:
            continue
        columns: dict[str, Any] = {
            "metric": metric,
            "value": found.value,
            "mcse": found.mcse,
            "replicates": found.used,
            "failed": cells.failed,
            "dominated": estimates.dominated(measure.values) & (not found.is_proportion),
        }
        for name, level in QUANTILES.items():
            measure = cells.measure(metric, level)
            found = measure.estimator(measure.values)
            columns |= {name: found.value, f"{name}_mcse": found.mcse}
        parts.append(cells.table.assign(**columns))
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)


def differences(cells: Cells, metrics: list[str]) -> pd.DataFrame:
    """Each method minus each earlier one, on the replicates where both succeeded."""
    measures = {metric: cells.measure(metric) for metric in dict.fromkeys([*ALWAYS, *metrics])}
    factors = cells.table.drop(columns="method")
    parts = []
    for baseline, method in combinations(cells.study.methods, 2):
        if not (pairs := cells.pairs(method, baseline)):
            continue
        own, other = np.array(pairs).T
        left, right = (factors.take(rows).reset_index(drop=True) for rows in (own, other))
        for metric, measure in measures.items():
            values = measure.values
            found = estimates.difference(measure.estimator, values[own], values[other])
            failed = cells.failed[own] + cells.failed[other]
            row = [method, baseline, metric, found.value, found.mcse, *found.interval()]
            columns: dict[str, Any] = dict(zip(_PAIRED, [*row, found.used, failed], strict=True))
            parts.append(left.where(left.notna(), right).assign(**columns))
    if not parts:
        return pd.DataFrame(columns=[*factors.columns, *_PAIRED])
    return pd.concat(parts, ignore_index=True)


def messages(cells: Cells, *, succeeded: bool) -> pd.DataFrame:
    """The distinct failures, or warnings of successful fits, with one example of each."""
    fits = cells.fits
    found = pd.DataFrame(
        {
            "method": fits["method"].array,
            "status": fits["status"].array,
            "message": fits["message"].astype(object).fillna("").array,
            "cell": cells.row,
            "replicate": fits["replicate"].array,
        }
    )
    found = found[cells.succeeded & (found["message"] != "") if succeeded else ~cells.succeeded]
    groups = found.groupby(["method", "status", "message"], observed=True, as_index=False)
    counted = groups.agg(
        fits=("cell", "size"), cell=("cell", "first"), replicate=("replicate", "first")
    )
    return counted.sort_values("fits", ascending=False, kind="stable")
