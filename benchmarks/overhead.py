"""The share of a study's computing time that goes to the runner, and not to data, fits or scores.

Each share is a ratio within one run, since a machine's speed drifts by more than they amount to.
"""

import contextlib
import itertools
import tempfile
import time
from dataclasses import replace
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import solvers as s
from benchmarks.timing import print_table
from benchmarks.whole_study import AS_SHIPPED, EPSILONS, MAGNITUDE, SIGNAL, SPARSITIES, STUDY
from sim import run_study
from sim.config.load import Loader
from sim.config.overrides import parse
from sim.laws.contamination import shift
from sim.run.pool import Pool
from sim.run.replicate.pieces import PieceRunner
from sim.study import Piece

REPLICATES = 500
N, P, LOSS, PENALTY = AS_SHIPPED.n, AS_SHIPPED.p, AS_SHIPPED.loss, AS_SHIPPED.penalty


def by_hand(seed):
    """One replicate, as a bare script would draw, fit and score it."""
    rng = np.random.default_rng(seed)
    X, noise = rng.standard_normal((N, P)), rng.standard_normal(N)
    truths = [SIGNAL * (np.arange(P) < sparsity) for sparsity in SPARSITIES]
    cells = list(itertools.product([(truth, X @ truth + noise) for truth in truths], EPSILONS))
    tasks = [(shift(rng, y, round(e * N), MAGNITUDE), LOSS, PENALTY) for (_, y), e in cells]
    fits = zip(s.solve_many(X, tasks), cells, strict=True)
    return [np.sum((fit.coef - truth) ** 2) for fit, ((truth, _), _) in fits]


def in_the_worker():
    """Return the share of a worker's time that the bare script does not need."""
    plan = Loader([]).load(STUDY, parse(AS_SHIPPED.overrides(1))[0], "").plan
    bench, trials = PieceRunner(plan, lambda trial: None), tuple(range(len(plan.trials)))
    calls, spent = [by_hand, lambda number: bench.run(Piece(number, trials))], np.zeros(2)
    with threadpool_limits(1):
        for number, (i, call) in itertools.product(range(REPLICATES), enumerate(calls)):
            start = time.perf_counter()
            call(number)
            spent[i] += (time.perf_counter() - start) * (number > 0)
    return 1 - spent[0] / spent[1]


def between_pieces(workers):
    """Return the share of their time that workers spend sending, or waiting for more."""
    run, busy, shares = Pool.run, [], []

    def timed_run(pool, plan, chunks, deliver):
        def noting(piece, rows, seconds):
            busy.append(seconds)
            deliver(piece, rows, seconds)

        run(pool, plan, [[]] * workers, deliver)  # start-up is timed elsewhere
        start = time.perf_counter()
        run(pool, plan, chunks, noting)
        shares.append(1 - sum(busy) / (workers * (time.perf_counter() - start)))

    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        mock.patch.object(Pool, "run", timed_run),
    ):
        shape = replace(AS_SHIPPED, replicates=2 * REPLICATES * workers)
        run_study(STUDY, *shape.overrides(workers), quiet=True)
    return shares[0]


def main():
    s.compile_kernels()
    inside, rows = in_the_worker(), []
    for workers in (1, 2):
        between = between_pieces(workers)
        shares = inside, between, 1 - (1 - inside) * (1 - between)
        rows.append([workers, *(f"{share:.1%}" for share in shares)])
    print_table(["Workers", "In the worker", "Between pieces", "Together"], rows)


if __name__ == "__main__":
    main()
