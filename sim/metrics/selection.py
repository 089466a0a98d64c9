"""Metrics of what a fit selects: coefficients, outliers and rank."""

from typing import Any

import numpy as np

from sim.declare import Data, Parameter, measure
from sim.metrics.error import core
from sim.values import Fraction

# Iterative solvers leave dust where the optimum is zero, so sizes count relative to the largest.
DUST = 1e-6


@measure("higher", "rate")
def support_precision(estimate: Parameter, data: Data, threshold: Fraction = DUST) -> float | None:
    """The share of the estimate's non-zero entries (Γ's, for a decomposition) that are so in
    the truth."""
    found, true = _supports(estimate, data, threshold)
    return _share(true, among=found)


@measure("higher", "rate")
def support_recall(estimate: Parameter, data: Data, threshold: Fraction = DUST) -> float | None:
    """The share of the truth's non-zero entries (Γ's, for a decomposition) that are so in the
    estimate."""
    found, true = _supports(estimate, data, threshold)
    return _share(found, among=true)


@measure("higher", "rate")
def outlier_precision(estimate: Parameter, data: Data) -> float | None:
    """The share of the labels that the fit flags which were contaminated."""
    return _share(_contaminated(data), among=_flagged(estimate, data))


@measure("higher", "rate")
def outlier_recall(estimate: Parameter, data: Data) -> float | None:
    """The share of the contaminated labels that the fit flags."""
    return _share(_flagged(estimate, data), among=_contaminated(data))


def estimated_rank(estimate: Parameter, threshold: Fraction = DUST) -> float | None:
    """The rank of the estimate (of B, for a decomposition)."""
    matrix = estimate.compact if estimate.low_rank is None else estimate.low_rank
    if isinstance(matrix, tuple) and not (matrix := core(*matrix)).size:
        return 0.0
    return float(np.linalg.matrix_rank(matrix, rtol=threshold)) if matrix.ndim == 2 else None


def estimated_sparsity(estimate: Parameter, data: Data, threshold: Fraction = DUST) -> float | None:
    """The number of non-zero entries (Γ's, for a decomposition)."""
    found, _ = _supports(estimate, data, threshold)
    return None if found is None else float(found.sum())


@measure("lower", "rate")
def false_positive_rate(
    estimate: Parameter, data: Data, threshold: Fraction = DUST
) -> float | None:
    """The share of the truth's zeros that the estimate selects."""
    found, true = _supports(estimate, data, threshold)
    return None if found is None else _share(found, among=~true)


@measure("lower", "rate")
def false_negative_rate(
    estimate: Parameter, data: Data, threshold: Fraction = DUST
) -> float | None:
    """The share of the truth's non-zero entries that the estimate misses."""
    found, true = _supports(estimate, data, threshold)
    return None if found is None else _share(~found, among=true)


@measure("lower", "rate")
def false_discovery_rate(
    estimate: Parameter, data: Data, threshold: Fraction = DUST
) -> float | None:
    """The share of the selected entries that are zero in the truth, or 0 if none is selected."""
    found, true = _supports(estimate, data, threshold)
    return None if found is None else _share(~true, among=found) or 0.0


def _contaminated(data: Data) -> Any:
    """The labels that were changed, or whose features were."""
    from solvers import as_design

    if data.X_before is None:
        return data.y != data.y_clean
    changes = as_design(data.X).matrix() != as_design(data.X_clean).matrix()
    return (data.y != data.y_clean) | (np.asarray(changes.sum(axis=1)).reshape(data.y.shape) > 0)


def _supports(estimate: Parameter, data: Data, threshold: float) -> tuple[Any, Any]:
    found, true = estimate.sparse, data.truth.sparse
    if len(data.truth.compact.shape) == 1:
        found, true = estimate.coef, data.truth.coef
    if found is None or true is None:
        return None, None
    return np.abs(found) > threshold * np.abs(found).max(), true != 0


def _flagged(estimate: Parameter, data: Data) -> Any:
    if estimate.outliers is None:
        return None
    # Against the clean labels' size: next to one huge outlier, the others would look like dust.
    return np.abs(estimate.outliers) > DUST * np.abs(data.y_clean).max()


def _share(marked: Any, among: Any) -> float | None:
    if marked is None or among is None or not (count := np.count_nonzero(among)):
        return None
    return float(np.count_nonzero(marked & among) / count)
