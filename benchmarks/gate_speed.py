"""The regressor's time beside lmrob's and sparseLTS's: `python -m benchmarks.gate_speed`.

Each is the least CPU time of a few draws, on one thread, without R's start-up.
"""

from threadpoolctl import threadpool_limits

from benchmarks.gate_methods import IN_R, METHODS
from benchmarks.gate_scenarios import Scenario
from benchmarks.timing import print_table

# n, p and the number of draws.
SHAPES = [(100, 5, 4), (1000, 2, 4), (1000, 20, 2), (10_000, 10, 1), (150, 50, 1), (100, 200, 1)]


def row(n, p, draws):
    scenario = Scenario(n, p, min(p, 5), share=0.1, size=20)
    samples = [scenario.draw(seed)[:2] for seed in range(1000, 1000 + draws)]
    METHODS["huberlab"](samples)

    def seconds(method):
        return min(result.seconds for result in METHODS[method](samples))

    ours = seconds("huberlab")
    ratios = ["" if p >= n and "lmrob" in name else float(seconds(name) / ours) for name in IN_R]
    return f"{n} × {p}", 1e3 * ours, *ratios


def main():
    with threadpool_limits(1):
        rows = [row(*shape) for shape in SHAPES]
    print_table(["Shape", "huberlab (ms)", *(f"{name} / huberlab" for name in IN_R)], rows)


if __name__ == "__main__":
    main()
