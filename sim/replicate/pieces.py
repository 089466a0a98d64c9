"""Turns pieces of work into rows. Whatever goes wrong becomes the status of the fits it hit."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import solvers
from sim.declare import Data
from sim.errors import explain
from sim.replicate.data import Replicate
from sim.replicate.fitting import Fitter, estimate_of
from sim.study import Piece, Plan, Row

MAX_MESSAGE = 2000
Watch = Callable[[int | None], None]


class Bench:
    """`watch` is told the trial before each call of a user's code, and None before our solvers."""

    def __init__(self, plan: Plan, watch: Watch) -> None:
        self._trials = plan.trials
        self._fitter = Fitter(plan)
        self._watch = self._fitter.call.watch = watch
        self._replicate: tuple[tuple[int, int], Replicate] | None = None
        self._caught: list[warnings.WarningMessage] = []
        self._warnings: dict[int, list[str]] = {}
        self._rows: list[Row] = []
        self._number = 0
        # Imports happen here, before any clock starts.
        for trial in plan.trials:
            for call in (*trial.cell.laws, trial.method, *plan.metrics):
                self._fitter.call.function(call)

    def run(self, piece: Piece) -> list[Row]:
        first = self._trials[piece.trials[0]]
        key = (piece.replicate, first.cell.design_key)
        if self._replicate is None or self._replicate[0] != key:
            self._replicate = key, Replicate(self._fitter.call, piece.replicate)
        self._rows, self._warnings, self._number = [], {}, piece.replicate
        step = self._fit if first.solver is None else self._pose
        with warnings.catch_warnings(record=True) as self._caught, np.errstate():
            warnings.simplefilter("always")
            posed = [self._attempt(step, index, self._replicate[1]) for index in piece.trials]
            batches: dict[int, list[Any]] = {}
            for item in filter(None, posed):
                batches.setdefault(id(item[1].X), []).append(item)
            for batch in batches.values():
                self._solve(batch)
        return [
            row._replace(message=self._message(row)) if row.trial in self._warnings else row
            for row in self._rows
        ]

    def _attempt(self, step: Callable[..., Any], index: int, *arguments: Any) -> Any:
        self._fitter.call.trial = index
        try:
            return step(index, *arguments)
        except (Exception, SystemExit) as error:
            self._rows.append(Row(index, self._number, "error", _text(explain(error))))
            return None
        finally:
            if self._caught:
                self._note_warnings([index])

    def _fit(self, index: int, replicate: Replicate) -> None:
        trial = self._trials[index]
        data = replicate.data(trial.cell)
        estimate, seconds = self._fitter.fit(trial, self._number, data)
        values = self._fitter.score(trial, self._number, data, estimate)
        self._rows.append(Row(index, self._number, "ok", "", None, None, seconds, values))

    def _pose(self, index: int, replicate: Replicate) -> tuple[int, Data, solvers.Task]:
        trial = self._trials[index]
        data = replicate.data(trial.cell)
        return index, data, self._fitter.task(trial, self._number, data)

    def _solve(self, batch: Sequence[tuple[int, Data, solvers.Task]]) -> None:
        first, data, _ = batch[0]
        solver = self._trials[first].solver
        assert solver
        self._watch(None)
        start = solvers.clock()
        try:
            fits = self._fitter.solve(solver, data, [task for *_, task in batch])
        except Exception as error:
            if len(batch) == 1:
                self._rows.append(Row(first, self._number, "error", _text(explain(error))))
            else:  # find the task that is to blame
                for item in batch:
                    self._solve([item])
            return
        share = (solvers.clock() - start) / len(batch)
        if self._caught:
            self._note_warnings([index for index, *_ in batch])
        for (index, data, _), fit in zip(batch, fits, strict=True):
            self._attempt(self._record, index, data, fit, share)

    def _record(self, index: int, data: Data, fit: solvers.Fit, seconds: float) -> None:
        values, message = None, ""
        if fit.status == "timeout":
            message = f"not finished within timeout={self._fitter.plan.timeout:g} s a fit"
        elif fit.status == "diverged":
            message = "the fixed steps blew up; a smaller step_size may help"
        elif fit.status == "max_iter":
            message = f"the gap is still {fit.gap:.2g} after {fit.n_iter} iterations"
        if not message or (fit.status == "max_iter" and np.isfinite(fit.coef).all()):
            values = self._fitter.score(self._trials[index], self._number, data, estimate_of(fit))
        gap = float(fit.gap) if math.isfinite(fit.gap) else None
        row = Row(index, self._number, fit.status, message, gap, int(fit.n_iter), seconds, values)
        self._rows.append(row)

    def _note_warnings(self, trials: Sequence[int]) -> None:
        texts = [f"{each.category.__name__}: {each.message}" for each in self._caught]
        self._caught.clear()
        for index in trials:
            self._warnings.setdefault(index, []).extend(texts)

    def _message(self, row: Row) -> str:
        texts = filter(None, [row.message, *self._warnings[row.trial]])
        return _text("; ".join(dict.fromkeys(texts)))


def _text(message: str) -> str:
    """Short enough to store, and valid Unicode."""
    return message[:MAX_MESSAGE].encode(errors="backslashreplace").decode()
