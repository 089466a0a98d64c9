"""The regressor's gate: `python -m benchmarks.gate`. It needs R with robustbase and robustHD.

A fit's error is the root mean square distance of its predictions from the best linear ones, on
fresh rows. Each rival is compared on the draws that it had time for. To compare two versions, run
the earlier one with `--save NAME`, and the later one with `--beside NAME` and the same `--cache`.
"""

import argparse
import pickle
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from benchmarks import gate_scenarios, gate_tables
from benchmarks.gate_methods import METHODS

FIRST_VERDICT_SEED = 1000
RIVALS_SECONDS = {"LassoCV": 1.5, "lmrob": 6, "sparseLTS": 10}  # for each scenario
COLLAPSE = 5  # times the scenario's median error
FOLDS = 5


def scored(method, draws):
    results = METHODS[method]([draw[:2] for draw in draws]) if draws else []
    return [
        {
            "error": np.sqrt(np.mean((fresh @ result.coef + result.intercept - target) ** 2)),
            "flagged": result.flagged,
            "seconds": result.seconds,
        }
        for result, (_, _, fresh, target) in zip(results, draws, strict=True)
    ]


def simulated(name, seeds, method):
    scenario = gate_scenarios.SCENARIOS[name]
    if method == "lmrob" and scenario.p >= scenario.n:
        return []
    rows = scored(method, [scenario.draw(seeds[0])])
    if method in RIVALS_SECONDS:
        seeds = seeds[: int(RIVALS_SECONDS[method] / max(rows[0]["seconds"], 1e-3))]
    for first in range(1, len(seeds), 50):
        rows += scored(method, [scenario.draw(seed) for seed in seeds[first : first + 50]])
    return rows


def real(name, share, method):
    """Score by held-out labels, with this share of the others raised by ten standard deviations."""
    X, y = gate_tables.load(name)
    if method == "sparseLTS" or (method == "lmrob" and X.shape[1] > len(y) / 4):
        return []
    draws = []
    for train, test in KFold(FOLDS).split(X):
        planted = 10 * y.std() * (np.arange(len(train)) < share * len(train))
        draws.append((X[train], y[train] + planted, X[test], y[test]))
    return scored(method, draws)


def gather(cases, part, options):
    """Return the rows of each method in each case. Only this version's are never read back."""
    tables = {}
    for method in ["huberlab", *options.beside]:
        file = options.cache / f"{part} {options.save if method == 'huberlab' else method}.pickle"
        known = pickle.loads(file.read_bytes()) if file.exists() else {}
        for name, run in cases.items():
            if method == "huberlab" or name not in known:
                known[name] = run(method)
                file.write_bytes(pickle.dumps(known))
            tables[name, method] = pd.DataFrame(known[name], None, ["error", "flagged", "seconds"])
    return tables


def ratio(ours, theirs, column, power=1):
    """Our mean over theirs, on the draws that both fitted."""
    both = pd.concat([ours[column], theirs[column]], axis=1).dropna().astype(float) ** power
    means = both.mean() ** (1 / power)
    return means.iloc[0] / means.iloc[1]


def report_scenarios(names, seeds, options):
    cases = {name: partial(simulated, name, seeds) for name in names}
    tables = gather(cases, f"seeds from {seeds[0]}", options)
    rows, collapses = {}, {}
    for name in names:
        ours = tables[name, "huberlab"]
        rows[name] = {"error": ours.error.mean(), "flagged": ours.flagged.mean()}
        rows[name] |= {"ms": 1e3 * ours.seconds.median()}
        for method in ["huberlab", *options.beside]:
            theirs = tables[name, method]
            errors = theirs.error.dropna()
            collapses.setdefault(method, []).extend(errors > COLLAPSE * errors.median())
            if method == "huberlab":
                rows[name]["collapses"] = int(sum(errors > COLLAPSE * errors.median()))
            else:
                rows[name][f"/ {method}"] = ratio(ours, theirs, "error")
                rows[name][f"draws {method}"] = len(errors)
    print(pd.DataFrame.from_dict(rows, "index").round(2).to_string(na_rep=""))
    for method, flags in collapses.items():
        print(f"{method}: {sum(flags)} collapses in {len(flags)} fits")


def report_tables(names, share, options):
    tables = gather({name: partial(real, name, share) for name in names}, f"real {share}", options)
    rows = {}
    for name in names:
        ours = tables[name, "huberlab"]
        rows[name] = {"flagged": ours.flagged.mean()}
        for method in options.beside:
            rows[name][f"/ {method}"] = ratio(ours, tables[name, method], "error", power=2)
    table = pd.DataFrame.from_dict(rows, "index").dropna(axis=1, how="all")
    table = pd.concat([table, table.agg(["mean", "median", "max"])])
    print(
        f"\nHeld-out RMSE with {share:.0%} planted", table.round(3).to_string(na_rep=""), sep="\n"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--development", action="store_true", help="leave the reserved data alone")
    parser.add_argument("--part", choices=["simulated", "real"], help="only this part")
    parser.add_argument("--only", default="", help="only the cases whose name contains this")
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--beside", nargs="*", default=list(RIVALS_SECONDS))
    parser.add_argument("--cache", type=Path, help="a folder that keeps the others' results")
    parser.add_argument("--save", default="huberlab", help="this version's name in the cache")
    options = parser.parse_args()
    scenarios, tables, first = gate_scenarios.SCENARIOS, gate_tables.RESERVED, FIRST_VERDICT_SEED
    if options.development:
        scenarios, tables, first = gate_scenarios.DEVELOPMENT, gate_tables.DEVELOPMENT, 0
    scenarios, tables = ([k for k in names if options.only in k] for names in (scenarios, tables))
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        options.cache = options.cache or Path(folder)
        options.cache.mkdir(parents=True, exist_ok=True)
        if scenarios and options.part != "real":
            report_scenarios(scenarios, range(first, first + options.draws), options)
        if tables and options.part != "simulated":
            for share in (0, 0.1):
                report_tables(tables, share, options)


if __name__ == "__main__":
    main()
