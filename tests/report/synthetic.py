"""Made-up fits with known means, so that reports are tested without solving anything."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from sim.config.displays import parse_figures, parse_tables
from sim.info import LawInfo, MethodInfo, MetricInfo, StudyInfo


def make(
    swept, methods=("sorted_huber",), *, figures=None, tables=None, replicates=20, mse=None, seed=0
):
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
        tables=parse_tables(tables),
        seed=seed,
        command="huberlab run study=trial",
        config={"study": "trial"},
    )
    return fits, study


def fail(fits, query, status="error", message="it broke"):
    rows = fits.eval(query)
    fits.loc[rows, ["status", "message"]] = status, message
    return int(rows.sum())


def with_metric(fits, study, name, values, **declared):
    metrics = study.metrics | {name: MetricInfo("A metric.", **declared)}
    return fits.assign(**{name: values}), replace(study, metrics=metrics)


def with_factor(fits, study, name, values, formula=None):
    """Add a factor that follows from the others."""
    fits = fits.assign(**{name: values})
    return fits, replace(
        study,
        swept=study.swept | {name: fits[name].dropna().unique().tolist()},
        fixed={key: level for key, level in study.fixed.items() if key != name},
        formulas=study.formulas | ({name: formula} if formula else {}),
    )


def with_scenarios(swept=None, methods=("sorted_huber", "huber"), **settings):
    """Three scenarios, which set epsilon, the noise and sigma."""
    scenarios = {"scenario": ["clean", "heavy", "leverage"]}
    fits, study = make(scenarios | (swept or {}), methods, **settings)
    for name, levels in [
        ("epsilon", [0.0, 0.1, 0.2]),
        ("noise", ["gaussian", "student_t", "gaussian"]),
        ("sigma", [1.0, 2.0, 1.0]),
    ]:
        values = fits.scenario.map(dict(zip(scenarios["scenario"], levels, strict=True)))
        fits, study = with_factor(fits, study, name, values)
    labels = {
        "noise": {"gaussian": "Gaussian", "student_t": "Student t"},
        "scenario": {"leverage": "Leverage points"},
    }
    return fits, replace(study, labels=labels)
