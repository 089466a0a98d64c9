import numpy as np

from solvers import L1, LeastSquares, solve


def elastic_net(X, y, l1, l2=0.0, rescale=True):
    """On columns of norm 1, with l1 as a share of the level at which all coefficients vanish."""
    centred = X - X.mean(axis=0)
    norms = np.linalg.norm(centred, axis=0)
    # The ridge term is a lasso's with p more rows.
    rows = np.vstack([centred / norms, np.sqrt(l2) * np.eye(len(norms))])
    labels = np.append(y - y.mean(), np.zeros(len(norms)))
    level = l1 * np.abs(rows.T @ labels).max() / len(labels)
    coef = solve(rows, labels, LeastSquares(), L1(level)).coef * (1 + l2 * rescale) / norms
    return {"coef": coef, "intercept": y.mean() - X.mean(axis=0) @ coef}
