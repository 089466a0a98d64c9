"""Benchmark problems, and their objective in plain NumPy, which judges every solver alike."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression, minimize_scalar

import solvers as s


@dataclass
class Case:
    X: object
    y: np.ndarray
    loss: s.Loss
    penalty: s.Penalty

    def solve(self, **options):
        fit = s.solve(self.X, self.y, self.loss, self.penalty, **options)
        return fit.coef if fit.sparse is None else (fit.low_rank, fit.sparse)

    def predict(self, coef):
        if isinstance(self.X, s.Entries):
            return coef.reshape(self.X.shape)[self.X.rows, self.X.cols]
        if isinstance(self.X, s.Identity):
            return coef.ravel()
        return self.X.reshape(len(self.X), -1) @ coef.ravel()

    def objective(self, coef):
        penalty = self.penalty
        if isinstance(penalty, s.LowRankPlusSparse):
            bound = penalty.nuclear.max_norm
            low_rank = np.clip(coef[0], -bound, bound)
            cost = penalty.nuclear.lam * np.linalg.norm(low_rank, "nuc")
            cost += sorted_norm(coef[1], levels(penalty.sparse, low_rank.size))
            coef = low_rank + coef[1]
        elif isinstance(penalty, s.Nuclear):
            cost = penalty.lam * np.linalg.norm(coef.reshape(s.as_design(self.X).shape), "nuc")
        else:
            cost = sorted_norm(coef, levels(penalty, coef.size))
        return cost + loss_value(
            (self.y.ravel() - self.predict(coef)) / self.y.size**0.5, self.loss
        )


def levels(part, size):
    level = part.tau if hasattr(part, "tau") else part.lam
    return level * getattr(part, "weights", np.ones(size))


def sorted_norm(x, weights):
    return np.sort(np.abs(x), axis=None)[::-1] @ weights


def sorted_prox(z, weights):
    order = np.argsort(-np.abs(z))
    sizes = np.empty_like(z)
    sizes[order] = isotonic_regression(np.abs(z[order]) - weights, increasing=False).x
    return np.sign(z) * np.maximum(sizes, 0)


def loss_value(u, loss):
    if isinstance(loss, s.LeastSquares):
        return u @ u / 2 if loss.q == 2 else np.linalg.norm(u)
    weights = levels(loss, u.size)

    def at_scale(scale):
        theta = sorted_prox(u, scale * weights)
        rest = np.linalg.norm(u - theta)
        return (rest**2 / 2 if loss.q == 2 else rest) + sorted_norm(theta, weights)

    if loss.q == 2:
        return at_scale(1.0)
    return minimize_scalar(at_scale, bounds=(0, np.linalg.norm(u)), options={"xatol": 1e-10}).fun


def regression(loss, penalty, n, p, sparsity, correlation=0.0, level=1.0, order="F", seed=0):
    """Sparse regression with σ = 1. A robust loss meets 10% outliers of size 50."""
    rng = np.random.default_rng([seed, n, p])
    X = rng.standard_normal((p, n)).T if order == "F" else rng.standard_normal((n, p))
    for j in range(1, p if correlation else 0):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    truth = np.zeros(p)
    truth[rng.choice(p, sparsity, replace=False)] = rng.choice([-1, 1], sparsity) * (
        1 + 2 * rng.random(sparsity)
    )
    y = X @ truth + rng.standard_normal(n)
    if penalty == "slope":
        penalty = s.Slope(level / n**0.5, s.sorted_weights(p))
    else:
        penalty = s.L1(level * np.sqrt(np.log(p) / n))
    return _with_loss(X, y, loss, penalty, rng)


def matrix(design, loss, d1, d2, rank, n=None, spikes=0, level=1.0, seed=0):
    """A low-rank truth with entries of unit variance, plus `spikes` entries of 10, and σ = 0.3."""
    rng = np.random.default_rng([seed, d1, d2])
    truth = rng.standard_normal((d1, rank)) @ rng.standard_normal((rank, d2)) / rank**0.5
    bound, sigma, kappa = np.abs(truth).max(), 0.3, 1 / np.sqrt(d1 * d2)
    truth.flat[rng.choice(truth.size, spikes, replace=False)] += 10
    if design == "trace":
        X, kappa = rng.standard_normal((n, d1, d2)), 1.0
    elif design == "entries":
        X = s.Entries(rng.integers(d1, size=n), rng.integers(d2, size=n), (d1, d2))
    else:
        X = s.Identity((d1, d2))
    y = s.as_design(X).predict(truth)
    y += sigma * rng.standard_normal(y.shape)
    unit = level * kappa * sigma / y.size**0.5
    penalty = s.Nuclear(unit * (d1**0.5 + d2**0.5), max_norm=0.8 * bound if spikes else None)
    if spikes:
        penalty = s.LowRankPlusSparse(penalty, s.L1(unit * np.sqrt(np.log(d1 * d2))))
    return _with_loss(X, y, loss, penalty, rng, sigma)


def _with_loss(X, y, loss, penalty, rng, sigma=1.0):
    n = y.size
    if loss not in ("squares", "root"):
        y.flat[rng.choice(n, n // 10, replace=False)] += 50 * sigma
    losses = {
        "squares": s.LeastSquares(),
        "root": s.LeastSquares(q=1),
        "huber": s.Huber(1.345 * sigma / n**0.5),
        "sorted": s.SortedHuber(sigma / n**0.5, s.sorted_weights(n)),
        "sorted_root": s.SortedHuber(1 / n**0.5, s.sorted_weights(n), q=1),
    }
    return Case(X, y, losses[loss], penalty)


def completion(loss, d1, d2, rank, n, condition=1.0, unevenness=0.0, level=1.0, seed=0):
    """Distinct entries of a matrix that is never formed, with unit variance, and σ = 0.3.

    Its singular values span the `condition` number. Row and column i are sampled in proportion to
    (i + 10)^−unevenness. The level is `level` times the operator norm that noise alone would give.
    """
    rng = np.random.default_rng([seed, d1, d2])
    sides = []
    for size in (d1, d2):
        chances = (np.arange(size) + 10.0) ** -unevenness
        sides.append(rng.choice(size, n, p=chances / chances.sum()))
    places = rng.permutation(np.unique(sides[0] * d2 + sides[1]))
    X, sigma = s.Entries(*np.divmod(places, d2), (d1, d2)), 0.3
    values = np.geomspace(condition, 1, rank)
    left, right = (np.linalg.qr(rng.standard_normal((size, rank))).Q for size in (d1, d2))
    y = X.predict(s.Factors(left, values * (d1 * d2 / np.sum(values**2)) ** 0.5, right.T))
    y += sigma * rng.standard_normal(y.size)
    counts = [np.bincount(side) for side in (X.rows, X.cols)]
    noise = sum((each.max() if unevenness else each.mean()) ** 0.5 for each in counts)
    return _with_loss(X, y, loss, s.Nuclear(level * sigma * noise / y.size), rng, sigma)
