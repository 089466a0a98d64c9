"""`_choose_`: picks a method's options by cross-validation, a validation sample or the truth."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from sim.declare import Data
from sim.errors import RunError, explain
from sim.estimate import Array, Parameter
from sim.metrics import squared_error
from sim.run.replicate.data import Replicate
from sim.run.replicate.designs import take_rows
from sim.run.replicate.fitting import Fitter
from sim.run.replicate.returned import of_fit
from sim.run.replicate.streams import stream
from sim.status import SUCCEEDED
from sim.study import Trial
from solvers import Fit

CUTOFF = 3 / 0.6745  # three standard deviations, in units of the median absolute residual
Outcome = Parameter | Fit | Exception


def tune(
    fitter: Fitter, trial: Trial, replicate: Replicate
) -> tuple[Parameter | Fit, dict[str, Any]]:
    """The fit with the chosen options, and those options. A candidate that fails is passed over."""
    tuning, cell, number = trial.tuning, trial.cell, replicate.number
    assert tuning
    data, everyone = replicate.data(cell), list(range(len(tuning.candidates)))
    failures: dict[int, Exception] = {}
    residuals: dict[int, list[Array]] = {k: [] for k in everyone}
    errors: dict[int, float] = {}
    fits: dict[int, Outcome] = {}
    for training, held_out in _splits(trial, replicate):
        left = [k for k in everyone if k not in failures]
        fits = dict(zip(left, _fit(fitter, trial, left, number, training), strict=True))
        for k, fit in fits.items():
            if isinstance(fit, Fit) and fit.status not in SUCCEEDED:
                fit = RuntimeError(f"its status is {fit.status}")
            if isinstance(fit, Exception):
                failures[k] = fit
                continue
            estimate = of_fit(fit, training) if isinstance(fit, Fit) else fit
            if held_out is None:
                errors[k] = squared_error(estimate, data)
            else:
                residuals[k].append((held_out.y - estimate.predict(held_out.X)).ravel())
    if not (left := [k for k in everyone if k not in failures]):
        raise failures[0]
    if failures:
        k, error = next(iter(failures.items()))
        passed = f"{len(failures)} of {len(everyone)} candidates failed and were passed over"
        warnings.warn(
            f"{passed}, such as {tuning.candidates[k][0]}: {explain(error)}", stacklevel=1
        )
    if tuning.criterion:
        pooled = np.array([np.concatenate(residuals[k]) for k in left])
        errors = dict(zip(left, criterion(pooled, tuning.criterion), strict=True))
    best = min(left, key=errors.__getitem__)
    (chosen,) = _fit(fitter, trial, [best], number, data) if tuning.folds else [fits[best]]
    if isinstance(chosen, Exception):
        raise chosen
    return chosen, {f"chosen_{name}": x for name, x in tuning.candidates[best][0].items()}


def criterion(residuals: Array, name: str) -> Array:
    """The loss of each row of held-out residuals.

    The robust one truncates all at one level, set by the best median. So an outlier costs every
    candidate the same, and on clean data it is nearly the mean square.
    """
    sizes = np.abs(residuals)
    if name == "robust":
        level = CUTOFF * np.median(sizes, axis=1).min()
        if level == 0:  # some candidate fits most labels exactly
            return np.asarray(np.mean(sizes > 0, axis=1))
        sizes = np.minimum(sizes, level)
    return np.asarray(np.mean(sizes if name == "absolute" else sizes**2, axis=1))


def _splits(trial: Trial, replicate: Replicate) -> Iterator[tuple[Data, Data | None]]:
    tuning, data = trial.tuning, replicate.data(trial.cell)
    assert tuning
    if tuning.way == "oracle":
        yield data, None
    elif tuning.folds is None:
        yield data, replicate.data(trial.cell, "validation ", tuning.n_validation or len(data.y))
    else:
        fold = stream(trial.cell.seed, replicate.number, "folds").permutation(len(data.y))
        for k in range(tuning.folds):
            held = fold % tuning.folds == k
            yield _rows(data, np.flatnonzero(~held)), _rows(data, np.flatnonzero(held))


def _rows(data: Data, rows: Any) -> Data:
    X_before = None if data.X_before is None else take_rows(data.X_before, rows)
    labels = {name: getattr(data, name)[rows] for name in ("y", "y_clean", "mean")}
    sizes = replace(data.sizes, n_labels=labels["y"].size)
    return replace(data, X=take_rows(data.X, rows), X_before=X_before, sizes=sizes, **labels)


def _fit(fitter: Fitter, trial: Trial, which: list[int], number: int, data: Data) -> list[Outcome]:
    assert trial.tuning
    outcomes: dict[int, Any] = {}
    batches: dict[Any, list[int]] = {}
    for k in which:
        method = trial.tuning.candidates[k][1]
        try:
            if trial.solver is None:
                outcomes[k] = fitter.fit(trial, method, number, data)[0]
            else:
                outcomes[k] = fitter.pose(trial, method, number, data)
                batches.setdefault(outcomes[k].batch, []).append(k)
        except (RunError, MemoryError):
            raise
        except Exception as error:
            outcomes[k] = error
    for batch in batches.values():
        assert trial.solver
        outcomes.update(
            zip(batch, fitter.solve(trial.solver, [outcomes[k] for k in batch]), strict=True)
        )
    return list(outcomes.values())
