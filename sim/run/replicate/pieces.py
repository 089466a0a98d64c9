"""Turns pieces of work into rows. Whatever goes wrong becomes the status of the fits it hit."""

import json
import math
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

import solvers
from sim.errors import RunError, explain
from sim.estimate import Parameter
from sim.run.replicate.data import Replicate
from sim.run.replicate.fitting import Fitter, Posed
from sim.run.replicate.packing import pack, packed_size, unpack
from sim.run.replicate.returned import of_fit
from sim.run.replicate.scoring import Scorer, is_failure
from sim.run.replicate.tuning import tune
from sim.study import Piece, Plan, Row

MAX_MESSAGE = 2000
# Our own estimates are stored if they take no more bytes than this for each second of solving.
KEPT_PER_SECOND = 3e5


class PieceRunner:
    """`watch` is told the trial before each call of a user's code, and None before our solvers.

    `fitted` gets each row before a user's metric runs, which might end the process.
    """

    def __init__(
        self,
        plan: Plan,
        watch: Callable[[int | None], None] = lambda trial: None,
        fitted: Callable[[Row], None] = lambda row: None,
    ) -> None:
        self._trials, self._fitted = plan.trials, fitted
        self._fitter = Fitter(plan)
        self._call = self._fitter.call
        self._call.watch = watch
        self._replicate, self._design = Replicate(self._call, -1), 0
        self._caught: list[warnings.WarningMessage] = []
        self._warnings: dict[int, list[str]] = {}
        self._rows: list[Row] = []
        self.lacks_memory = False
        # Imports happen here, before any clock starts.
        for trial in plan.trials:
            for call in (*trial.calls, *(each.call for each in trial.scores)):
                self._call.function(call)

    def run(self, piece: Piece) -> list[Row]:
        design = self._trials[piece.trials[0]].cell.design_key
        if (self._replicate.number, self._design) != (piece.replicate, design):
            self._replicate, self._design = Replicate(self._call, piece.replicate), design
        self._rows, self._warnings = [], {}
        stored = {row.trial: row for row in piece.stored}
        batches: dict[Any, dict[int, Posed]] = {}
        with warnings.catch_warnings(record=True) as self._caught, np.errstate():
            warnings.simplefilter("always")
            for index in piece.trials:
                if index in stored:
                    self._attempt(self._rescore, index, stored[index])
                elif posed := self._attempt(self._begin, index):
                    batches.setdefault(posed.batch, {})[index] = posed
            for batch in batches.values():
                self._solve(batch)
        return self._rows

    def _attempt(self, step: Callable[..., Any], index: int, *arguments: Any) -> Any:
        self._call.trial = index
        try:
            return step(index, *arguments)
        except (Exception, SystemExit) as error:
            self._fail(index, error)
            return None
        finally:
            self._note_warnings([index])

    def _fail(self, index: int, error: BaseException) -> None:
        message = self._message(index, self._explain(error))
        self._rows.append(Row(index, self._replicate.number, "error", message))

    def _explain(self, error: BaseException) -> str:
        if isinstance(error, RunError):
            raise error
        self.lacks_memory |= isinstance(error, MemoryError)
        return explain(error)

    def _begin(self, index: int) -> Posed | None:
        """Make the fit, or pose it for a batch."""
        trial, number = self._trials[index], self._replicate.number
        data = self._replicate.data(trial.cell)
        fit: Parameter | solvers.Fit
        if trial.tuning:
            start = solvers.clock()
            fit, chosen = tune(self._fitter, trial, self._replicate)
            self._record(index, fit, solvers.clock() - start, True, chosen)
        elif trial.solver is None:
            fit, seconds = self._fitter.fit(trial, trial.method, number, data)
            self._record(index, fit, seconds, True, {})
        else:
            return self._fitter.pose(trial, trial.method, number, data)
        return None

    def _solve(self, batch: dict[int, Posed]) -> None:
        first = next(iter(batch))
        solver = self._trials[first].solver
        assert solver
        start = solvers.clock()
        try:
            fits = self._fitter.solve(solver, list(batch.values()))
        except Exception as error:
            if len(batch) == 1:
                self._fail(first, error)
            else:  # find the task that is to blame
                for index, posed in batch.items():
                    self._solve({index: posed})
            return
        seconds = solvers.clock() - start
        self._note_warnings(list(batch))
        # All or none, so that solving again repeats this batch and its numbers.
        data = self._replicate.data(self._trials[first].cell)
        keep = sum(packed_size(of_fit(fit, data)) for fit in fits) <= KEPT_PER_SECOND * seconds
        for index, fit in zip(batch, fits, strict=True):
            is_users = not self._trials[index].method.ours
            self._attempt(self._record, index, fit, seconds / len(batch), keep or is_users, {})

    def _record(
        self,
        index: int,
        fit: Parameter | solvers.Fit,
        seconds: float,
        keep: bool,
        chosen: dict[str, Any],
    ) -> None:
        trial = self._trials[index]
        data = self._replicate.data(trial.cell)
        outcome: tuple[str, str, float | None, int | None]
        if isinstance(fit, Parameter):
            outcome, estimate = ("ok", self._message(index, ""), None, None), fit
        else:
            message = self._message(index, _problem(fit, self._fitter.plan.timeout))
            gap = float(fit.gap) if math.isfinite(fit.gap) else None
            outcome, estimate = (fit.status, message, gap, int(fit.n_iter)), of_fit(fit, data)
            if fit.status in ("timeout", "diverged"):
                self._rows.append(Row(index, self._replicate.number, *outcome, seconds))
                return
        if data.sizes.decomposition and (estimate.sparse is None or estimate.low_rank is None):
            raise ValueError("the truth is a decomposition, so the estimate must be a pair (B, Γ)")
        estimate.own.update(chosen)
        scalars = {k: v for k, v in estimate.own.items() if not isinstance(v, np.ndarray)}
        own = json.dumps(scalars) if scalars else None
        fitted = *outcome, seconds, own, self._call.record.inputs(trial.calls)
        packed = pack(estimate) if keep else None
        row = Row._make((index, self._replicate.number, *fitted, None, None, "", packed))
        self._score(row, estimate)

    def _rescore(self, index: int, row: Row) -> None:
        assert row.estimate
        self._score(row._replace(estimate=None), unpack(row.estimate))

    def _score(self, row: Row, estimate: Parameter) -> None:
        trial = self._trials[row.trial]
        if not all(metric.call.ours for metric in trial.scores):
            self._fitted(row)
        values: dict[int, float | bool | None] = {}
        score, remarks = Scorer(self._call, trial.cell, self._replicate, estimate, row.seconds), []
        for metric in trial.scores:
            try:
                value = score(metric)
            except (Exception, SystemExit) as error:
                remarks.append(f"the metric {metric.name} failed: {self._explain(error)}")
                continue
            values[metric.identity] = value
            if is_failure(value):
                remarks.append(f"the metric {metric.name} gave {value}")
        shares = tuple(key for key, value in values.items() if isinstance(value, bool))
        inputs = self._call.record.inputs(metric.call for metric in trial.scores)
        scoring = _scoring(tuple(values), shares, inputs)
        numbers = [None if value is None else float(value) for value in values.values()]
        remark = self._message(row.trial, *remarks)
        self._rows.append(Row._make((*row[:9], scoring, numbers, remark, row.estimate)))

    def _message(self, index: int, *texts: str) -> str:
        """With the fit's warnings so far. Short enough to store, and valid Unicode."""
        if not (self._caught or self._warnings or any(texts)):
            return ""
        self._note_warnings([index])
        message = "; ".join(dict.fromkeys(filter(None, [*texts, *self._warnings.pop(index, [])])))
        return message[:MAX_MESSAGE].encode(errors="backslashreplace").decode()

    def _note_warnings(self, trials: Sequence[int]) -> None:
        while self._caught:
            warning = self._caught.pop(0)
            for index in trials:
                text = f"{warning.category.__name__}: {warning.message}"
                self._warnings.setdefault(index, []).append(text)


@lru_cache(64)  # one object for many rows is also pickled once
def _scoring(metrics: tuple[int, ...], shares: tuple[int, ...], inputs: str) -> str:
    return json.dumps({"metrics": metrics, "shares": shares, "inputs": inputs})


def _problem(fit: solvers.Fit, timeout: float | None) -> str:
    if fit.status == "timeout":
        return f"not finished within timeout={timeout:g} s a fit"
    if fit.status == "diverged":
        return "the fixed steps blew up; a smaller step_size may help"
    if fit.status == "max_iter":
        return f"the relative gap is still {fit.relative_gap:.2g} after {fit.n_iter} iterations"
    return ""
