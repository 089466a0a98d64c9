"""Weights for uneven or heavy-tailed noise."""

import numpy as np
from scipy import special, stats

from solvers.estimators._types import Array, Mask
from solvers.estimators.regression import control
from solvers.estimators.regression.least_squares import Subspace
from solvers.estimators.regression.refit import Refit, reweighted


def with_spread(fit: Refit) -> tuple[Refit, Array]:
    """Alternate a log-linear model of the noise's spread and the fit.

    Return the fit, and the precision of each label, which is one for the quieter half.
    """
    sample = fit.space.sample
    unexplained, seen = np.zeros(len(sample.y)), set[bytes]()
    while fit.scale > sample.floor and len(seen) < control.MOST_STEPS:
        seen.add(fit.kept.tobytes())
        terms = _terms(fit)
        slopes = _log_linear(terms, np.abs(fit.z) * fit.shape, fit.kept)
        logs = terms @ slopes
        unexplained = terms[:, 1:] @ slopes[1:]  # the user's weights allow for their own part
        fit = reweighted(fit.space, fit.kept, np.exp(logs - np.median(logs)))
        if fit.kept.tobytes() in seen:
            break
    return fit, np.exp(-2 * np.maximum(unexplained - np.median(unexplained), 0))


def for_spread(fit: Refit, precision: Array) -> Array:
    plain = fit.kept * fit.space.sample.weights
    return _unless_biased(fit.space, plain, plain * precision)


def for_tails(fit: Refit, weights: Array) -> Array:
    """Return the weights of a Student-t likelihood, if its estimated variance is clearly lower."""
    residuals = fit.space.solve(weights).residuals / fit.shape
    variance = float(np.mean(residuals[fit.kept] ** 2))
    if fit.scale <= fit.space.sample.floor or not variance:
        return weights
    factors = 1 / (1 + residuals**2 / (control.TAIL_DOF * variance))
    slope = np.mean((factors * (2 * factors - 1))[fit.kept])
    if (
        np.mean((factors * residuals)[fit.kept] ** 2)
        > (1 - fit.kept.sum() ** -0.5) * slope**2 * variance
    ):
        return weights
    for _ in range(control.MOST_STEPS):
        before, residuals = factors, fit.space.solve(weights * factors).residuals / fit.shape
        factors = 1 / (1 + residuals**2 / (control.TAIL_DOF * variance))
        if np.abs(factors - before).max() < control.SETTLED:
            break
    return _unless_biased(fit.space, weights, weights * factors)


def _unless_biased(space: Subspace, plain: Array, weights: Array) -> Array:
    """Refuse weights that move the fit more than noise could.

    They then aim at another line, as they do where the mean is not linear or the noise is skewed.
    """
    if np.array_equal(plain, weights) or not space.dimension:
        return plain
    old, new = space.solve(plain), space.solve(weights)
    # Each label's influence on the fitted values, in an orthonormal basis.
    before = space.basis @ old.root.T * plain[:, None]
    after = space.basis @ (new.root.T @ new.root @ np.linalg.inv(old.root)) * weights[:, None]
    errors = old.residuals / np.maximum(1 - plain * old.reach, 1e-9)  # left out
    expected = np.sum(((after - before) * errors[:, None]) ** 2)
    observed = plain @ (new.residuals - old.residuals) ** 2
    return weights if observed <= control.MISFIT * expected else plain


def _terms(fit: Refit) -> Array:
    """The log weight, the fitted value's normal score and its square, and the bounded features."""
    sample, n = fit.space.sample, len(fit.z)
    fitted = np.round(sample.y - fit.solution.residuals, 9)  # so that equal rows tie
    score = special.ndtri(stats.rankdata(fitted) / (n + 1))
    features = np.clip(sample.columns(sample.widened(fit.space.support)), -control.FAR, control.FAR)
    terms = np.c_[np.log(sample.weights), score, score**2, features]
    centred: Array = terms - terms[fit.kept].mean(axis=0)
    return centred


def _log_linear(terms: Array, sizes: Array, kept: Mask) -> Array:
    """Fit the sizes by a gamma model with a log link, adding terms while a score test passes."""
    terms, sizes = terms[kept], sizes[kept]
    n, count = terms.shape
    bar = special.stdtrit(max(n - 2, 1), control.SIGNIFICANCE / (2 * count)) ** 2
    chosen: list[int] = []
    slopes, left = np.zeros(count), terms.copy()

    def excess() -> Array:
        ratios = sizes * np.exp(-terms @ slopes) + 1e-300
        result: Array = ratios / ratios.mean() - 1
        return result

    for _ in range(control.SPREAD_TERMS):
        errors, squares = excess(), np.einsum("ij,ij->j", left, left)
        gains = (errors @ left) ** 2 / np.where(squares > 1e-6, squares, np.inf)
        best = int(np.argmax(gains >= gains.max() * (1 - 1e-9)))
        if gains[best] * n <= bar * (errors @ errors):
            break
        chosen.append(best)
        left -= np.outer(left[:, best], left[:, best] @ left / squares[best])
        inverse = np.linalg.pinv(terms[:, chosen])
        for _ in range(control.MOST_STEPS):
            step = inverse @ excess()
            size = np.abs(terms[:, chosen] @ step).max()
            slopes[chosen] += step / max(size, 1)
            if size < control.SETTLED:
                break
    return slopes
