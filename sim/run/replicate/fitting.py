"""Calls methods and solves their objectives. Errors are raised, for the caller to record."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import solvers
from sim.declare import Data, Objective
from sim.estimate import Parameter
from sim.run.replicate.calls import Caller
from sim.run.replicate.estimators import configured, results_of
from sim.run.replicate.returned import as_estimate
from sim.study import Call, Plan, Solver, Trial


class Posed(NamedTuple):
    """An objective on its data."""

    X: Any
    task: solvers.Task
    intercept: bool
    kappa: float

    @property
    def batch(self) -> tuple[int, bool]:
        """Equal for those that can be solved together."""
        return id(self.X), self.intercept


class Fitter:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.call = Caller(plan.sources)
        self._objectives: dict[Any, Objective] = {}  # of one replicate
        self._replicate = -1

    def pose(self, trial: Trial, method: Call, replicate: int, data: Data) -> Posed:
        if replicate != self._replicate:
            self._objectives, self._replicate = {}, replicate
        key = method.identity, data.sizes, "a" in method.asks and data.truth.largest
        if (found := self._objectives.get(key)) is None:
            found = self.call(method, (trial.cell.seed, replicate, "method"), _offers(method, data))
            if not isinstance(found, Objective):
                raise TypeError(f"{method.target} must return an Objective")
            if method.ours and {*method.asks} <= {"sizes", "a"}:  # so cells share it
                self._objectives[key] = found
        y = data.y if found.y is None else found.y
        is_oracle = "y_clean" in method.asks and found.y is not None
        X = data.X_clean if is_oracle and np.array_equal(y, data.y_clean) else data.X
        return Posed(X, (y, found.loss, found.penalty), found.intercept, data.sizes.kappa)

    def solve(self, solver: Solver, batch: Sequence[Posed]) -> list[solvers.Fit]:
        """Advance the objectives together. They pool their time limits."""
        X, _, intercept, kappa = batch[0]
        tasks = [each.task for each in batch]
        timeout = self.plan.timeout and self.plan.timeout * len(tasks)
        self.call.watch(None)
        if solver.steps is not None and solver.step_size is not None:
            if intercept:
                raise ValueError("solver=published fits no intercept")
            return solvers.fixed_steps(
                X,
                tasks,
                steps=solver.steps,
                step_size=solver.step_size / kappa**2,
                outlier_step_size=solver.step_size,
                timeout=timeout,
            )
        limits: dict[str, Any] = {"tol": solver.tol, "max_iter": solver.max_iter}
        given = {name: limit for name, limit in limits.items() if limit is not None}
        return solvers.solve_many(X, tasks, intercept=intercept, timeout=timeout, **given)

    def fit(
        self, trial: Trial, method: Call, replicate: int, data: Data
    ) -> tuple[Parameter, float]:
        """Call a plain function or a scikit-learn estimator once. Also returns its seconds."""
        key = (trial.cell.seed, replicate, "method")
        is_oracle = "y_clean" in method.asks and "X_clean" not in method.asks
        X = data.X_clean if is_oracle else data.X
        if trial.kind == "function":
            result = self.call(method, key, _offers(method, data), X, data.y)
            seconds = self.call.seconds
            if not hasattr(result, "fit"):
                return as_estimate(result, data), seconds
            return as_estimate(results_of(result, solvers.as_design(X).matrix()), data), seconds
        X = solvers.as_design(X).matrix()
        with self.call.prepared(method, key, {}, X, data.y.ravel()) as (target, given, options):
            estimator = configured(target, options)
            start = solvers.clock()
            estimator.fit(*given)
            seconds = solvers.clock() - start
            result = results_of(estimator, X)
        return as_estimate(result, data), seconds


def _offers(method: Call, data: Data) -> dict[str, Any]:
    return vars(data) | {"X_clean": data.X_clean, "a": "a" in method.asks and data.truth.largest}
