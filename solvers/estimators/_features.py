"""Taking the units and offsets out of features."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from solvers.estimators._types import Array


class Standardised(NamedTuple):
    """`X` is (features − offsets)·factors. A constant feature has the factor zero."""

    X: Any
    offsets: Array
    factors: Array


def standardise(X: Any, centre: bool, jointly: bool = False) -> Standardised:
    """Give each feature a mean square of one, or with `jointly` all of them on average."""
    if sparse.issparse(X):
        return _standardise_sparse(X, centre)
    offsets = X.mean(axis=0) * centre
    X = X - offsets
    factors = _inverse_extents(X.min(axis=0), X.max(axis=0), offsets, centre)
    if jointly and factors.any():
        factors = (factors > 0) * factors[factors > 0].min()
    X *= factors  # first by the extent, so that no square overflows
    squares = np.einsum("i...,i...->...", X, X) / len(X)
    second = _inverse(np.sqrt(squares.mean() if jointly else squares))
    X *= second
    return Standardised(X, offsets, factors * second)


def _standardise_sparse(X: Any, centre: bool) -> Standardised:
    n, X = X.shape[0], sparse.csc_array(X, copy=True)
    X.sum_duplicates()
    # Centring a column that is mostly filled costs little memory, and only those can lie far from
    # zero. The intercept takes up the means of the others.
    offsets = X.sum(axis=0) / n * (np.diff(X.indptr) > n / 2) * centre
    X = X - sparse.csc_array(np.ones((n, 1))) @ sparse.csc_array(offsets[None])
    low, high = (each.toarray().ravel() for each in (X.min(axis=0), X.max(axis=0)))
    factors = _inverse_extents(low, high, offsets, centre)
    X = X @ sparse.diags_array(factors)
    second = _inverse(np.sqrt(X.power(2).sum(axis=0) / n - centre * (X.sum(axis=0) / n) ** 2))
    return Standardised(sparse.csr_array(X @ sparse.diags_array(second)), offsets, factors * second)


def _inverse_extents(low: Array, high: Array, offsets: Array, centre: bool) -> Array:
    extents = high - low if centre else np.maximum(high, -low)
    return _inverse(extents * (extents > 4 * np.spacing(np.abs(offsets))))


def _inverse(values: Array) -> Array:
    result: Array = np.divide(1, values, out=np.zeros(np.shape(values)), where=values > 0)
    return result
