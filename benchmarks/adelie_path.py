"""Time adelie's lasso path on a saved problem. It needs NumPy 1, so another Python runs this."""

import sys

import adelie
import numpy as np
from timing import best_times


def main(file):
    data = np.load(file)
    X, y, levels, optima = np.asfortranarray(data["X"]), data["y"], data["levels"], data["optima"]
    options = {"lmda_path": levels, "early_exit": False, "progress_bar": False, "max_iters": 10**7}

    def naive(tol):
        return adelie.grpnet(X, adelie.glm.gaussian(y), intercept=False, tol=tol, **options)

    def covariance(tol):
        gram = (X.T @ X).T / len(y)
        return adelie.gaussian_cov(gram, X.T @ y / len(y), tol=tol, **options)

    def is_accurate(state):
        coefs = state.betas.toarray()
        values = np.mean((y - coefs @ X.T) ** 2, axis=1) / 2 + levels * np.abs(coefs).sum(axis=1)
        return (values <= optima * (1 + 1e-6)).all()

    def loosest(method):
        tol = next(tol for tol in 10 ** -np.arange(3, 18, 0.5) if is_accurate(method(tol)))
        return lambda: method(tol)

    methods = [naive, covariance] if len(X) > X.shape[1] else [naive]
    print(min(best_times([loosest(method) for method in methods])))


if __name__ == "__main__":
    main(sys.argv[1])
