"""Random instances of every combination, and their optimum by an independent CVXPY model."""

import itertools
import zlib

import cvxpy as cp
import numpy as np
from scipy import sparse

import solvers as s

LOSSES = [(name, q) for name in ("squares", "huber", "sorted") for q in (2, 1)]
LOSSES.append(("absolute", 1))
VECTOR_PENALTIES = ["l1", "slope"]
MATRIX_PENALTIES = ["nuclear", "max_norm", "op_norm", "sum_l1", "sum_slope_max", "sum_l1_op"]
VECTOR_DESIGNS = ["tall", "wide", "sparse_tall", "sparse_wide"]
MATRIX_DESIGNS = ["trace_tall", "trace_wide", "entries", "identity", "tasks_tall", "tasks_wide"]
COMBINATIONS = [
    *itertools.product(VECTOR_DESIGNS, LOSSES, VECTOR_PENALTIES),
    *itertools.product(MATRIX_DESIGNS, LOSSES, VECTOR_PENALTIES + MATRIX_PENALTIES),
]


def make_design(name, rng):
    """Return the design, its explicit matrix, and the shapes of the parameter and the labels."""
    shape = (4, 5) if rng.random() < 0.5 else (5, 3)
    size = shape[0] * shape[1]
    if name in VECTOR_DESIGNS:
        n, p = (24, 8) if name.endswith("tall") else (10, 22)
        X = rng.normal(size=(n, p))
        if name.startswith("sparse"):
            X *= 2 * (rng.random((n, p)) < 0.3)
            return sparse.csr_array(X), X, (p,), (n,)
        return X, X, (p,), (n,)
    if name.startswith("trace"):
        X = rng.normal(size=(28 if name.endswith("tall") else 11, *shape))
        return X, X.reshape(len(X), -1), shape, (len(X),)
    if name == "entries":
        rows, cols = rng.integers(shape[0], size=22), rng.integers(shape[1], size=22)
        return s.Entries(rows, cols, shape), np.eye(size)[rows * shape[1] + cols], shape, (22,)
    if name == "identity":
        return s.Identity(shape), np.eye(size), shape, shape
    X = rng.normal(size=(7 if name.endswith("tall") else 3, shape[0]))
    return s.MultiTask(X), np.kron(X, np.eye(shape[1])), shape, (len(X), shape[1])


def make_instance(design, loss, penalty, seed=0, level=1.0, noise=0.3):
    rng = np.random.default_rng([seed, zlib.crc32(repr((design, loss, penalty)).encode())])
    X, matrix, shape, label_shape = make_design(design, rng)
    n, size = matrix.shape
    truth = 2 * rng.normal(size=shape) * (rng.random(shape) < 0.25)
    if len(shape) == 2:
        truth += np.outer(rng.normal(size=shape[0]), rng.normal(size=shape[1]))
    y = matrix @ truth.ravel() + noise * rng.normal(size=n)
    y[: n // 8] += 10 * rng.normal(size=n // 8)

    name, q = loss
    tau = rng.uniform(0.3, 1.5) / np.sqrt(n)
    loss = {
        "squares": s.LeastSquares(q),
        "absolute": s.AbsoluteDeviation(),
        "huber": s.Huber(1.5 * tau, q),
        "sorted": s.SortedHuber(tau, s.sorted_weights(n), q),
    }[name]
    lam = level * np.sqrt(np.mean(matrix**2) / n) * 10 ** rng.uniform(-1, 0)
    bound = rng.uniform(0.3, 1.5)
    l1, slope = s.L1(1.5 * lam), s.Slope(lam, s.sorted_weights(size))
    nuclear, boxed = s.Nuclear(3 * lam), s.Nuclear(3 * lam, max_norm=bound)
    capped = s.Nuclear(3 * lam, op_norm=2 * bound)
    penalty = {
        "l1": l1,
        "slope": slope,
        "nuclear": nuclear,
        "max_norm": boxed,
        "op_norm": capped,
        "both_bounds": s.Nuclear(3 * lam, max_norm=bound, op_norm=2 * bound),
        "sum_l1": s.LowRankPlusSparse(nuclear, l1),
        "sum_slope_max": s.LowRankPlusSparse(boxed, slope),
        "sum_l1_op": s.LowRankPlusSparse(capped, l1),
    }[penalty]
    return (X, y.reshape(label_shape), loss, penalty), matrix, shape


def model(matrix, shape, y, loss, penalty, intercept=False):
    """Return the objective, the constraints and the variables by name."""
    n = y.size
    variables, constraints, cost, coef = {}, [], 0, 0
    is_sum = isinstance(penalty, s.LowRankPlusSparse)
    for part in (penalty.nuclear, penalty.sparse) if is_sum else (penalty,):
        block = cp.Variable(shape)
        flat = cp.vec(block, order="C")
        coef += flat
        if isinstance(part, s.Nuclear):
            variables["low_rank" if is_sum else "coef"] = block
            cost += part.lam * cp.normNuc(block)
            if part.max_norm is not None:
                constraints.append(cp.abs(block) <= part.max_norm)
            if part.op_norm is not None:
                constraints.append(cp.sigma_max(block) <= part.op_norm)
        else:
            variables["sparse" if is_sum else "coef"] = block
            cost += part.lam * _sorted_norm(flat, part)
    residual = y.ravel() - matrix @ coef
    if intercept:
        variables["intercept"] = cp.Variable()
        residual -= variables["intercept"]
    if isinstance(loss, s.AbsoluteDeviation):
        return cost + cp.norm1(residual) / n, constraints, variables
    if not isinstance(loss, s.LeastSquares):
        variables["outliers"] = cp.Variable(y.shape)
        flat = cp.vec(variables["outliers"], order="C")
        residual -= flat
        cost += loss.tau * _sorted_norm(flat, loss) / np.sqrt(n)
    cost += cp.sum_squares(residual) / (2 * n) if loss.q == 2 else cp.norm(residual) / np.sqrt(n)
    return cost, constraints, variables


def _sorted_norm(x, part):
    return cp.dotsort(cp.abs(x), part.weights) if hasattr(part, "weights") else cp.norm1(x)


def optimum(matrix, shape, y, loss, penalty, intercept=False):
    cost, constraints, _ = model(matrix, shape, y, loss, penalty, intercept)
    problem = cp.Problem(cp.Minimize(cost), constraints)
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-9, tol_feas=1e-9)
    return problem.value


def objective_at(fit, matrix, shape, y, loss, penalty):
    """Evaluate the CVXPY model at a fit, which must satisfy its constraints."""
    cost, constraints, variables = model(matrix, shape, y, loss, penalty, intercept=True)
    for name, variable in variables.items():
        variable.value = getattr(fit, name)
    assert all(constraint.value(tolerance=1e-10) for constraint in constraints)
    return cost.value
