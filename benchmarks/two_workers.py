"""A long study on one worker and on two, and what two bare processes gain on the same machine."""

import itertools
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
from threadpoolctl import threadpool_limits

import solvers as s
from benchmarks.timing import print_table
from benchmarks.whole_study import AS_SHIPPED, EPSILONS, MAGNITUDE, SIGNAL, SPARSITIES
from sim.laws.contamination import shift

LONG = replace(AS_SHIPPED, replicates=6000)  # over a minute, even on two workers
TURNS = [1, 2, 2, 1]  # in this order, a steady drift cancels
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


def bare(replicates):
    with threadpool_limits(1):
        for replicate in range(replicates):
            by_hand(replicate)


def main():
    s.compile_kernels()
    study, script = {1: 0.0, 2: 0.0}, {1: 0.0, 2: 0.0}
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        list(pool.map(bare, [100, 100]))
        for turn in TURNS:
            study[turn] += LONG.run(turn)[0] / 2
            for count in 2 * TURNS:
                start = time.perf_counter()
                list(pool.map(bare, [100 // count] * count))
                script[count] += time.perf_counter() - start
    rows = [["the study", study], ["a bare script, with no start-up or report", script]]
    rows = [[name, seconds[1], seconds[2], seconds[1] / seconds[2]] for name, seconds in rows]
    print_table(["Work", "One process (s)", "Two (s)", "Ratio"], rows)


if __name__ == "__main__":
    main()
