"""Sorted-Huber estimators, each solved to a certified optimum."""

from collections.abc import Callable as _Callable
from functools import partial as _partial

import numpy as _np

from solvers._jit import clock
from solvers.designs import Design, Entries, Identity, MultiTask, as_design
from solvers.fit import Factors, Fit
from solvers.fixed_steps import fixed_steps
from solvers.model import (
    L1,
    AbsoluteDeviation,
    Huber,
    LeastSquares,
    Loss,
    LowRankPlusSparse,
    Nuclear,
    Penalty,
    Slope,
    SortedHuber,
    Task,
    sorted_weights,
)
from solvers.solve import ConvergenceWarning, solve, solve_many
from solvers.solve_rank import solve_rank

__all__ = [
    "L1",
    "AbsoluteDeviation",
    "ConvergenceWarning",
    "Design",
    "Entries",
    "Factors",
    "Fit",
    "Huber",
    "Identity",
    "LeastSquares",
    "Loss",
    "LowRankPlusSparse",
    "MultiTask",
    "Nuclear",
    "Penalty",
    "Slope",
    "SortedHuber",
    "Task",
    "as_design",
    "clock",
    "compile_kernels",
    "fixed_steps",
    "solve",
    "solve_many",
    "solve_rank",
    "sorted_weights",
]


def compile_kernels(share: int = 0, shares: int = 1) -> None:
    """Compile the kernels, or load them from the cache, so that no later fit pays for it.

    Up to five processes can divide the work, each taking its own `share`, counted from zero.
    """
    y, entries = _np.array([[1.0, 2.0], [3.0, 5.0]]), Entries([0, 1], [0, 1], (2, 2))
    calls: list[_Callable[[], object]] = [
        _partial(
            solve, Identity((2, 2)), y, LeastSquares(), LowRankPlusSparse(Nuclear(0.1), L1(0.1))
        ),
        _partial(solve, _np.eye(2), y[0], SortedHuber(0.5), Slope(0.01)),
        _partial(solve_many, _np.eye(2), [(y[0], LeastSquares(), L1(k / 9)) for k in (1, 2, 3, 4)]),
        _partial(solve, entries, y[0], LeastSquares(), Nuclear(0.1)),
        _partial(solve_rank, entries, y[0], LeastSquares(), 2),
    ]
    for call in calls[share::shares]:
        call()
