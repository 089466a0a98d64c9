"""Fits and scores: each of these steps raises its errors, for the caller to record or show."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import solvers
from sim.declare import Data, Objective, Parameter
from sim.replicate.calls import Caller, checked
from sim.study import Plan, Solver, Trial

MAX_CACHED = 4096


class Fitter:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.call = Caller(plan.sources)
        self._objectives: dict[tuple[Any, ...], Objective] = {}

    def task(self, trial: Trial, replicate: int, data: Data) -> solvers.Task:
        """The labels, loss and penalty of an objective method."""
        method = trial.method
        key = (method.key, data.sizes, data.a if "a" in method.asks else None)
        if (found := self._objectives.get(key)) is None:
            found = self.call(method, (trial.cell.seed, replicate, "method"), vars(data))
            if not isinstance(found, Objective):
                raise TypeError(f"{method.target} must return an Objective")
            if method.ours and {*method.asks} <= {"sizes", "a"}:
                if len(self._objectives) >= MAX_CACHED:
                    self._objectives.clear()
                self._objectives[key] = found
        return data.y if found.y is None else found.y, found.loss, found.penalty

    def solve(self, solver: Solver, data: Data, tasks: Sequence[solvers.Task]) -> list[solvers.Fit]:
        """Advance tasks that share the design of `data` together. They pool their time limits."""
        timeout = self.plan.timeout and self.plan.timeout * len(tasks)
        if solver.steps is not None and solver.step_size is not None:
            return solvers.fixed_steps(
                data.X,
                tasks,
                steps=solver.steps,
                step_size=solver.step_size / data.sizes.kappa**2,
                outlier_step_size=solver.step_size,
                timeout=timeout,
            )
        limits: dict[str, Any] = {"tol": solver.tol, "max_iter": solver.max_iter}
        given = {name: limit for name, limit in limits.items() if limit is not None}
        return solvers.solve_many(data.X, tasks, timeout=timeout, **given)

    def fit(self, trial: Trial, replicate: int, data: Data) -> tuple[Parameter, float]:
        """Call a plain function or a scikit-learn estimator once. Also returns its seconds."""
        key = (trial.cell.seed, replicate, "method")
        if trial.kind == "function":
            result = self.call(trial.method, key, vars(data), data.X, data.y)
            seconds = solvers.clock() - self.call.started
        else:
            X, y = solvers.as_design(data.X).matrix().copy(), data.y.flatten()
            estimator = self.call(trial.method, key, {})
            estimator.fit(X, y)
            seconds = solvers.clock() - self.call.started
            result = _coefficients(estimator)
        return _estimate(result, data), seconds

    def score(self, trial: Trial, replicate: int, data: Data, estimate: Parameter) -> list[float]:
        if data.sizes.decomposition and estimate.sparse is None:
            raise ValueError("the truth is a decomposition, so the estimate must be a pair (B, Γ)")
        offers = {"coef": estimate.coef, "truth": data.truth.coef, "X": data.X, "y": data.y}
        offers["estimate"], offers["data"] = estimate, data
        key = (trial.cell.seed, replicate, "metric")
        values = [self.call(metric, key, offers) for metric in self.plan.metrics]
        return [math.nan if value is None else float(value) for value in values]


def estimate_of(fit: solvers.Fit) -> Parameter:
    return Parameter(fit.coef, fit.low_rank, fit.sparse, fit.outliers)


def _coefficients(estimator: Any) -> Any:
    for wrapped in ("best_estimator_", "estimator_"):  # searches, and RANSAC
        if not hasattr(estimator, "coef_"):
            estimator = getattr(estimator, wrapped, estimator)
    if getattr(estimator, "sparse_", None) is not None:
        return estimator.low_rank_, estimator.sparse_
    return estimator.coef_


def _estimate(result: Any, data: Data) -> Parameter:
    shape = data.sizes.shape
    size = math.prod(shape)

    def part(value: Any, what: str) -> Any:
        array = checked(value, None, what)
        # Flat coefficients belong to the flattened design. A transposed matrix is an error.
        if array.shape not in (shape, (size,), (size, 1), (1, size)):
            raise ValueError(f"{what} has shape {array.shape}, not {shape}")
        return array.reshape(shape)

    if isinstance(result, solvers.Fit):
        if result.status != "converged":
            raise RuntimeError(f"the method returned a fit with the status {result.status}")
        return estimate_of(result)
    if isinstance(result, tuple) and len(result) == 2 and np.ndim(result[0]) > 0:
        if len(shape) != 2:
            raise ValueError("the method must return the coefficients alone, not a pair")
        low_rank, sparse = part(result[0], "the estimate's B"), part(result[1], "the estimate's Γ")
        return Parameter(low_rank + sparse, low_rank, sparse)
    return Parameter(part(result, "the estimate"))
