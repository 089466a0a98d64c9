"""The estimators with the tuning of the author's scripts, whose weights are log(A·size/i)."""

from math import log, sqrt
from typing import Any

import numpy as np

from sim.declare import Array, Objective, Sizes, objective, only_if
from sim.methods.parts import (
    Bound,
    Loss,
    Offset,
    Power,
    for_matrices,
    loss_of,
    nuclear_of,
    scaled_by_sigma,
)
from sim.values import NonNegative


@objective
@scaled_by_sigma
@only_if(
    sigma=lambda q: q == 2,
    tau=lambda loss: loss != "least_squares",
    A=lambda loss, p: loss == "sorted_huber" or p is not None,
)
def regression(
    sizes: Sizes,
    sigma: float | None,
    loss: Loss = "sorted_huber",
    tau: NonNegative = 10.0,
    lam: NonNegative = 4.0,
    A: Offset = 10.0,
    q: Power = 2,
) -> Objective:
    """The paper's estimator: SLOPE at lam·σ/√n for a vector, or the nuclear norm at
    lam·σ(√d1 + √d2)/√n for a matrix, with τ = tau·σ/√n (times √log n for Huber)."""
    from solvers import Nuclear, Slope

    unit = (sigma or 1.0) / sqrt(sizes.n_labels)
    if len(sizes.shape) == 1:
        penalty: Any = Slope(lam * unit, _log_weights(sizes.shape[0], A))
    else:
        penalty = Nuclear(lam * unit * sum(map(sqrt, sizes.shape)))
    return Objective(loss_of(loss, tau * unit, _log_weights(sizes.n_labels, A), q), penalty)


@objective
@scaled_by_sigma
@for_matrices
@only_if(sigma=lambda q: q == 2)
def decomposition(
    sizes: Sizes,
    sigma: float | None,
    a: float,
    lam: NonNegative = 1.0,
    chi: NonNegative = 1.0,
    bound: Bound = "op_norm",
    q: Power = 2,
) -> Objective:
    """The paper's decomposition: least squares with the nuclear norm of B at
    lam·σ(√d1 + √d2)/√n under the bound a, and the ℓ1 norm of Γ at chi·(σ√(log(d1·d2)/n) + a)."""
    from solvers import L1, LeastSquares, LowRankPlusSparse

    d1, d2 = sizes.shape
    unit = (sigma or 1.0) / sqrt(sizes.n_labels)
    nuclear = nuclear_of(lam * unit * (sqrt(d1) + sqrt(d2)), bound, a)
    sparse = L1(chi * (unit * sqrt(log(d1 * d2)) + a))
    return Objective(LeastSquares(q), LowRankPlusSparse(nuclear, sparse))


@objective
@for_matrices
@only_if(
    sigma=lambda q: q == 2,
    tau=lambda loss: loss != "least_squares",
    A=lambda loss: loss == "sorted_huber",
)
def completion(
    sizes: Sizes,
    sigma: float | None,
    a: float,
    loss: Loss = "sorted_huber",
    tau: NonNegative = 1.0,
    lam: NonNegative = 0.5,
    A: Offset = 10.0,
    bound: Bound = "op_norm",
    q: Power = 2,
) -> Objective:
    """The paper's completion: τ = tau·m/√n and the nuclear norm at lam·m·max(√(ℓ/(dn)),
    ℓ√(log d)/n) under the bound a, where m = max(a, σ), ℓ = 2 log(d1 + d2) and d = min(d1, d2)."""
    n, d, ell = sizes.n_labels, min(sizes.shape), 2 * log(sum(sizes.shape))
    m = 1.0 if sigma is None else max(a, sigma)
    level = lam * m * max(sqrt(ell / (d * n)), ell * sqrt(log(d)) / n)
    robust = loss_of(loss, tau * m / sqrt(n), _log_weights(n, A), q)
    return Objective(robust, nuclear_of(level, bound, a))


def _log_weights(size: int, A: float) -> Array:
    return np.log(A * size / np.arange(1, size + 1))
