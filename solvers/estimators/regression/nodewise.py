"""The square-root lasso of each feature on all the others, by coordinate descent."""

import math

import numpy as np
from scipy import sparse

from solvers._jit import compiled
from solvers.estimators._types import Array

SWEEPS = 100
SETTLED = 1e-3  # of the residual's length; any score gives a valid interval, so rough ones will do


def nodewise_residuals(X: Array, level: float) -> Array:
    """Return each column's residual at the least ‖x − Xg‖ + level·‖g‖₁, for unit columns."""
    lengths = np.linalg.norm(X, axis=0)
    units = X / np.where(lengths > 0, lengths, 1)
    nodes, others, values = _descend(units.T @ units, level)
    explained = sparse.csr_array((values, (nodes, others)), (len(lengths),) * 2) @ units.T
    residuals: Array = (units - explained.T) * lengths
    return residuals


@compiled
def _descend(gram: Array, level: float) -> tuple[list[int], list[int], list[float]]:
    p = len(gram)
    nodes, others, values = [0], [0], [0.0]
    for node in range(p):
        coef, pull, square = np.zeros(p), gram[node].copy(), gram[node, node]
        for _ in range(SWEEPS):
            length, largest = math.sqrt(max(square, SETTLED**2)), 0.0
            for j in range(p):
                target = coef[j] + pull[j]
                step = math.copysign(max(abs(target) - level * length, 0.0), target) - coef[j]
                if step != 0 and j != node:
                    square += step * (step - 2 * pull[j])
                    coef[j] += step
                    for i in range(p):
                        pull[i] -= step * gram[j, i]
                    largest = max(largest, abs(step))
            if largest < SETTLED * length:
                break
        for j in range(p):
            if coef[j] != 0:
                nodes.append(node)
                others.append(j)
                values.append(coef[j])
    return nodes, others, values
