"""The sentences that say what a figure or a table shows, and what it leaves out."""

import math

from sim.config.figures import NEEDS
from sim.report.cells import Cells
from sim.report.curves import Overlay
from sim.report.labels import markup
from sim.report.layout import Layout
from sim.report.points import REPLICATES_IN_TAIL
from sim.report.scales import choose_scales

SHARED_TIME = "Fits that were solved together share the time of their batch."
DOMINATED = "† One replicate more than doubles the mean."


def caption(cells: Cells, layout: Layout) -> str:
    """What is shown against what, and the factors that are the same for every point."""
    names, spec = layout.names, layout.spec
    factors = list(cells.study.swept | cells.study.fixed)
    levels = {name: {point.key[name] for point in layout.points} - {None} for name in factors}
    same = {name: next(iter(found)) for name, found in levels.items() if len(found) == 1}
    axes = [names.axis(name).plain for name in (layout.x, spec.y) if name]
    against = " and ".join(axis[:1].lower() + axis[1:] for axis in axes)
    first = (
        markup(spec.caption).plain if spec.caption else f"{names.quantity().plain} by {against}."
    )
    sentences = [first]
    if same:
        sentences.append(f"Setting: {names.setting(same, list(same)).plain}.")
    placed = [layout.x, *spec.series, *layout.facets]
    if tied := [name for name in factors if len(levels[name]) > 1 and name not in placed]:
        listing = ", ".join(names.factor(name).plain for name in tied)
        sentences.append(f"Changing with the factors shown: {listing}.")
    return " ".join(sentences)


def replicates(layout: Layout) -> str:
    counts = [point.used for point in layout.points if point.used] or [0]
    least, most = min(counts), max(counts)
    count = f"{least:,}" if least == most else f"{least:,} to {most:,}"
    paired = "paired " if layout.spec.baseline is not None else ""
    return f"{count} {paired}replicate{'s' * (most != 1)}"


def needs(cells: Cells, layout: Layout, kinds: list[str]) -> list[str]:
    """Which of the methods shown were given more than the data."""
    shown = {cells.keys[i]["method"] for point in layout.points for i in point.cells}
    sentences = []
    for kind in kinds:
        methods = [
            layout.names.level("method", name).plain
            for name, method in cells.study.methods.items()
            if name in shown and kind in method.needs
        ]
        if methods:
            sentences.append(f"{NEEDS[kind]}: {', '.join(methods)}.")
    return sentences


def caveats(cells: Cells, layout: Layout, failures_are: str) -> list[str]:
    """What a reader must know. No setting hides these."""
    sentences = list(layout.notes)
    shown = list({i for point in layout.points for i in point.cells})
    if failed := cells.failed[shown].sum():
        total = cells.attempted[shown].sum()
        sentences.append(f"{failed:,} of {total:,} fits failed and are left out ({failures_are}).")
    if elsewhere := cells.failed.sum() - failed:
        sentences.append(f"Failed fits in cells that are not shown: {elsewhere:,}.")
    if any(point.dominated for point in layout.points):
        sentences.append(DOMINATED)
    if layout.x == "delta" and any(
        point.used * point.key["delta"] < REPLICATES_IN_TAIL for point in layout.points
    ):
        sentences.append(f"Some quantiles rest on fewer than {REPLICATES_IN_TAIL}/δ replicates.")
    if any(not math.isfinite(point.value) and not point.failed for point in layout.points):
        sentences.append("Some cells have no finite value of this statistic.")
    if layout.spec.metric == "seconds":
        sentences.append(SHARED_TIME)
    return sentences


def figure_notes(cells: Cells, layout: Layout, overlay: Overlay) -> tuple[list[str], list[str]]:
    """A figure's explanations, which a paper's caption may take over, and its caveats."""
    spec = layout.spec
    if spec.kind == "heatmap" or spec.errors == "none":
        errors = f"{replicates(layout)} per cell."
    else:
        marks = "Bands" if spec.errors == "band" and layout.is_numeric else "Bars, where visible"
        errors = f"{marks}: 95% Monte-Carlo intervals from {replicates(layout)}."
    warnings = caveats(cells, layout, "the small numbers count them")
    scales = choose_scales(layout)
    is_log = scales.y == "log"
    low = -math.inf if spec.y_min is None else spec.y_min
    high = math.inf if spec.y_max is None else spec.y_max
    values = [point.value for point in layout.points if math.isfinite(point.value)]
    if off := sum(not low <= value <= high or (is_log and value <= 0) for value in values):
        warnings.append(f"Values off the scale: {off}.")
    explanations = [errors, *overlay.notes, *needs(cells, layout, ["oracle"])]
    if "method" not in (layout.x, *spec.series, *layout.facets):
        methods = dict.fromkeys(point.key["method"] for point in layout.points)
        listing = ", ".join(layout.names.level("method", name).plain for name in methods)
        explanations.insert(0, f"Method: {listing}.")
    if not scales.share_y and len(layout.panels) > 1 and spec.kind != "heatmap":
        explanations.append("The panels' y axes differ.")
    return explanations, warnings
