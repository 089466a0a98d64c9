"""`huberlab replay`: one fit of a report again, in this process, with nothing caught."""

import dataclasses
import faulthandler
import traceback
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sim.cli.report import split_folder
from sim.config.load import Loader
from sim.config.overrides import parse
from sim.declare import Data, Parameter
from sim.errors import ConfigError, unknown
from sim.info import StudyInfo
from sim.report.folder import FITS, read_study
from sim.status import SUCCEEDED
from sim.study import Label, Study


def main(arguments: Namespace) -> int:
    folder, words = split_folder(arguments)
    info = read_study(folder)
    if "runs" in info.config:
        raise ConfigError(f"{folder} combines several runs; name the folder of one of them")
    (overrides,) = parse(words)
    wanted = {each.key: each.value for each in overrides}
    out = wanted.pop("out", None)
    study = Loader(arguments.config_dir).build(info.name, info.config, info.command)
    number, row = _choose(folder, info, wanted)
    label = _label(study, row)
    export = Path(out).expanduser() if out else folder
    if export.suffix != ".npz":
        export /= f"replay-{number}.npz"
    print(f"Replaying {label} replicate={row['replicate']}")
    print(f"  in the report: {_outcome(row['status'], row, study)}", flush=True)
    faulthandler.enable(2)  # a crash in compiled code also shows its traceback
    try:
        has_succeeded = _replay(study, label, row["replicate"], export)
    except (Exception, SystemExit):
        traceback.print_exc()
        return 1
    except KeyboardInterrupt:  # the way to see where a fit hangs
        traceback.print_exc()
        return 130
    return int(not has_succeeded)


def _choose(folder: Path, info: StudyInfo, wanted: Mapping[str, Any]) -> tuple[int, dict[str, Any]]:
    """The one row that matches, or else the first failure among those that do."""
    import pandas as pd

    fits = pd.read_parquet(folder / FITS).reset_index(drop=True)
    keys = ["method", *info.swept, "replicate"]
    for key, value in wanted.items():
        if key not in (*keys, *info.fixed, "status"):
            raise unknown(key, "factor", key, keys)
        column = fits[key]
        # A method matches any level of a factor that does not apply to it.
        text = "none" if value is None else str(value)
        matches = column.isna() | (column.astype(str) == text)
        if isinstance(value, int | float):
            matches |= column == value
        if not matches.any():
            levels = ", ".join(map(str, column.unique()[:12]))
            raise ConfigError(f"{key}: no fit has {value}; there are {levels}")
        fits = fits[matches]
    unscored = fits["failed_metrics"].fillna("") != "" if "failed_metrics" in fits else False
    failed = fits[~fits["status"].isin(SUCCEEDED) | unscored]
    if len(fits) > 1 and failed.empty:
        left = (f"{key}={fits[key].dropna().iloc[0]}" for key in keys if fits[key].nunique() > 1)
        raise ConfigError(f"{len(fits):,} fits match; name one by adding, say, {' '.join(left)}")
    chosen = (fits if failed.empty else failed).iloc[:1]
    values = chosen.astype(object).where(chosen.notna(), None).to_dict("records")[0]
    return int(chosen.index[0]), {str(key): value for key, value in values.items()}


def _label(study: Study, row: Mapping[str, Any]) -> Label:
    for label in study.labels:
        if label.method == row["method"] and all(row.get(k) == v for k, v in label.factors.items()):
            return label
    raise ConfigError("the study's functions have changed so that it no longer has this fit")


def _replay(study: Study, label: Label, number: int, export: Path) -> bool:
    from threadpoolctl import threadpool_limits

    from sim.run.replicate.data import Replicate
    from sim.run.replicate.fitting import Fitter
    from sim.run.replicate.returned import of_fit
    from sim.run.replicate.scoring import Scorer, is_failure
    from sim.run.replicate.tuning import tune
    from solvers import Fit, clock

    fitter = Fitter(dataclasses.replace(study.plan, timeout=None))
    trial, replicate = study.plan.trials[label.trial], Replicate(fitter.call, number)
    with threadpool_limits(1):
        data = replicate.data(trial.cell)
        print(f"  data: {_export(export, data, None)}", flush=True)  # the fit may never return
        chosen: dict[str, Any] = {}
        start = clock()
        if trial.tuning:
            fit, chosen = tune(fitter, trial, replicate)
        elif trial.solver is None:
            fit = fitter.fit(trial, trial.method, number, data)[0]
        else:
            (fit,) = fitter.solve(trial.solver, [fitter.pose(trial, trial.method, number, data)])
        seconds = clock() - start
        status, estimate = (fit.status, of_fit(fit, data)) if isinstance(fit, Fit) else ("ok", fit)
        estimate.own.update(chosen)
        _export(export, data, estimate)
        score = Scorer(fitter.call, trial.cell, replicate, estimate, seconds)
        scores = {
            name: score(trial.scores[place])
            for name, place in zip(study.metrics, label.places, strict=True)
        }
    print(f"  now:           {_outcome(status, scores, study)}")
    return status in SUCCEEDED and not any(map(is_failure, scores.values()))


def _outcome(status: str, row: Mapping[str, Any], study: Study) -> str:
    scores = [f"{name}={row[name]:.8g}" for name in study.metrics if row.get(name) is not None]
    return " ".join(filter(None, [status, *scores, row.get("message")]))


def _export(file: Path, data: Data, estimate: Parameter | None) -> str:
    """Returns where the data went, or why it did not."""
    from solvers import Entries, Identity, MultiTask

    X = data.X
    arrays: dict[str, Any] = {"y": data.y, "y_clean": data.y_clean}
    arrays |= {"truth": None if data.truth.factors else data.truth.coef}
    arrays |= {"truth_low_rank": data.truth.low_rank, "truth_sparse": data.truth.sparse}
    if isinstance(X, Entries):
        arrays |= {"rows": X.rows, "cols": X.cols}
    elif hasattr(X, "tocoo"):
        X = X.tocoo()
        arrays |= {"X_rows": X.row, "X_cols": X.col, "X_values": X.data}
    elif not isinstance(X, Identity):
        arrays["X"] = X.X if isinstance(X, MultiTask) else X
    if isinstance(data.X_before, np.ndarray):
        arrays["X_clean"] = data.X_clean
    arrays = (estimate.results() if estimate else {}) | arrays
    for prefix, factors in (("truth_", data.truth.factors), ("", arrays.pop("factors", None))):
        arrays |= zip([f"{prefix}{name}" for name in ("U", "s", "Vt")], factors or (), strict=False)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        np.savez(file, **{name: array for name, array in arrays.items() if array is not None})
    except OSError as error:
        return f"not exported to {file} ({error.strerror}); out=FILE.npz names another place"
    return str(file)
