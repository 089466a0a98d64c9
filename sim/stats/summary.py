"""The tables behind a report: summaries, paired differences and messages."""

from collections.abc import Iterable
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from sim.info import QUANTILES, summary_metrics
from sim.stats.cells import Cells
from sim.stats.estimates import Estimates, Quantile
from sim.stats.paired import difference

ALWAYS = ("mse", "rmse")
_AT_ONCE = 1_000_000  # values; the pairs grow as the square of the methods


def _columns(found: Estimates) -> dict[str, Any]:
    return {
        "value": found.value,
        "mcse": found.mcse,
        "low": found.low,
        "high": found.high,
        "replicates": found.used,
    }


def summary(cells: Cells) -> pd.DataFrame:
    """One row per cell, method and metric."""
    parts = []
    for metric in summary_metrics(cells.study.metrics):
        measure = cells.measure(metric)
        found = measure.estimator(measure.values)
        has_failed = measure.failed.sum() > (~cells.succeeded).sum()
        if not (found.used.any() or has_failed or metric in ALWAYS):
            continue
        columns = {"metric": metric, **_columns(found)}
        columns |= {"failed": measure.failed, "dominated": measure.dominated()}
        values = np.where(cells.has_quantiles(metric), measure.values, np.nan)
        for name, level in QUANTILES.items():
            found = Quantile(level)(values)
            columns |= {name: found.value, f"{name}_mcse": found.mcse}
        parts.append(cells.table.join(pd.DataFrame(columns)))
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)


def differences(cells: Cells, metrics: Iterable[str]) -> pd.DataFrame:
    """Each method minus each earlier one, on the replicates where both succeeded."""
    pairs = cells.pairs((late, early) for early, late in combinations(cells.study.methods, 2))
    left, right = (cells.table.take(rows).reset_index(drop=True) for rows in pairs.T)
    table = left.where(left.notna(), right).assign(baseline=right["method"])
    known, parts = summary_metrics(cells.study.metrics), []
    for metric in dict.fromkeys(name for name in (*ALWAYS, *metrics) if name in known):
        measure = cells.measure(metric)
        values, pieces = measure.values, []
        for some in np.array_split(pairs, len(pairs) * values.shape[1] // _AT_ONCE + 1):
            own, other = some.T
            found = difference(measure.estimator, values[own], values[other])
            failed = measure.failed[some].sum(axis=1)
            pieces.append(pd.DataFrame({"metric": metric, **_columns(found), "failed": failed}))
        parts.append(table.join(pd.concat(pieces, ignore_index=True)))
    contrast = table.groupby(["method", "baseline"], observed=True, sort=False).ngroup()
    order = np.argsort(np.tile(contrast, len(parts)), kind="stable")
    return pd.concat(parts).take(order).reset_index(drop=True)


def messages(cells: Cells, *, succeeded: bool) -> pd.DataFrame:
    """The distinct failures, or warnings of successful fits, with one example of each."""
    fits, marks = cells.fits, cells.failed_metrics
    in_metric = cells.succeeded & cells.has_failure
    scoring = marks.rename_categories(lambda names: f"no value of {names.replace(',', ', ')}")
    found = pd.DataFrame(
        {
            "method": fits["method"].array,
            "status": np.where(in_metric, scoring, fits["status"]),
            "message": fits["message"].astype(object).fillna("").array,
            "cell": cells.row,
            "replicate": fits["replicate"].array,
        }
    )
    found = found[~cells.has_failure & (found["message"] != "") if succeeded else cells.has_failure]
    groups = found.groupby(["method", "status", "message"], observed=True, as_index=False)
    counted = groups.agg(
        fits=("cell", "size"), cell=("cell", "first"), replicate=("replicate", "first")
    )
    return counted.sort_values("fits", ascending=False, kind="stable")
