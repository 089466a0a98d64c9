"""The fits of a study, arranged as cells by replicates."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sim.info import StudyInfo, summary_metrics
from sim.report import estimates
from sim.report.estimates import Array, Estimator
from sim.status import SUCCEEDED

Key = dict[str, Any]
"""A level for `method` and for each factor; None where the factor does not apply."""

NULL_LEVEL = "none"


def with_all_factors(fits: pd.DataFrame, study: StudyInfo) -> pd.DataFrame:
    """The fits with a column for every factor, each of one type, and the factors first."""
    factors = list(study.swept | study.fixed)
    columns = {}
    for name in factors:
        if name not in fits:
            level = study.fixed[name]
            columns[name] = level if pd.api.types.is_scalar(level) else str(level)
        elif "mixed" in (kind := pd.api.types.infer_dtype(fits[name].dropna().unique().tolist())):
            numbers = kind == "mixed-integer-float"
            columns[name] = fits[name].astype(object).map(float if numbers else str, "ignore")
    return fits.assign(**columns)[[*factors, *(name for name in fits if name not in factors)]]


def is_number(level: Any) -> bool:
    return isinstance(level, int | float) and not isinstance(level, bool)


@dataclass(frozen=True)
class Measure:
    """A metric's values, cells by replicates, and the statistic to take of them."""

    values: Array
    estimator: Estimator


class Cells:
    """Here a cell is one method at one combination of factors: a row of every table."""

    def __init__(self, fits: pd.DataFrame, study: StudyInfo) -> None:
        self.fits, self.study = fits, study
        groups = fits.groupby([*study.swept, "method"], dropna=False, observed=True, sort=False)
        _, first, row = np.unique(groups.ngroup(), return_index=True, return_inverse=True)
        table = fits.iloc[first][[*(study.swept | study.fixed), "method"]]
        keys = _keys(table, study)
        order = sorted(range(len(keys)), key=lambda i: self.rank(keys[i], [*study.swept, "method"]))
        self.table = table.iloc[order].reset_index(drop=True)
        self.keys = [keys[i] for i in order]
        self.row = np.argsort(order)[row]
        replicates, self._column = np.unique(fits["replicate"], return_inverse=True)
        self._shape = (len(keys), len(replicates))
        if np.bincount(self.row * len(replicates) + self._column).max() > 1:
            raise ValueError("two fits have the same factors, method and replicate")
        self.succeeded = fits["status"].isin(SUCCEEDED).to_numpy()
        self.failed = np.bincount(self.row[~self.succeeded], minlength=len(keys))
        self.attempted = np.bincount(self.row)

    def rank(self, key: Key, factors: Iterable[str]) -> list[tuple[int, Any]]:
        """A sort key: numbers by size, and other levels in the order that the study lists them."""
        ranks: list[tuple[int, Any]] = []
        for name in factors:
            level = key[name]
            known = list(self.study.methods) if name == "method" else self.study.swept.get(name, [])
            if is_number(level):
                ranks.append((0, level))
            else:
                ranks.append((1, known.index(level)) if level in known else (2, str(level)))
        return ranks

    def measure(
        self, metric: str, level: float | None = None, below: float | None = None
    ) -> Measure:
        """A metric's mean, its quantile at `level`, or the share of its values under `below`."""
        column, root = summary_metrics(self.study.metrics)[metric]
        values = np.full(self._shape, np.nan)
        if column in self.fits:
            given = self.fits[column].to_numpy(dtype=float, na_value=np.nan)
            values[self.row, self._column] = np.where(self.succeeded, given, np.nan)
        if level is None and below is None:
            if column in self.fits and pd.api.types.is_bool_dtype(self.fits[column]):
                return Measure(values, estimates.proportion)
            return Measure(values, estimates.root_mean if root else estimates.mean)
        values = np.sqrt(values) if root else values
        if level is not None:
            return Measure(values, partial(estimates.quantile, level=level))
        return Measure(np.where(np.isnan(values), np.nan, values < below), estimates.proportion)

    def pairs(self, method: str, baseline: str) -> list[tuple[int, int]]:
        """The two methods' cells that agree in every factor that applies to both."""
        pairs = []
        for own, rows in self._by_factors(method).items():
            for other, others in self._by_factors(baseline).items():
                shared = [name for name in own if name in other]
                partners = defaultdict(list)
                for j in others:
                    partners[levels_of(self.keys[j], shared)].append(j)
                pairs += [(i, j) for i in rows for j in partners[levels_of(self.keys[i], shared)]]
        return sorted(pairs)

    def _by_factors(self, method: str) -> dict[tuple[str, ...], list[int]]:
        groups = defaultdict(list)
        for i, key in enumerate(self.keys):
            if key["method"] == method:
                groups[tuple(name for name in self.study.swept if key[name] is not None)].append(i)
        return groups


def levels_of(key: Key, factors: Sequence[str]) -> tuple[Any, ...]:
    return tuple(key.get(name) for name in factors)


def _keys(table: pd.DataFrame, study: StudyInfo) -> list[Key]:
    columns = {
        str(name): [None if pd.isna(level) else level for level in column.tolist()]
        for name, column in table.items()
    }
    for name, levels in study.swept.items():
        if None in levels:  # null is then a level for the methods that have the factor at all
            owned = list(zip(columns["method"], columns[name], strict=True))
            owners = {method for method, level in owned if level is not None}
            columns[name] = [
                NULL_LEVEL if level is None and method in owners else level
                for method, level in owned
            ]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
