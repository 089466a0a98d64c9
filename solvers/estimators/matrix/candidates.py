"""The two fits that each level offers: the penalised optimum, and a refit of its clear part."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import optimize

from solvers import ConvergenceWarning, Fit, LowRankPlusSparse, SortedHuber, solve
from solvers.estimators._base import count_clusters, warn_if_uncertified
from solvers.estimators._types import Array, Mask
from solvers.estimators.matrix.residuals import CAP, Noise, separate
from solvers.estimators.matrix.sample import Model, Sample
from solvers.estimators.matrix.structures import Evidence, Structure

MOST_REFITS = 8


@dataclass(frozen=True)
class Candidate:
    parts: Array
    intercept: float
    errors: Array  # each label's residual had it been left out, approximately
    noise: Noise  # of those errors
    used: float  # degrees of freedom
    dof: float  # those left over
    model: Model | None = None  # of a refit

    @property
    def leverage(self) -> float:
        return self.used / (self.used + self.dof)

    @property
    def scale(self) -> float:
        """The noise alone, without the fit's own error."""
        return self.noise.scale * math.sqrt(1 - self.leverage)


class Solved(NamedTuple):
    fit: Fit
    penalised: Candidate
    refitted: Candidate  # the penalised fit again, where there is no refit


@dataclass(frozen=True)
class Fitter:
    sample: Sample
    training: Mask
    structures: Sequence[Structure]
    floor: float  # no noise scale is taken to be below this
    refit: bool
    tol: float
    max_iter: int
    test: Mask | None = None  # the labels that score its fits

    def solved(self, knee: float, level: float, rows: Mask, start: Fit | None) -> Solved:
        """Solve on these rows, at the theory's τ for σ = `knee` and its λ for σ = `level`."""
        rows = rows & self.training
        kept = self.sample.take(rows)
        n, shape, power = len(kept.y), kept.design.shape, kept.power
        terms = [each.penalty(level * math.sqrt(power / n), shape) for each in self.structures]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fit = solve(
                kept.design,
                kept.y,
                SortedHuber(knee / math.sqrt(n)),
                LowRankPlusSparse(*terms) if len(terms) == 2 else terms[0],
                tol=self.tol,
                max_iter=self.max_iter,
                start=start,
                intercept=kept.intercept,
            )
        warn_if_uncertified([fit])
        parts = np.array([fit.coef] if fit.sparse is None else [fit.low_rank, fit.sparse])
        errors = self.sample.residuals(parts, fit.intercept)
        clipped = errors[rows] - fit.outliers
        gradient = kept.design.correlate(clipped)
        active = max(n - count_clusters(fit.outliers), 1)
        used, step = self._freedom(parts, gradient, active)
        errors[rows] += clipped * used / (active - used)
        penalised = self._candidate(parts, fit.intercept, errors, used, active)
        if not self.refit:
            return Solved(fit, penalised, penalised)
        error = max(step * math.sqrt(power) * float(np.linalg.norm(clipped)), 1e-100)
        model = [
            structure.clear_part(Evidence(part, gradient, step, error))
            for structure, part in zip(self.structures, parts, strict=True)
        ]
        return Solved(fit, penalised, self.refitted(penalised, model))

    def refitted(self, start: Candidate, model: Model) -> Candidate:
        """Fit the model by least squares without the gross errors, until those stay the same."""
        sample, last = self.sample, start
        parts = np.array([m.retract(p) for m, p in zip(model, start.parts, strict=True)])
        intercept = start.intercept
        residuals = sample.residuals(parts, intercept)
        for _ in range(MOST_REFITS):
            rows = ~last.noise.gross & self.training
            n = int(np.count_nonzero(rows))
            used = sample.intercept + sum(each.dimension + each.search for each in model)
            if used > n - 1:
                break
            change, shift = sample.least_squares(model, parts, residuals, rows)
            parts = np.array([m.retract(p) for m, p in zip(model, parts + change, strict=True)])
            intercept += shift
            earlier, residuals = residuals, sample.residuals(parts, intercept)
            errors = np.where(rows, residuals * (n / (n - used)), residuals)
            before = last.noise
            last = replace(self._candidate(parts, intercept, errors, used, n), model=model)
            is_solved = np.abs(residuals - earlier).max() < CAP * last.noise.scale
            size, error = sum(each.dimension for each in model), last.noise.scale / math.sqrt(n)
            model = [m.pruned(p, error) for m, p in zip(model, parts, strict=True)]
            if sum(each.dimension for each in model) < size:
                parts = np.array([m.retract(p) for m, p in zip(model, parts, strict=True)])
                residuals = sample.residuals(parts, intercept)
            elif is_solved and np.count_nonzero(last.noise.gross != before.gross) <= n // 500:
                break
        return last

    def pattern(self, values: Array) -> Array:
        """Return what the model clearly explains of these values, one for each label."""
        sample = self.sample
        values = values - float(values.mean()) * sample.intercept
        if not values.any():
            return values
        pull = sample.design.correlate(values) / (sample.power * len(values))
        error = 1.1 * float(np.linalg.norm(values)) / (math.sqrt(sample.power) * len(values))
        clear = self.structures[0].clear_part(Evidence(pull, pull, 0.0, error))
        return sample.design.predict(clear.retract(pull)) if clear.dimension else 0 * values

    def _freedom(self, parts: Array, gradient: Array, n: int) -> tuple[float, float]:
        """Return a penalised fit's degrees of freedom, and the gradient step that unshrinks it.

        Each depends on the other, as in approximate message passing.
        """
        freedoms = [s.freedom(p, gradient) for s, p in zip(self.structures, parts, strict=True)]
        power = self.sample.power
        coverage = n * power if self.sample.is_entries else 0.0  # entries are never drawn twice

        def step(used: float) -> float:
            return 1 / (power * (n - used * (1 - coverage)))

        def excess(used: float) -> float:
            return self.sample.intercept + sum(each(step(used)) for each in freedoms) - used

        used = n - 0.5
        if excess(used) < 0:
            used = optimize.brentq(excess, 0, used, xtol=0.01)
        return used, step(used)

    def _candidate(
        self, parts: Array, intercept: float, errors: Array, used: float, n: int
    ) -> Candidate:
        centre, scale, gross = separate(errors, used, self.floor, not self.sample.intercept)
        noise = Noise(centre, scale, self.sample.pardon(gross, errors))
        return Candidate(parts, intercept, errors, noise, used, n - used)
