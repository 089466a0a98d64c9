import numpy as np


def residual_bootstrap(X, y, rng, resamples=1000):
    """Least squares, with a percentile interval for the first coefficient."""
    inverse = np.linalg.solve(X.T @ X, X.T)
    coef = inverse @ y
    residuals = y - X @ coef
    draws = coef[0] + rng.choice(residuals - residuals.mean(), (resamples, len(y))) @ inverse[0]
    low, high = np.full((2, len(coef)), np.nan)
    low[0], high[0] = np.quantile(draws, [0.025, 0.975])
    return {"coef": coef, "low": low, "high": high}


def jackknife(X, y):
    """Least squares, with the jackknife's standard errors."""
    inverse = np.linalg.solve(X.T @ X, X.T)
    coef = inverse @ y
    changes = inverse * (y - X @ coef) / (1 - np.sum(X.T * inverse, axis=0))
    return {"coef": coef, "se": np.sqrt((len(y) - 1) * changes.var(axis=1))}
