"""The estimators as the theorems state them, for every design and every kind of truth.

No level depends on the rank, the sparsity, ε or δ. benchmarks/tuning.py chose the constants.
"""

from math import log, prod, sqrt
from typing import Any, Literal

import numpy as np

from sim.declare import Array, Objective, Sizes, objective, only_if
from sim.estimate import is_large
from sim.methods.parts import (
    Bound,
    Loss,
    Offset,
    Power,
    is_bounded,
    loss_of,
    nuclear_of,
    scaled_by_sigma,
)
from sim.values import NonNegative

SparseNorm = Literal["slope", "l1"]


def _may_decompose(d1: int | None, decomposition: bool | None) -> bool:
    return d1 is not None and decomposition is not False


def _has_sparse_part(d1: int | None, decomposition: bool | None) -> bool:
    return d1 is None or decomposition is not False


@objective
@scaled_by_sigma
@only_if(
    sigma=lambda q: q == 2,
    a=lambda d1, bound: d1 is not None and is_bounded(bound),
    y_clean=lambda labels: labels == "clean",
    tau=lambda loss: loss != "least_squares",
    penalty=_has_sparse_part,
    chi=_may_decompose,
    chi_a=lambda d1, decomposition, bound, q: (
        _may_decompose(d1, decomposition) and is_bounded(bound) and q == 2
    ),
    A=lambda loss, penalty, d1, decomposition: (
        loss == "sorted_huber" or (penalty == "slope" and _has_sparse_part(d1, decomposition))
    ),
    bound=lambda d1: d1 is not None,
)
def penalised(
    sizes: Sizes,
    sigma: NonNegative | None,
    a: NonNegative | None,
    y_clean: Array | None,
    loss: Loss = "sorted_huber",
    penalty: SparseNorm = "slope",
    q: Power = 2,
    tau: NonNegative = 1.0,
    lam: NonNegative = 0.7,
    chi: NonNegative = 0.9,
    chi_a: NonNegative = 0.0,
    A: Offset = 2.0,
    bound: Bound = "none",
    labels: Literal["observed", "clean"] = "observed",
    fit_intercept: bool = False,
) -> Objective:
    """The loss at τ = tau·σ/√N (times √log N for Huber), with SLOPE at lam·κσ/√N (ℓ1: times
    √log p) for a vector, or the nuclear norm at lam·κσ(√d1 + √d2)/√N for a matrix. A
    decomposition's Γ is penalised like a vector, with chi for lam. Sorted weights are
    √log(A·size/i), and q = 1 drops σ."""
    from solvers import LowRankPlusSparse, sorted_weights

    noise = (1.0 if sigma is None else sigma) / sqrt(sizes.n_labels)
    unit, size = sizes.kappa * noise, prod(sizes.shape)
    if len(sizes.shape) == 1:
        norm = _sparse_norm(penalty, size, A, lam * unit)
    else:
        norm = nuclear_of(lam * unit * sum(map(sqrt, sizes.shape)), bound, a)
    if sizes.decomposition:
        # a is in the units of y, which the levels of q = 1 do not have.
        floor = chi_a * sizes.kappa**2 * a if a is not None and q == 2 else 0.0
        norm = LowRankPlusSparse(norm, _sparse_norm(penalty, size, A, chi * unit, floor))
    weights = sorted_weights(sizes.n_labels, A)
    return Objective(loss_of(loss, tau * noise, weights, q), norm, y_clean, fit_intercept)


def zero(X: Any, y: Array, sizes: Sizes) -> Any:
    """The estimate zero, which ignores the data. Its error is the size of the truth."""
    if is_large(sizes.shape) and not sizes.decomposition:
        from solvers import Factors

        return Factors(np.zeros((sizes.shape[0], 0)), np.zeros(0), np.zeros((0, sizes.shape[1])))
    nothing = np.zeros(sizes.shape)
    return (nothing, nothing) if sizes.decomposition else nothing


def _sparse_norm(name: SparseNorm, size: int, A: float, level: float, floor: float = 0.0) -> Any:
    from solvers import L1, Slope, sorted_weights

    if name == "l1":
        return L1(level * sqrt(log(size)) + floor)
    if floor:
        return Slope(1.0, level * sorted_weights(size, A) + floor)
    return Slope(level, sorted_weights(size, A))
