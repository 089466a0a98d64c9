"""A long study on one worker and on two, and what two bare processes gain on the same machine."""

import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

from threadpoolctl import threadpool_limits

import solvers as s
from benchmarks.overhead import by_hand
from benchmarks.timing import print_table
from benchmarks.whole_study import AS_SHIPPED

LONG = replace(AS_SHIPPED, replicates=6000)  # over a minute, even on two workers
TURNS = [1, 2, 2, 1]  # in this order, a steady drift cancels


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
