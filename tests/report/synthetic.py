"""Made-up fits with known means, so that reports are tested without solving anything."""

from itertools import product

import numpy as np
import pandas as pd

from sim.config.figures import parse_figures
from sim.info import LawInfo, MethodInfo, MetricInfo, StudyInfo


def make(swept, methods=("sorted_huber",), *, figures=None, replicates=20, mse=None, seed=0):
    """Fits whose squared error is `mse(cell)` times a chi-square that all cells share in part.

    `solver` does not apply to methods outside huberlab, nor `methods.NAME.*` to other methods.
    """
    rng = np.random.default_rng(seed)
    shared = rng.chisquare(20, replicates)
    cells = {}
    for levels, method in product(product(*swept.values()), methods):
        cell = dict(zip(swept, levels, strict=True)) | {"method": method}
        for name in swept:
            is_foreign = name.startswith("methods.") and not name.startswith(f"methods.{method}.")
            if is_foreign or (name == "solver" and "huber" not in method):
                cell[name] = None
        cells[tuple(cell.values())] = cell
    means = [
        mse(cell) if mse else (1 + methods.index(cell["method"])) * (1 + i / len(cells))
        for i, cell in enumerate(cells.values())
    ]
    errors = np.array(means)[:, None] * (shared + rng.chisquare(5, (len(cells), replicates))) / 25
    fits = pd.DataFrame(cells.values()).loc[np.repeat(range(len(cells)), replicates)]
    fits = fits.reset_index(drop=True).assign(
        replicate=np.tile(range(replicates), len(cells)),
        status="converged",
        squared_error=errors.ravel(),
        seconds=0.01,
        gap=0.0,
        n_iter=10,
        message="",
    )
    study = StudyInfo(
        name="trial",
        title="A trial",
        aim="To try a report.",
        swept=swept,
        fixed={name: level for name, level in {"n": 1000, "p": 100}.items() if name not in swept},
        methods={name: MethodInfo("A method.", {"A": 2}, ["sigma"]) for name in methods},
        metrics={
            "squared_error": MetricInfo("Squared distance to the truth.", "lower"),
            "seconds": MetricInfo("Time.", "lower"),
        },
        laws={"noise": LawInfo("gaussian", "Standard normal.")},
        figures=parse_figures(figures),
        seed=seed,
        command="huberlab run study=trial",
        config={"study": "trial"},
    )
    return fits, study


def fail(fits, query, status="error", message="it broke"):
    rows = fits.eval(query)
    fits.loc[rows, ["status", "message"]] = status, message
    return int(rows.sum())
