"""Write, redraw and combine report folders."""

import hashlib
import io
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import RenderableType

from sim.config.figures import FigureSpec, ReportError, check_figures
from sim.info import StudyInfo
from sim.report import captions, curves, figures, folder, pages, style, summary, tables
from sim.report.cells import Cells, with_all_factors
from sim.report.combine import merge
from sim.report.layout import Layout, lay_out
from sim.report.overrides import apply_overrides
from sim.report.pages import write_index
from sim.report.provenance import provenance
from sim.report.tables import Table
from sim.report.terminal import short_table

__all__ = [
    "Report",
    "combine_reports",
    "redraw_report",
    "result_table",
    "summarise",
    "write_index",
    "write_report",
]


@dataclass(frozen=True, eq=False)
class Report:
    folder: Path
    n_failed: int
    study: StudyInfo = field(repr=False)
    fits: pd.DataFrame = field(repr=False)
    summary: pd.DataFrame = field(repr=False)
    differences: pd.DataFrame = field(repr=False)
    figures: dict[str, dict[str, Any]] = field(repr=False)  # as in the manifest
    tables: dict[str, Table] = field(repr=False)


def summarise(fits: pd.DataFrame, study: StudyInfo) -> pd.DataFrame:
    """The content of `summary.csv`."""
    return summary.summary(Cells(with_all_factors(fits, study), study))


def write_report(fits: pd.DataFrame, study: StudyInfo, out: Path) -> Report:
    """Write a report folder, in place of any report that is there."""
    check_figures(study)
    folder.check_destination(out)
    cells = Cells(with_all_factors(fits, study), study)
    layouts = {name: lay_out(cells, spec) for name, spec in _figures_of(study).items()}
    return _write(out, cells, layouts, cells.fits.to_parquet(index=False), provenance(), [])


def redraw_report(place: Path, overrides: Sequence[str] = ()) -> Report:
    """Redraw a report from its own files, with the study's figures changed by `overrides`."""
    study = folder.read_study(place)
    specs, asked = apply_overrides(_figures_of(study), overrides)
    check_figures(replace(study, figures=specs))
    folder.check_destination(place)
    fits, stored = _read_fits(place)
    cells = Cells(fits, study)
    layouts = {name: lay_out(cells, spec) for name, spec in specs.items()}
    for name, layout in layouts.items():
        for setting, reason in (layout.unmet | layout.ignored).items():
            if setting in asked[name]:
                raise ReportError(f"figures.{name}.{setting}: {reason}")
    origin = folder.read_manifest(place)
    return _write(place, cells, layouts, stored, origin["provenance"], overrides)


def combine_reports(runs: Mapping[Path, Mapping[str, Any]], out: Path, command: str) -> Report:
    """One report of several, given each folder with the overrides that set its run apart."""
    parts = [(_read_fits(place)[0], folder.read_study(place), own) for place, own in runs.items()]
    return write_report(*merge(parts, command), out)


def result_table(report: Report) -> RenderableType:
    """The first figure's numbers, cut to fit a terminal."""
    unmet = [note for figure in report.figures.values() for note in figure["unmet"]]
    return short_table(report.study.name, next(iter(report.tables.values())), unmet)


def _figures_of(study: StudyInfo) -> dict[str, FigureSpec]:
    return study.figures or {"rmse": FigureSpec()}


def _read_fits(place: Path) -> tuple[pd.DataFrame, bytes]:
    path = place / folder.FITS
    try:
        stored = path.read_bytes()
    except OSError as error:
        raise ReportError(f"{path}: {error.strerror}") from None
    if hashlib.sha256(stored).hexdigest() != folder.read_manifest(place)["fits"]["sha256"]:
        raise ReportError(f"{path} is not the file that the report wrote; run the study again")
    return pd.read_parquet(io.BytesIO(stored)), stored


def _write(
    out: Path,
    cells: Cells,
    layouts: dict[str, Layout],
    parquet: bytes,
    origin: dict[str, Any],
    overrides: Sequence[str],
) -> Report:
    summarised = summary.summary(cells)
    differences = summary.differences(cells, [layout.spec.metric for layout in layouts.values()])
    files = {
        folder.FITS: parquet,
        folder.SUMMARY: _csv(summarised),
        folder.DIFFERENCES: _csv(differences),
    }
    foreign = folder.foreign_files(out)
    tabulated = {name: tables.tabulate(cells, layout) for name, layout in layouts.items()}
    drawn = {
        name: _add_figure(files, foreign, name, cells, layout, tabulated[name])
        for name, layout in layouts.items()
    }
    described = asdict(cells.study)
    n_failed = int(cells.failed.sum())
    digest = hashlib.sha256(parquet).hexdigest()
    manifest = {
        "config": described.pop("config"),
        "study": described,
        "provenance": origin,
        "fits": {"count": len(cells.fits), "failed": n_failed, "sha256": digest},
        "figure_overrides": list(overrides),
        "figures": drawn,
    }
    files[folder.PAGE] = pages.report_page(cells, manifest, tabulated, files)
    folder.publish(out, files, manifest)
    return Report(out, n_failed, cells.study, cells.fits, summarised, differences, drawn, tabulated)


def _add_figure(
    files: dict[str, bytes],
    foreign: set[str],
    name: str,
    cells: Cells,
    layout: Layout,
    table: Table,
) -> dict[str, Any]:
    """Add a figure's files, and return its entry in the manifest."""
    overlay = curves.overlay(layout)
    explanations, caveats = captions.figure_notes(cells, layout, overlay)
    notes = explanations + caveats if layout.spec.notes else caveats
    stems = []
    for sheet in figures.render(layout, overlay, notes, style.method_looks(cells.study.methods)):
        stems.append(stem := folder.free_stem(name, [*foreign, *files]))
        files |= {f"{stem}.pdf": sheet.pdf, f"{stem}.png": sheet.png}
    files[f"{stems[0]}.tex"] = tables.latex(table).encode(errors="replace")
    files[f"{stems[0]}.csv"] = _csv(tables.plotted(layout))
    return {
        "sheets": stems,
        "caption": captions.caption(cells, layout),
        "notes": explanations + caveats,
        "unmet": [
            f"figures.{name}.{key} was set aside: {why}." for key, why in layout.unmet.items()
        ],
        "fitted": overlay.fitted,
    }


def _csv(frame: pd.DataFrame) -> bytes:
    return frame.to_csv(index=False, lineterminator="\n").encode(errors="replace")
