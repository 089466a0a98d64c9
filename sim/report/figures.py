"""Assemble panels, legend and notes into a figure, and save it as PDF and PNG."""

import io
import re
import textwrap
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D

from sim.report import captions, escapes, panels, style
from sim.report.curves import Overlay
from sim.report.labels import Label, join, markup, maths
from sim.report.layout import Layout
from sim.report.scales import choose_scales, colour_scale, set_axes, set_y_range
from sim.stats.cells import levels_of

PANELS_PER_SHEET = 12
_MARGIN = 0.04  # inches


@dataclass(frozen=True)
class Sheet:
    """One file's worth of a figure."""

    pdf: bytes
    png: bytes


def render(
    layout: Layout, overlay: Overlay, notes: list[str], methods: dict[str, style.Look]
) -> list[Sheet]:
    count, sheets = len(layout.panels), []
    with mpl.rc_context():
        mpl.rcdefaults()
        mpl.rcParams.update(style.settings(layout.spec.font_size))  # type: ignore[arg-type]
        for start in range(0, count, PANELS_PER_SHEET):
            indices = range(start, min(start + PANELS_PER_SHEET, count))
            figure = compose(layout, indices, overlay, notes, methods)
            pdf, png = io.BytesIO(), io.BytesIO()
            figure.savefig(png, format="png")
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
            sheets.append(Sheet(pdf.getvalue(), png.getvalue()))
    return sheets


