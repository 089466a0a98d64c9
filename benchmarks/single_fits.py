"""One fit by `solve` at its default tolerance, beside the fastest peer at its loosest."""

import sys
import warnings
from functools import partial

from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.cases import matrix, regression
from benchmarks.timing import best_times, print_table

VECTORS = {
    "1000 × 100": {"n": 1000, "p": 100, "sparsity": 25},
    "500 × 5000": {"n": 500, "p": 5000, "sparsity": 20},
    "500 × 5000, ρ 0.8": {"n": 500, "p": 5000, "sparsity": 20, "correlation": 0.8},
    "10000 × 1000": {"n": 10000, "p": 1000, "sparsity": 50},
    "300 × 1500, ρ 0.5": {"n": 300, "p": 1500, "sparsity": 10, "correlation": 0.5, "seed": 1},
    "3000 × 300, λ/4": {"n": 3000, "p": 300, "sparsity": 30, "level": 0.25, "seed": 2},
    "2000 × 8000, C order": {"n": 2000, "p": 8000, "sparsity": 60, "order": "C", "seed": 3},
}
# Shapes that the algorithms were not tuned on. Whoever tunes on them must replace them.
OTHER_VECTORS = {
    "600 × 2500, ρ 0.3": {"n": 600, "p": 2500, "sparsity": 15, "correlation": 0.3},
    "4000 × 250, λ/2, C order": {"n": 4000, "p": 250, "sparsity": 40, "level": 0.5, "order": "C"},
    "1500 × 1500, ρ 0.6": {"n": 1500, "p": 1500, "sparsity": 25, "correlation": 0.6},
}


def vectors(loss, penalty, other):
    shapes = OTHER_VECTORS if other else VECTORS
    return {name: partial(regression, loss, penalty, **shape) for name, shape in shapes.items()}


def matrices(design, loss, shapes, **options):
    return {
        f"{d1} × {d2}" + (f", n {n}" if n else ""): partial(
            matrix, design, loss, d1, d2, rank, n, **options
        )
        for d1, d2, rank, n in shapes
    }


def races(other):
    """Yield the problem, its peer, the target ratio, and its cases by name."""
    yield "least squares + SLOPE", peers.sortedl1, 3, vectors("squares", "slope", other)
    yield "Huber + ℓ1", peers.skglm, 2, vectors("huber", "l1", other)
    yield "square-root lasso", peers.skglm, 2, vectors("root", "l1", other)
    yield "lasso", peers.best_lasso, 2, vectors("squares", "l1", other)
    yield "sorted Huber + SLOPE", peers.fista, 5, vectors("sorted", "slope", other)
    trace = [(10, 10, 2, 1000), (15, 25, 2, 600), (30, 30, 3, 1000), (100, 100, 2, 2500)]
    whole = [(10, 10, 1, None), (30, 30, 2, None), (60, 20, 3, None), (100, 100, 5, None)]
    sampled = [(10, 10, 1, 80), (20, 45, 2, 700), (30, 30, 2, 600), (100, 100, 5, 4000)]
    boxed = [(10, 10, 2, 500), (12, 16, 3, 700), (20, 20, 2, 1000)]
    small = [(100, 20, 5), (200, 100, 10)]
    if other:
        trace = [(12, 20, 2, 800), (40, 35, 3, 1600)]
        whole = [(25, 50, 2, None), (120, 70, 6, None)]
        sampled = [(16, 24, 2, 300), (70, 110, 4, 3500)]
        boxed, small = [(14, 11, 2, 600)], [(120, 60, 6)]
    yield "nuclear", peers.pyproximal, 3, matrices("trace", "squares", trace)
    yield "robust PCA", peers.pyproximal, 3, matrices("identity", "huber", whole)
    yield "completion", peers.pyproximal, 3, matrices("entries", "squares", sampled)
    yield "max-norm decomposition", peers.cvxpy, 50, matrices("trace", "squares", boxed, spikes=5)
    roots = {
        f"{n} × {p}": partial(regression, "sorted_root", "slope", n, p, k) for n, p, k in small
    }
    yield "q = 1 sorted Huber", peers.cvxpy, 50, roots


def race(case, peer):
    """Return our time, the best peer's name and its time."""
    optimum = case.objective(case.solve(tol=1e-9))

    def accurate(coef):
        excess = case.objective(coef) / optimum - 1
        assert not excess < -2e-9, "a peer went below the certified optimum"
        return excess <= 1e-6

    assert accurate(case.solve())
    names, calls = zip(*peer(case, accurate), strict=True)
    ours, *theirs = best_times([case.solve, *calls])
    return ours, names[theirs.index(min(theirs))], min(theirs)


def main(only=()):
    for other in (False, True):
        rows = []
        for problem, peer, target, cases in races(other):
            if only and problem not in only:
                continue
            ratios = []
            for shape, make in cases.items():
                with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
                    ours, name, theirs = race(make(), peer)
                ratios.append(theirs / ours)
                rows.append([problem, shape, 1e3 * ours, name, 1e3 * theirs, theirs / ours])
            rows.append([problem, f"geometric mean (target {target})", "", "", "", gmean(ratios)])
        shapes = "Shape, not tuned on" if other else "Shape"
        print_table(["Problem", shapes, "huberlab (ms)", "Peer", "Peer (ms)", "Ratio"], rows)


if __name__ == "__main__":
    main(sys.argv[1:])
