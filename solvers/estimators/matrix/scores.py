"""Comparing fits by a robust measure of their error on labels that they did not use."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from solvers.estimators._types import Array
from solvers.estimators.matrix.candidates import Candidate, Fitter
from solvers.estimators.matrix.residuals import CAP, separate

LUCK = 3.0  # about two standard deviations of what a degree of freedom gains by chance
REFIT_BONUS = 2.0  # near ties go to the fit without shrinkage
HUBER_KNEE = 2.0
REACH = 5.0  # in units of the labels' spread


@dataclass(frozen=True)
class Score:
    sizes: Array  # of the errors
    scale: float
    reach: float  # errors count in full up to this size, or to CAP scales if that is more
    handicap: float

    @classmethod
    def left_out(cls, fit: Candidate) -> Self:
        """Score by approximate leave-one-out errors, which flatter a complex fit now and then."""
        handicap = LUCK * math.sqrt(fit.used) - REFIT_BONUS * bool(fit.model)
        sizes = np.abs(fit.errors) * math.sqrt(1 + math.sqrt(2 / fit.dof))  # plus a standard error
        return cls(sizes, fit.noise.scale, 0.0, handicap)

    @classmethod
    def held_out(cls, folds: Sequence[Fitter], fits: Sequence[Candidate]) -> Self:
        """Score by real held-out errors. Fitting an outlier cannot lower those, so more count."""
        errors = np.hstack([fit.errors[f.test] for f, fit in zip(folds, fits, strict=True)])
        scale = separate(errors, 0, folds[0].floor, centred=True).scale
        return cls(np.abs(errors), scale, REACH, -REFIT_BONUS * bool(fits[0].model))

    def loss(self, scale: float) -> float:
        """Return the sum of a capped Huber loss, which is the square for an error of `scale`."""
        sizes = np.minimum(self.sizes, max(CAP * scale, self.reach)) / scale
        inner = np.minimum(sizes, HUBER_KNEE if self.reach else CAP)
        return float(np.vdot(inner, 2 * sizes - inner)) + self.handicap

    def gain(self, other: "Score") -> float:
        """Return how much better this fit predicts, in all, with the noise variance as the unit."""
        scale = min(self.scale, other.scale)
        return other.loss(scale) - self.loss(scale)
