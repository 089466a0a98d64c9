"""Start-up of the command line, the first compile, and the scikit-learn classes."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import HuberRegressor
from threadpoolctl import threadpool_limits

from benchmarks.cases import matrix, regression
from benchmarks.timing import best_times, print_table
from solvers import estimators

TRIAL = ("-m", "sim", "run", "replicates=2")
FIRST_RUNS = {
    "two replicates of a sparse study": [*TRIAL, "study=paper/sparse_eps"],
    "two replicates of a decomposition study": [*TRIAL, "study=paper/decomposition_rank"],
    "two replicates of every study": ["-m", "sim", "reproduce", "replicates=2"],
    "every kernel": ["-c", "import solvers; solvers.compile_kernels()"],
}


def commands(folder):
    def python(*words, **variables):
        options = {"cwd": folder, "env": os.environ | variables, "capture_output": True}
        return subprocess.run([sys.executable, *words], check=False, **options).returncode

    study = ("run", "study=paper/sparse_eps")
    for name, words, status in [
        ("huberlab --help", ["--help"], 0),
        ("huberlab list", ["list"], 0),
        ("a config error", [*study, "epsilon=2"], 2),
        ("a stored study, redrawn", study, 0),
    ]:
        call = partial(python, "-m", "sim", *words)
        assert call() == status, name
        yield name, best_times([call])[0]
    for name, words in FIRST_RUNS.items():
        with tempfile.TemporaryDirectory() as cache:
            call = partial(python, *words, NUMBA_CACHE_DIR=cache)
            for kind in ("compiling", "cached"):
                shutil.rmtree(Path(folder, "outputs"), ignore_errors=True)
                start = time.perf_counter()
                assert call() == 0, name
                yield f"{name}, {kind}", time.perf_counter() - start


def classes():
    """Yield each class's time with its automatic tuning, beside one `solve` at known levels."""
    for n, p in [(200, 10), (1000, 100), (500, 5000), (20_000, 300)]:
        case = regression("sorted", "slope", n, p, min(p // 2, 20), order="C", seed=4)
        calls = [case.solve, partial(estimators.SortedHuberRegressor().fit, case.X, case.y)]
        if n > p:
            calls.append(partial(HuberRegressor(max_iter=1000).fit, case.X, case.y))
        yield "SortedHuberRegressor", f"{n} × {p}", calls
    for d, n in [(10, 500), (30, 2000)]:
        for kind, spikes in [(estimators.TraceRegressor, 0), (estimators.MatrixDecomposition, 5)]:
            case = matrix("trace", "sorted", d, d, 2, n, spikes, seed=4)
            yield (
                kind.__name__,
                f"{d} × {d}, n {n}",
                [case.solve, partial(kind().fit, case.X, case.y)],
            )
    for d in (40, 300):
        case = matrix("entries", "sorted", d, d, 3, d * d // 2, seed=4)
        observed = np.full((d, d), np.nan)
        observed[case.X.rows, case.X.cols] = case.y
        fit = partial(estimators.MatrixCompleter().fit, observed)
        yield "MatrixCompleter", f"{d} × {d}", [case.solve, fit]


def main():
    with tempfile.TemporaryDirectory() as folder:
        print_table(["Command", "Seconds"], commands(folder))
    with threadpool_limits(1):
        rows = [[*names, *(1e3 * t for t in best_times(calls))] for *names, calls in classes()]
    print_table(["Class", "Shape", "One solve (ms)", "Class (ms)", "HuberRegressor (ms)"], rows)


if __name__ == "__main__":
    main()
