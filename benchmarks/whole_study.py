"""A whole study through the command line, on one core, against a loop of FISTA on the same data."""

import contextlib
import itertools
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

import solvers as s
from benchmarks import peers
from benchmarks.cases import Case
from benchmarks.paper import timed
from benchmarks.timing import print_table
from sim.laws.design import gaussian, toeplitz
from sim.run.replicate.streams import stream

STUDY = "theory/sparse_eps"
SIGNAL, MAGNITUDE, LAM = 10, 50, 0.7
SPARSITIES, EPSILONS = [5, 15, 25], [0, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3]


@dataclass
class Shape:
    n: int
    p: int
    replicates: int
    rho: float = 0.0

    def __post_init__(self):
        self.loss = s.SortedHuber(self.n**-0.5, s.sorted_weights(self.n))
        self.penalty = s.Slope(LAM * self.n**-0.5, s.sorted_weights(self.p))

    def __str__(self):
        return f"{self.n} × {self.p}" + (f", ρ {self.rho}" if self.rho else "")

    def overrides(self, workers):
        settings = {"n": self.n, "p": self.p, "signal": SIGNAL, "magnitude": MAGNITUDE}
        settings |= {"design": "toeplitz", "design.rho": self.rho} if self.rho else {}
        settings |= {"sparsity": SPARSITIES, "epsilon": EPSILONS, "methods.sorted_huber.lam": LAM}
        settings |= {"metrics": [], "replicates": self.replicates, "n_jobs": workers}
        return [f"{key}={value}" for key, value in settings.items()]

    def run(self, workers):
        """Return the wall time from an empty store, and the fits."""
        with tempfile.TemporaryDirectory() as folder:
            seconds = timed(folder, "run", f"study={STUDY}", "out=report", *self.overrides(workers))
            return seconds, pd.read_parquet(Path(folder) / "report" / "fits.parquet")

    def cells(self, replicate):
        """Yield the truth and the case of each cell, from the study's own random streams."""
        n, p, rng = self.n, self.p, stream(0, replicate, "design")
        X = toeplitz(rng, n, (p,), self.rho) if self.rho else gaussian(rng, n, (p,))
        noise = stream(0, replicate, "noise").standard_normal(n)
        places = stream(0, replicate, "contamination").permutation(n)
        for sparsity in SPARSITIES:
            truth = SIGNAL * (np.arange(p) < sparsity)
            clean = X @ truth + noise
            for epsilon in EPSILONS:
                y = clean.copy()
                y[places[: round(epsilon * n)]] += MAGNITUDE
                yield truth, Case(X, y, self.loss, self.penalty)


AS_SHIPPED = Shape(1000, 100, 200)
# The other shapes of the single fits, with replicates that keep the loop busy for about a minute.
SHAPES = [AS_SHIPPED, Shape(500, 5000, 3), Shape(500, 5000, 3, 0.8), Shape(10000, 1000, 10)]


@contextlib.contextmanager
def one_core():
    """Keep the run's own process off a second core, where the system allows (not on macOS)."""
    pin = getattr(psutil.Process(), "cpu_affinity", lambda cores=None: [0])
    cores = pin()
    pin(cores[:1])
    yield
    pin(cores)


def with_steps(shape, replicates):
    """Yield each cell with FISTA's step, which a replicate's cells share."""
    for replicate in replicates:
        step = None
        for truth, case in shape.cells(replicate):
            step = step or 1 / peers.lipschitz(case.X)
            yield truth, case, step


def loosest_tolerance(shape):
    """Return the first at which FISTA is accurate in every cell of the first replicate."""
    tolerances = iter(peers.TOLERANCES)
    tol = next(tolerances)
    for _, case, step in with_steps(shape, [0]):
        enough = (1 + 1e-6) * case.objective(case.solve(tol=1e-8))
        while case.objective(peers.restarted_fista(case, 5000, tol=tol, step=step)) > enough:
            tol = next(tolerances)
    return tol


def fista_loop(shape, replicates, tol):
    """Return the seconds and the squared errors."""
    start = time.perf_counter()
    errors = [
        np.sum((peers.restarted_fista(case, 5000, tol=tol, step=step) - truth) ** 2)
        for truth, case, step in with_steps(shape, replicates)
    ]
    return time.perf_counter() - start, errors


def race(shape):
    """The loop runs in thirds, each followed by the whole study, so that drift reaches both."""
    tol, ours, theirs = loosest_tolerance(shape), [], []
    for replicates in np.array_split(range(shape.replicates), 3):
        theirs.append(fista_loop(shape, replicates.tolist(), tol))
        seconds, fits = shape.run(1)
        ours.append(seconds)
    seconds, errors = zip(*theirs, strict=True)
    mse = fits["squared_error"].mean(), np.mean([*itertools.chain(*errors)])
    return [shape, len(fits), *mse, np.mean(ours), sum(seconds), sum(seconds) / np.mean(ours)]


def main():
    s.compile_kernels()
    with one_core(), threadpool_limits(1):
        rows = [race(shape) for shape in SHAPES]
    rows.append(["geometric mean (target 5)", *[""] * 5, gmean([row[-1] for row in rows])])
    print_table(["Shape", "Fits", "MSE", "The loop's", "Seconds", "The loop's", "Ratio"], rows)


if __name__ == "__main__":
    main()
