"""The HTML pages. Each is one file that needs no other, so it can be mailed."""

import base64
import json
import os
import shlex
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote
from uuid import uuid4

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from sim.config.displays import FigureSpec
from sim.errors import ConfigError
from sim.info import summary_metrics
from sim.report import folder, swap
from sim.report.labels import number
from sim.report.names import NEEDS, Names
from sim.report.style import DPI
from sim.report.tables import Table
from sim.stats import estimates, summary
from sim.stats.cells import Cells, is_number

_MESSAGES_SHOWN = 20
_SCREEN_DPI = 140
_STATISTICS: dict[estimates.Estimator, str] = {
    estimates.proportion: "Share",
    estimates.root_mean_square: "Root mean square",
    estimates.standard_deviation: "Standard deviation",
}
_OVERVIEW_MARK = b'<meta name="generator" content="huberlab overview">'


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("sim.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"value": _value, "image": _image, "shell": shlex.join}
    templates.globals["failed"] = failed
    return templates


def failed(fits: dict[str, Any]) -> str:
    """What failed, from a manifest's counts of the fits."""
    count, in_metric = fits["count"], fits.get("failed_in_metric", 0)
    if own := fits["failed"] - in_metric:
        more = f", and a metric failed on {in_metric:,} more" if in_metric else ""
        return f"{own:,} of {count:,} fits failed{more}"
    if in_metric:
        return f"a metric failed on {in_metric:,} of {count:,} fits"
    return f"{count:,} fits, none failed"


def _value(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_value, value))
    return number(value) if is_number(value) else "none" if value is None else str(value)


def _image(png: bytes) -> Markup:
    """The attributes of an embedded PNG, at a size that keeps its text alike in all figures."""
    width = int.from_bytes(png[16:20]) * _SCREEN_DPI // DPI
    source = base64.b64encode(png).decode("ascii")
    return Markup(f'width="{width}" src="data:image/png;base64,{source}"')


def _render(template: str, **values: Any) -> bytes:
    return _templates().get_template(template).render(values).encode(errors="replace")


@dataclass(frozen=True)
class Results:
    """A report's figures and tables, as the page and a notebook show them."""

    manifest: dict[str, Any]
    figure_tables: dict[str, Table]
    tables: dict[str, Table]
    pictures: dict[str, bytes]  # PNG files by their stems

    def fragment(self) -> str:
        return _render("notebook.html.jinja", results=self).decode()


def report_page(cells: Cells, results: Results) -> bytes:
    study = cells.study
    names = Names(cells, FigureSpec())
    metrics = summary_metrics(study.metrics)

    def messages(succeeded: bool) -> dict[str, Any]:
        found = summary.messages(cells, succeeded=succeeded)
        rows = found.head(_MESSAGES_SHOWN).to_dict("records")
        for row in rows:
            key = cells.keys[row["cell"]]
            levels = [f"{name}={key[name]}" for name in study.swept if key[name] is not None]
            row["example"] = " ".join([*levels, f"replicate={row['replicate']}"])
        return {"rows": rows, "fits": int(found["fits"].sum()), "more": len(found) - len(rows)}

    statuses = cells.fits["status"].value_counts()
    return _render(
        "report.html.jinja",
        study=study,
        manifest=results.manifest,
        results=results,
        method_names={name: names.level("method", name).plain for name in study.methods},
        needs=NEEDS,
        metrics=metrics,
        statistics={name: _STATISTICS.get(cells.estimator(name), "Mean") for name in metrics},
        statuses=statuses[statuses > 0].to_dict(),
        replicates=sorted({int(cells.attempted.min()), int(cells.attempted.max())}),
        failures=messages(succeeded=False),
        warnings=messages(succeeded=True),
        config=json.dumps(study.config, indent=2, ensure_ascii=False, default=str),
    )


def write_index(outputs: Path) -> Path:
    """Write `outputs/index.html`, which shows the figures of every report below that folder."""
    page = outputs / folder.PAGE
    if page.exists() and _OVERVIEW_MARK not in page.read_bytes():
        warnings.warn(f"{page} is not huberlab's overview, so it is left as it is", stacklevel=2)
        return page
    reports = []
    for root, folders, files in os.walk(outputs):
        place = Path(root)
        folders[:] = sorted(set(folders) - {swap.STAGE, "store" if place == outputs else ""})
        if swap.MANIFEST in files:
            with suppress(ConfigError, OSError, KeyError):  # someone else's, or half replaced
                reports.append(_overview_entry(place, place.relative_to(outputs).as_posix()))
    # The studies as they are defined come before the trials with overrides.
    reports.sort(key=lambda report: report["path"] != report["name"])
    outputs.mkdir(parents=True, exist_ok=True)
    draft = outputs / f".{page.name}.{uuid4().hex}.tmp"
    try:
        swap.write(draft, _render("overview.html.jinja", reports=reports))
        draft.replace(page)
    finally:
        draft.unlink(missing_ok=True)
    return page


def _overview_entry(place: Path, path: str) -> dict[str, Any]:
    manifest = folder.read_manifest(place)
    return {
        **{key: manifest["study"][key] for key in ("name", "title", "aim", "command")},
        "path": path,
        "link": quote(f"{path}/{folder.PAGE}"),
        "fits": manifest["fits"],
        "figures": [
            {"caption": figure["caption"], "png": (place / Path(f"{stem}.png").name).read_bytes()}
            for figure in manifest["figures"].values()
            for stem in figure["sheets"]
        ],
    }