def compose(
    layout: Layout,
    indices: range,
    overlay: Overlay,
    notes: list[str],
    methods: dict[str, style.Look],
) -> Figure:
    spec, scales = layout.spec, choose_scales(layout)
    is_map = spec.kind == "heatmap"
    n_columns = _count_columns(layout)
    n_rows = -(-len(indices) // n_columns)
    width = spec.width or (style.SINGLE_COLUMN if n_columns == 1 else style.DOUBLE_COLUMN)
    figure = Figure(figsize=(width, 3), dpi=style.DPI)
    FigureCanvasAgg(figure)
    slots = figure.add_gridspec(n_rows, n_columns)
    grid: list[Axes] = []
    looks = style.series_looks(layout, methods, nested=scales.coincide)
    norm, x_label = colour_scale(layout, scales), _x_label(layout)
    # A label that is wider than a panel is written once, under them all.
    is_wide = _length(x_label.plot) > _characters((width - 0.9) / n_columns, spec.font_size)
    for i, index in enumerate(indices):
        shared = grid[0] if grid and (scales.share_y or is_map) else None
        grid.append(axes := figure.add_subplot(slots[i], sharey=shared))
        key = layout.panels[index].key
        curves = [curve for curve in overlay.curves if curve.panel == index]
        if is_map:
            mesh = panels.draw_map(axes, layout, index, norm, curves)
        else:
            panels.draw_series(axes, layout, index, looks, methods, curves)
            set_axes(axes, layout, scales)
        title = _wrapped(
            layout.names.title(key, layout.facets), width / n_columns - 0.4, spec.font_size
        )
        axes.set_title(title, pad=3.2 * spec.font_size if layout.spec.kind == "quantiles" else 4)
        if i + n_columns >= len(indices) and not is_wide:
            axes.set_xlabel(x_label.plot)
        if i % n_columns == 0:
            axes.set_ylabel(_y_label(layout).plot)
        elif shared:
            axes.tick_params(which="both", labelleft=False)
    if is_map:
        bar = figure.colorbar(mesh, ax=grid, label=captions.y_name(layout).plot, pad=0.02)
        bar.outline.set_visible(False)
    else:
        for axes in grid[:1] if scales.share_y else grid:
            set_y_range(axes, layout, scales)

    body = n_rows * min(0.68 * width / n_columns + 0.15, 2.3 if n_rows == 1 else 1.9) + 0.15
    body += n_rows * max(axes.get_title().count("\n") for axes in grid) * spec.font_size / 60
    entries = _legend_entries(layout, looks, methods, overlay)
    _frame(figure, layout, entries, notes, body, x_label if is_wide else None)
    for axes in grid:
        panels.spread_labels(axes)
    return figure


def _count_columns(layout: Layout) -> int:
    count = len(layout.panels)
    across = len({levels_of(panel.key, layout.spec.columns) for panel in layout.panels})
    if layout.spec.rows and across <= 4 and count % across == 0:
        return across
    return count if count <= 3 else 2 if count == 4 else 3


def _x_label(layout: Layout) -> Label:
    if layout.spec.x_label is not None:
        return markup(layout.spec.x_label)
    if layout.spec.kind == "quantiles":
        return maths(r"\sqrt{\log(1/\delta)}", "√log(1/δ)")
    if layout.spec.x_metric:
        return layout.names.quantity(layout.spec.x_metric)
    label, moving = layout.names.axis(layout.x), join(map(layout.names.definition, layout.on_axis))
    return label + " (" + moving + ")" if moving.plain else label


def _y_label(layout: Layout) -> Label:
    spec = layout.spec
    if spec.y_label is not None:
        return markup(spec.y_label)
    return layout.names.axis(spec.y) if spec.y else captions.y_name(layout)


def _characters(inches: float, font_size: float) -> int:
    return max(int(inches * 72 / (0.43 * font_size)), 10)


def _length(plot: str) -> int:
    """About how many characters a text takes once its maths is set."""
    return len(re.sub(r"\\(log|exp)|\\mathrm|[$_^{}]|\\,|\\([a-z])[a-z]*", r"\1\2", plot))


def _wrapped(label: Label, inches: float, font_size: float) -> str:
    """Break a long label at its commas, or else between words, but never inside maths."""
    room, lines = _characters(inches, font_size), [""]
    words = re.findall(r"(?:\\.|\$[^$]*\$| [<>=] |\S)+", label.plot)
    ends = [i + 1 for i, word in enumerate(words[:-1]) if word.endswith(",")]
    for start, end in pairwise([0, *ends, len(words)]):
        clause = " ".join(words[start:end])
        for part in [clause] if _length(clause) <= room else words[start:end]:
            if lines[-1] and _length(f"{lines[-1]} {part}") > room:
                lines.append("")
            lines[-1] += " " * bool(lines[-1]) + part
    return "\n".join(lines)


def _legend_entries(
    layout: Layout,
    looks: dict[tuple[Any, ...], style.Look],
    methods: dict[str, style.Look],
    overlay: Overlay,
) -> list[tuple[Line2D, Label]]:
    entries = []
    if layout.spec.series and layout.spec.kind != "heatmap":
        for levels in layout.series_levels:
            label = layout.names.title(layout.series_key(levels), layout.spec.series)
            handle = Line2D([], [], **panels.line_style(layout, looks[levels]))
            entries.append((handle, label))
    if layout.spec.x_metric:
        for level, look in style.level_looks(layout, methods).items():
            handle = Line2D([], [], **panels.line_style(layout, look))
            entries.append((handle, layout.tick(level, layout.x, layout.with_x)))
    for rate, label in overlay.legend.items():
        owners = {curve.series for curve in overlay.curves if curve.rate == rate}
        is_own = len(owners) == 1 < len(looks) and layout.spec.kind != "heatmap"
        colour = looks[owners.pop()].colour if is_own else "black"
        entries.append((Line2D([], [], color=colour, linestyle=panels.rate_dashes(rate)), label))
    return entries


def _frame(
    figure: Figure,
    layout: Layout,
    entries: list[tuple[Line2D, Label]],
    notes: list[str],
    body: float,
    x_label: Label | None,
) -> None:
    """Put the title above the panels and the legends and notes below, and fix the layout."""
    spec, width = layout.spec, figure.get_figwidth()
    inches = figure.dpi_scale_trans
    bottom = _MARGIN
    if notes:
        size = spec.font_size * 0.85
        unbroken = re.sub(r" ([<>=]) ", "\N{NO-BREAK SPACE}\\1\N{NO-BREAK SPACE}", " ".join(notes))
        words = textwrap.fill(unbroken, _characters(width - 2 * _MARGIN, size))
        note = figure.text(_MARGIN, bottom, escapes.plot(words), size=size, color="0.25")
        note.set(transform=inches, va="bottom")
        bottom += note.get_window_extent().height / figure.dpi + _MARGIN
    rates = [entry for entry in entries if entry[0].get_marker() == "None"]
    for group in (rates, [entry for entry in entries if entry not in rates]):
        if group:
            bottom += _add_legend(figure, group, bottom, spec.font_size)
    if x_label:
        words = _wrapped(x_label, width - 0.4, spec.font_size)
        shared = figure.text(width / 2, bottom, words, transform=inches, ha="center", va="bottom")
        bottom += shared.get_window_extent().height / figure.dpi
    if spec.title:
        figure.suptitle(markup(spec.title).plot, wrap=True)
        body += 0.25
    height = max(spec.height or body + bottom, bottom + 0.8)
    figure.set_figheight(height)
    # Laid out once, and not again for each file.
    engine = ConstrainedLayoutEngine(rect=(0, bottom / height, 1, 1 - bottom / height))
    engine.execute(figure)


def _add_legend(
    figure: Figure, entries: list[tuple[Line2D, Label]], bottom: float, font_size: float
) -> float:
    """Add a legend in as few rows as fit the width. Returns its height in inches."""
    width = figure.get_figwidth()
    handles = [handle for handle, _ in entries]
    # Matplotlib hides a label that starts with an underscore.
    labels = [
        " " * label.plot.startswith("_") + _wrapped(label, width - 0.7, font_size)
        for _, label in entries
    ]
    counts = sorted({-(-len(entries) // rows) for rows in range(1, len(entries) + 1)}, reverse=True)
    for n_columns in [count for count in counts if count <= 8]:
        legend = figure.legend(
            handles,
            labels,
            ncols=n_columns,
            loc="lower center",
            bbox_to_anchor=(width / 2, bottom),
            bbox_transform=figure.dpi_scale_trans,
            borderaxespad=0,
            borderpad=0.15,
            fontsize=font_size,
        )
        box = legend.get_window_extent()
        if box.width <= width * figure.dpi or n_columns == 1:
            break
        legend.remove()
    if (excess := box.width / (width * figure.dpi)) > 1 and font_size > 5:
        legend.remove()
        return _add_legend(figure, entries, bottom, font_size * min(1 / excess, 0.95))
    return box.height / figure.dpi + _MARGIN
