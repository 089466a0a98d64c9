import numpy as np


def gaussian_factors(rng, d1, d2, rank):
    """XYᵀ, where X and Y have independent normal entries of variance 1/n."""
    return rng.standard_normal((d1, rank)) @ rng.standard_normal((rank, d2)) / d1


def spikes(outliers):
    """The number of entries of S above 0.0001 in size."""
    return np.count_nonzero(np.abs(outliers) > 1e-4)
