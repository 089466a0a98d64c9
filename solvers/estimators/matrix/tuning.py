"""The procedure that finds the scale, the gross errors and the penalty level of a matrix fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from solvers.estimators._base import splits
from solvers.estimators._types import Array, Mask
from solvers.estimators.matrix.candidates import Candidate, Fitter
from solvers.estimators.matrix.path import TIED_FLOOR, Choice, best_of, trusted_rows, walk
from solvers.estimators.matrix.sample import WILD, Sample
from solvers.estimators.matrix.scores import Score
from solvers.estimators.matrix.structures import Structure

EXACT = 1e-7  # noise below this share of the labels' spread counts as none
LEAST_HELD_OUT = 150
CLEAR_Z = 4.0
TRIMMED_SHARE = 0.35


@dataclass(frozen=True)
class Tuned:
    """A fit in the labels' own units."""

    parts: Array
    intercept: float
    outliers: Array
    scale: float
    is_exact: bool
    alpha: float
    is_refit: bool
    n_iter: int
    path: dict[str, Any]


def tune(
    sample: Sample,
    structures: Sequence[Structure],
    *,
    alpha: float | None,
    refit: bool,
    cv: Any,
    tol: float,
    max_iter: int,
) -> Tuned:
    offset, unit = _label_units(sample)
    floor = max(EXACT, 8 * float(np.spacing(abs(offset))) / unit)
    sample = replace(sample, y=(sample.y - offset) / unit)
    fitter = Fitter(sample, np.ones(len(sample.y), bool), structures, floor, refit, tol, max_iter)
    training = [] if alpha is not None else _training_sets(sample, cv)
    path, choice = _search(fitter, alpha, training)
    if spread := _spread_beside_ties(fitter, choice.fit):
        sample, unit = replace(sample, y=sample.y / spread), unit * spread
        path, choice = _search(replace(fitter, sample=sample, floor=TIED_FLOOR), alpha, training)
    fit = choice.fit
    least = min(each.score.scale for each in path)
    losses = np.array([each.score.loss(least) - each.score.handicap for each in path])
    return Tuned(
        parts=unit * fit.parts,
        intercept=offset + unit * fit.intercept,
        outliers=np.where(fit.noise.gross, unit * sample.residuals(fit.parts, fit.intercept), 0.0),
        scale=unit * fit.scale,
        is_exact=fit.noise.scale <= floor,
        alpha=choice.step.level / fit.scale if alpha is None else alpha,
        is_refit=fit.model is not None,
        n_iter=sum(max(s.fit.n_iter, 1) for each in path[::2] for s in each.step.solved),
        path={
            "alpha": np.array([each.step.level / fit.scale for each in path]),
            "refit": np.array([each.fit.model is not None for each in path]),
            "error": unit * least * np.sqrt(losses / len(choice.score.sizes)),
        },
    )


def _search(
    fitter: Fitter, alpha: float | None, training: list[tuple[Mask, Mask]]
) -> tuple[list[Choice], Choice]:
    if alpha is not None:
        path = walk([fitter], alpha)
        return path, best_of(path[-2:])
    if training:
        path = walk([replace(fitter, training=rows, test=test) for rows, test in training])
        return path, _on_all_labels(fitter, best_of(path))
    path = walk([fitter])
    return path, _or_trimmed(fitter, best_of(path))


def _label_units(sample: Sample) -> tuple[float, float]:
    """Return the labels' median, and their spread about it."""
    offset = float(np.quantile(sample.y, 0.5, method="lower")) if sample.intercept else 0.0
    sizes = np.sort(np.abs(sample.y - offset))
    ties = int(np.count_nonzero(sizes == 0))
    if ties == len(sizes):
        return offset, abs(offset) or 1.0
    return offset, float(sizes[max(len(sizes) // 2, ties + (len(sizes) - ties) // 10)]) / 0.6745


def _spread_beside_ties(fitter: Fitter, fit: Candidate) -> float:
    """Return the spread of the untied labels if the fit wrongly gave up on them, and else zero.

    A constant fits a tied majority exactly, as in counts or ratings. The other labels are no
    outliers if they are too many, or if the features tell which they are.
    """
    sample = fitter.sample
    signs = np.sign(sample.y)
    share = np.mean(signs != 0)
    if not 0 < share < 0.6 or np.mean(fit.noise.gross[signs != 0]) < 0.75:
        return 0.0
    if share < 1 / 3 and signs @ fitter.pattern(signs) < CLEAR_Z**2 * share:
        return 0.0
    sizes = np.abs(sample.y)
    return float(np.median(sizes[(sizes > 0) & (sizes < WILD)])) / 0.6745


def _training_sets(sample: Sample, cv: Any) -> list[tuple[Mask, Mask]]:
    """Return none where leave-one-out errors can be approximated instead."""
    n = len(sample.y)
    if cv is None:
        if not sample.is_entries or n < 20:
            return []
        # Entries differ too much in leverage for that. Hold out tenths, until there are enough.
        tenths = np.random.default_rng(0).permutation(n) % max(10, n // 10_000)
        count = min(math.ceil(10 * LEAST_HELD_OUT / n), 5)
        return [(tenths != tenth, tenths == tenth) for tenth in range(count)]
    return splits(cv, sample.y)


def _on_all_labels(fitter: Fitter, choice: Choice) -> Choice:
    """Repeat on all labels what was chosen on a training set."""
    step, model = choice.step, choice.fit.model
    if model and fitter.sample.is_entries:
        fit = fitter.refitted(choice.fit, model)
    else:
        rows = trusted_rows(fitter, step.solved[0].penalised, step)
        fitter = replace(fitter, refit=model is not None)
        fit = fitter.solved(step.knee, step.level, rows, step.solved[0].fit).refitted
    return choice._replace(fit=fit)


def _or_trimmed(fitter: Fitter, choice: Choice) -> Choice:
    """Try again without the long tail of skewed errors, where one-sided outliers can hide."""
    errors, noise = choice.fit.errors, choice.fit.noise
    clean = (errors[~noise.gross] - noise.centre) / noise.scale
    skewness = float(np.mean(clean**3))
    if not fitter.refit or len(clean) < 15 or abs(skewness) < max(0.25, 3 / len(clean) ** 0.5):
        return choice
    sizes = errors * np.sign(skewness)
    rows = sizes <= np.quantile(sizes, 1 - TRIMMED_SHARE)
    trimmed = best_of(walk([replace(fitter, training=rows & ~noise.gross)]))
    step, fit, _ = _on_all_labels(fitter, trimmed)
    score = Score.left_out(fit)
    return Choice(step, fit, score) if score.gain(choice.score) > len(errors) / 2 else choice
