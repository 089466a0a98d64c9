"""The fits as reports take them: one row each, with the factors, the scores and own results."""

import dataclasses
import json
from typing import Any

import numpy as np
import pandas as pd

from sim.config.schema import COLUMNS, KEYS
from sim.errors import unknown
from sim.info import MetricInfo, StudyInfo, summary_metrics
from sim.run.results import FAILED, NUMBER, SHARE, Counts, Fits
from sim.status import SUCCEEDED
from sim.study import Study

LAST = ["gap", "n_iter", "seconds", "message", "failed_metrics"]
EDGE_OVERALL, EDGE_IN_A_CELL = 0.2, 0.5  # shares of choices at a grid's end that are worth a note


def tabulate(study: Study, made: Fits, counts: Counts) -> tuple[pd.DataFrame, StudyInfo]:
    """Every wanted fit must have been made. The frame's index is each row's trial."""
    trials = np.array([label.trial for label in study.labels])
    starts, lengths = (counts.cumsum() - counts)[trials], counts[trials]
    label = np.repeat(np.arange(len(trials)), lengths)
    rows = np.arange(len(label)) + (starts - (lengths.cumsum() - lengths))[label]
    names = pd.DataFrame([each.factors | {"method": each.method} for each in study.labels])
    fits = made.table.take(rows).to_pandas()
    succeeded = fits["status"].isin(SUCCEEDED).to_numpy()
    places = np.array([each.places for each in study.labels])[label]
    columns: dict[str, Any] = {}
    failed = {}
    for name, place in zip(study.metrics, places.T, strict=True):
        values, states = made.values[rows, place], made.states[rows, place]
        is_share = (states == SHARE).any() and not (states == NUMBER).any()
        columns[name] = pd.Series(values, dtype="Float64").astype("boolean") if is_share else values
        failed[name] = states == FAILED
    own, own_failed = _own_results(study, fits)
    metrics = {
        name: study.info.metrics.get(name) if name.startswith("chosen_") else None
        for name, column in own.items()
        if pd.api.types.is_numeric_dtype(column)
    }
    returned = MetricInfo("Returned by the method.")
    known = {k: v for k, v in study.info.metrics.items() if k in study.metrics}
    known |= {name: info or returned for name, info in metrics.items()}
    marks = np.full(len(fits), "", object)
    for name, mask in (failed | own_failed).items():
        marks[mask & succeeded] += f",{name}"
    fits["failed_metrics"] = pd.Series(marks).str.removeprefix(",")
    both = (fits["message"] != "") & (fits["remark"] != "")
    fits["message"] += np.where(both, "; ", "") + fits["remark"]
    if "n_iter" in own:
        fits["n_iter"] = own.pop("n_iter").fillna(fits["n_iter"])
    columns.pop("seconds", None)
    parts = [names.take(label).reset_index(drop=True), fits[["replicate", "status"]]]
    frame = pd.concat([*parts, pd.DataFrame(columns | own), fits[LAST]], axis=1)
    for name in study.info.metrics.keys() - known.keys():  # no fit has it
        if name in study.awaited and succeeded.all() and name not in summary_metrics(known):
            raise unknown(name, "metric", name, summary_metrics(known))
        if name not in frame and name not in summary_metrics(known):
            frame[name], known[name] = np.nan, study.info.metrics[name]
    notes = [*_unused_metrics(study, frame[succeeded]), *_edges(study, frame)]
    info = dataclasses.replace(study.info, metrics=known, notes=notes)
    return frame.set_axis(trials[label]), info


def _own_results(study: Study, fits: pd.DataFrame) -> tuple[dict[str, Any], dict[str, Any]]:
    """The columns of the methods' own scalars, and where a number is not finite."""
    places, texts = pd.factorize(fits["own"])
    results: list[dict[str, Any]] = [*map(json.loads, texts), {}]
    taken = {*COLUMNS, *KEYS, *study.info.swept, *study.info.fixed, *study.metrics} - {"n_iter"}
    taken |= summary_metrics(study.metrics).keys()
    columns, failed = {}, {}
    for name in dict.fromkeys(name for each in results for name in each):
        values = [each.get(name, pd.NA) for each in results]
        kinds = {type(value) for value in values if value is not pd.NA}
        shown = f"returned_{name}" if name in taken else name.replace(",", " ")
        if kinds == {bool}:
            column = pd.Series(values, dtype="boolean")
        elif kinds <= {int, float, bool}:
            bad = np.array([value is not pd.NA and not np.isfinite(value) for value in values])
            column = pd.Series([np.nan if v is pd.NA else float(v) for v in values]).mask(bad)
            failed[shown] = bad[places]
        else:
            column = pd.Series([None if value is pd.NA else str(value) for value in values])
        columns[shown] = column.take(places).reset_index(drop=True)
    return columns, failed


def _unused_metrics(study: Study, fits: pd.DataFrame) -> list[str]:
    needs = {score.name: score.needs for score in study.plan.trials[0].scores}
    return [
        f"The metric {name} applied to no fit. It asks a method for {', '.join(needs[name])}."
        for name in study.metrics
        if needs.get(name) and len(fits) and fits[name].isna().all()
        if (fits["failed_metrics"] == "").all()
    ]


def _edges(study: Study, fits: pd.DataFrame) -> list[str]:
    tunings = {each.method: study.plan.trials[each.trial].tuning for each in study.labels}
    notes = []
    for method, tuning in tunings.items():
        candidates = [options for options, _ in tuning.candidates] if tuning else []
        for option in dict.fromkeys(name for options in candidates for name in options):
            grid: set[Any] = {repr(options.get(option)) for options in candidates}
            levels = [options[option] for options in candidates if option in options]
            column = f"chosen_{option}"
            if (
                len(grid) < 3
                or column not in fits
                or not pd.api.types.is_numeric_dtype(fits[column])
            ):
                continue
            own = fits[fits["method"] == method].dropna(subset=column)
            for end, level in (("smallest", min(levels)), ("largest", max(levels))):
                cells = own.assign(**{column: own[column] == level})
                shares = cells.groupby([*study.info.swept, "method"], dropna=False)[column].mean()
                # Nothing lies beyond a level of zero.
                if level != 0 and (shares.mean() > EDGE_OVERALL or shares.max() > EDGE_IN_A_CELL):
                    worst = f", and in {shares.max():.0%} of one cell's" * (len(shares) > 1)
                    notes.append(
                        f"{method}: {option} was chosen at the edge of its grid, the {end} level "
                        f"{level:g}, in {shares.mean():.0%} of the fits{worst}."
                    )
    return notes
