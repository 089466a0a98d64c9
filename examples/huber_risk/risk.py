import numpy as np
from scipy import optimize, stats


def limit(kappa, knee=1.345):
    """The norm that the error tends to, for standard normal noise."""

    def equations(unknowns):
        r, c = unknowns
        variance, shrink, edge = 1 + r**2, c / (1 + c), knee * (1 + c)
        inside = stats.chi2.cdf(edge**2 / variance, [1, 3])
        clipped = variance * inside[1] + edge**2 * (1 - inside[0])
        return shrink * inside[0] - kappa, shrink**2 * clipped - kappa * r**2

    return optimize.fsolve(equations, [np.sqrt(kappa / (1 - kappa)), kappa])[0]
