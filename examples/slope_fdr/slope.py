import numpy as np
from scipy import sparse, stats

from sim import Objective, objective
from solvers import LeastSquares, Slope


def orthogonal(p):
    """The identity matrix."""
    return sparse.identity(p, format="csr")


@objective
def benjamini_hochberg(sizes, q):
    """SLOPE with the weights Φ⁻¹(1 − iq/2p), on the loss ‖y − Xb‖²/2."""
    (p,) = sizes.shape
    weights = stats.norm.isf(np.arange(1, p + 1) * q / (2 * p))
    return Objective(LeastSquares(), Slope(1 / sizes.n_labels, weights))
