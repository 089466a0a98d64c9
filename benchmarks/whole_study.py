"""A whole study through the command line: against a loop of FISTA, and on one and two workers."""

import contextlib
import itertools
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from threadpoolctl import threadpool_limits

import solvers as s
from benchmarks import peers
from benchmarks.cases import Case
from benchmarks.paper import timed
from benchmarks.timing import print_table

STUDY = "theory/sparse_eps"
N, P, SIGNAL, MAGNITUDE, LAM = 1000, 100, 10, 50, 0.7
SPARSITIES, EPSILONS = [5, 15, 25], [0, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3]
LOSS = s.SortedHuber(N**-0.5, s.sorted_weights(N))
PENALTY = s.Slope(LAM * N**-0.5, s.sorted_weights(P))
REPLICATES = [200, 1000]  # as shipped, and five times that
LONG_REPLICATES = 5000  # over a minute, even on two workers


def overrides(replicates, workers):
    settings = {"n": N, "p": P, "signal": SIGNAL, "magnitude": MAGNITUDE, "sparsity": SPARSITIES}
    settings |= {"epsilon": EPSILONS, "methods.sorted_huber.lam": LAM, "metrics": []}
    settings |= {"replicates": replicates, "n_jobs": workers, "out": "report"}
    return [f"{key}={value}" for key, value in settings.items()]


def run(replicates, workers):
    """Return the wall time from an empty store, and the fits."""
    with tempfile.TemporaryDirectory() as folder:
        seconds = timed(folder, "run", f"study={STUDY}", *overrides(replicates, workers))
        return seconds, pd.read_parquet(Path(folder) / "report" / "fits.parquet")


@contextlib.contextmanager
def one_core():
    """Keep the run's own process off a second core, where the system allows (not on macOS)."""
    pin = getattr(psutil.Process(), "cpu_affinity", lambda cores=None: [0])
    cores = pin()
    pin(cores[:1])
    yield
    pin(cores)


def replicate(seed):
    """Yield the truth and the case of each cell, drawn from the study's laws."""
    rng = np.random.default_rng(seed)
    X, noise, places = rng.standard_normal((N, P)), rng.standard_normal(N), rng.permutation(N)
    for sparsity, epsilon in itertools.product(SPARSITIES, EPSILONS):
        truth = SIGNAL * (np.arange(P) < sparsity)
        y = X @ truth + noise
        y[places[: round(epsilon * N)]] += MAGNITUDE
        yield truth, Case(X, y, LOSS, PENALTY)


def fista_loop(seeds, tol):
    for seed in seeds:
        step = None
        for truth, case in replicate(seed):
            step = step or 1 / peers.lipschitz(case.X)
            yield truth, case, peers.restarted_fista(case, 5000, tol=tol, step=step)


def is_accurate(tol):
    return all(
        case.objective(coef) <= (1 + 1e-6) * case.objective(case.solve(tol=1e-9))
        for _, case, coef in fista_loop(range(3), tol)
    )


def against_the_loop(replicates, tol):
    with threadpool_limits(1):
        start = time.perf_counter()
        loop = fista_loop(range(replicates), tol)
        errors = [np.sum((coef - truth) ** 2) for truth, _, coef in loop]
        theirs = time.perf_counter() - start
    with one_core():
        ours, fits = run(replicates, 1)
    print(f"MSE: huberlab {fits['squared_error'].mean():.4f}, the loop {np.mean(errors):.4f}")
    return [f"{len(fits)} fits, one core", ours, "a loop of NumPy FISTA", theirs, theirs / ours]


def main():
    s.compile_kernels()
    with threadpool_limits(1):
        tol = next(tol for tol in peers.TOLERANCES if is_accurate(tol))
    rows = [against_the_loop(replicates, tol) for replicates in REPLICATES]
    (one, fits), (two, _) = run(LONG_REPLICATES, 1), run(LONG_REPLICATES, 2)
    rows.append([f"{len(fits)} fits, two workers", two, "one worker", one, one / two])
    print_table(["Study", "Seconds", "Against", "Its seconds", "Ratio"], rows)


if __name__ == "__main__":
    main()
