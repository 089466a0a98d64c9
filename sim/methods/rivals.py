"""The classical rivals that are cases of our solver."""

from math import log, sqrt

from sim.declare import Objective, Sizes, objective, requires
from sim.methods.parts import for_matrices
from sim.values import NonNegative, Positive

needs_certificate = requires(lambda solver: solver != "published", "it has no fixed-step solver")


@objective
@needs_certificate
@requires(lambda decomposition: not decomposition, "it does not split B from Γ; use pcp")
def least_absolute_deviations(
    sizes: Sizes, lam: NonNegative = 0.0, fit_intercept: bool = False
) -> Objective:
    """The mean absolute residual, with ℓ1 at lam·κ√(log p / N) for a vector, or the nuclear norm
    at lam·κ(√d1 + √d2)/√N for a matrix."""
    from solvers import L1, AbsoluteDeviation, Nuclear

    unit = lam * sizes.kappa / sqrt(sizes.n_labels)
    if len(sizes.shape) == 1:
        return Objective(
            AbsoluteDeviation(), L1(unit * sqrt(log(sizes.shape[0]))), None, fit_intercept
        )
    nuclear = Nuclear(unit * sum(map(sqrt, sizes.shape)))
    return Objective(AbsoluteDeviation(), nuclear, None, fit_intercept)


@objective
@needs_certificate
@for_matrices
def principal_component_pursuit(sizes: Sizes, lam: Positive = 1.0) -> Objective:
    """Minimises ‖L‖_N + λ‖S‖₁ subject to L + S = M on the observed entries, with
    λ = lam/√(f·max(d1, d2)) where a share f is observed (Candès, Li, Ma and Wright 2011)."""
    from solvers import AbsoluteDeviation, Nuclear

    d1, d2 = sizes.shape
    weight = lam / sqrt(sizes.n_labels / (d1 * d2) * max(d1, d2))
    return Objective(AbsoluteDeviation(), Nuclear(1 / (weight * sizes.n_labels)))
