"""Draw the inside of one panel: series with their intervals or boxes, or a heat map."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

from sim.report.curves import Curve
from sim.report.layout import Layout
from sim.report.points import Point
from sim.report.scales import name_ticks
from sim.report.style import Look, level_looks

RATE_DASHES = [(0, (1, 1.3)), (0, (6, 1.5, 1, 1.5)), (0, (7, 2)), (0, (3, 1, 1, 1, 1, 1))]
_HATCH = "#FF5A36"  # stands out on both colour maps
_COUNTED = 400  # cells, beyond which a heat map's counts of failures would be illegible
_LEVEL = "level"  # marks the labels at the ends of a trade-off's lines
_DIRECTIONS = [(1, -1), (1, 1), (-1, -1), (-1, 1), (1, 0), (-1, 0), (0, -1), (0, 1)]


def line_style(layout: Layout, look: Look) -> dict[str, Any]:
    is_joined = layout.is_numeric and layout.spec.trend == "none"
    return {
        "color": look.colour,
        "marker": look.marker,
        "markerfacecolor": look.face or look.colour,
        "markersize": look.size,
        "linestyle": look.dashes if is_joined else "none",
    }


def draw_series(
    axes: Axes,
    layout: Layout,
    index: int,
    looks: dict[tuple[Any, ...], Look],
    methods: dict[str, Look],
    curves: list[Curve],
) -> None:
    lines, count = layout.panels[index].series, len(layout.series_levels)
    if not layout.spec.series:
        looks = {(): methods[next(iter(lines[()].values())).key["method"]]}
    for i, levels in enumerate(layout.series_levels):
        shift = 0.0 if layout.is_numeric else (i - (count - 1) / 2) * _slot(layout)
        if own := level_looks(layout, methods):
            for level, point in lines[()].items():
                _draw_line(axes, layout, {level: point}, own[level], shift, i)
        elif levels in lines:
            _draw_line(axes, layout, lines[levels], looks[levels], shift, i)
    if layout.spec.baseline is not None:
        axes.axhline(0, color="0.3", linewidth=0.6, zorder=1.6)
    if layout.nominal is not None:
        axes.axhline(layout.nominal, color="0.55", linewidth=1.0, zorder=1.6)
    for curve in curves:
        twins = [
            other
            for other in curves
            if other.rate == curve.rate and np.array_equal(other.y, curve.y)
        ]
        if curve.rate is None:
            axes.plot(curve.x, curve.y, color=looks[curve.series].colour, dashes=(4, 2), lw=0.7)
        elif curve is twins[0]:
            colour = looks[curve.series].colour if len(twins) == 1 < len(looks) else "black"
            axes.plot(curve.x, curve.y, color=colour, linestyle=rate_dashes(curve.rate), zorder=2.5)


def _slot(layout: Layout) -> float:
    """The width that each series has at a level of x, if x is not an axis of numbers."""
    count = len(layout.series_levels)
    return min(0.6, 0.8 / count) if layout.spec.kind == "box" else min(0.15, 0.6 / count)


def _draw_line(
    axes: Axes, layout: Layout, line: dict[Any, Point], look: Look, shift: float, row: int
) -> None:
    shown = [level for level in layout.x_levels if level in line]
    points = [line[level] for level in shown]
    x = np.array([layout.position(level) + shift for level in shown])
    y, low, high = np.array([(point.value, point.low, point.high) for point in points]).T
    style = line_style(layout, look)
    errors = layout.spec.errors
    is_level = layout.is_numeric and points[0].key[layout.x] is None
    if layout.spec.kind == "box":
        errors = "none"
        _draw_boxes(axes, x, points, look.colour, 0.8 * _slot(layout))
    elif layout.spec.x_metric:
        x = _draw_across(axes, layout, points, look)
        errors, is_level = "none" if errors == "none" else "bars", False
    if is_level:
        style |= {"linestyle": look.dashes, "markevery": [0, -1]}
    axes.plot(x, y, zorder=3, **style)
    if errors != "none" and (is_level or (errors == "band" and layout.is_numeric)):
        axes.fill_between(x, low, high, color=look.colour, alpha=0.2, linewidth=0)
    elif errors != "none":
        axes.vlines(x, low, high, color=look.colour, linewidth=min(0.2 * look.size, 0.7))
        ends = np.tile(x, 2), np.concatenate([low, high])
        axes.plot(*ends, "_", color=look.colour, markersize=0.85 * look.size)
    for place, point in zip(x, points, strict=True):
        other = layout.across.get(point.cells, point)
        top = point.value
        if layout.spec.kind == "box":
            top = np.fmax.reduce(point.measure.values[point.cells[0]])
        if np.isfinite(place):
            _flag(axes, place, point if _flag_text(point) else other, top, look.colour, row)


def _draw_boxes(axes: Axes, x: Any, points: list[Point], colour: str, width: float) -> None:
    samples = [point.measure.values[point.cells[0]] for point in points]
    lines = {"color": colour, "linewidth": 0.7}
    axes.boxplot(
        [sample[np.isfinite(sample)] for sample in samples],
        positions=x,
        widths=width,
        manage_ticks=False,
        patch_artist=True,
        boxprops={"facecolor": (colour, 0.2), "edgecolor": colour, "linewidth": 0.7},
        whiskerprops=lines,
        capprops=lines,
        medianprops=lines,
        flierprops={"marker": ".", "markersize": 2.5, "mec": "none", "mfc": colour},
    )


def _draw_across(axes: Axes, layout: Layout, points: list[Point], look: Look) -> Any:
    """A trade-off's horizontal bars, and the levels at its line's ends. Returns the points' x."""
    others = [layout.across[point.cells] for point in points]
    x, low, high = np.array([(other.value, other.low, other.high) for other in others]).T
    if layout.spec.errors != "none":
        axes.hlines([p.value for p in points], low, high, color=look.colour, linewidth=0.6)
    if layout.is_numeric and points[0].key[layout.x] is not None:
        for i in {0, len(points) - 1}:
            axes.annotate(
                layout.names.level(layout.x, points[i].key[layout.x]).plot,
                (x[i], points[i].value),
                xytext=(0, 0),
                gid=_LEVEL,
                in_layout=False,
                ha="center",
                va="center",
                textcoords="offset points",
                color=look.colour,
                fontsize="x-small",
            )
    return x


def spread_labels(axes: Axes) -> None:
    """Move each label of a trade-off to the nearest free place, once the panel has its size."""
    labels = [t for t in axes.texts if isinstance(t, Annotation) and t.get_gid() == _LEVEL]
    if not labels:
        return
    point, to_pixels = axes.figure.dpi / 72, axes.transData.transform
    taken = [text.get_window_extent() for text in axes.texts if text not in labels]
    for line in axes.lines:
        if line.get_marker() not in ("None", "_"):
            taken += [Bbox([xy, xy]).padded(2.2 * point) for xy in to_pixels(line.get_xydata())]
    bars = [to_pixels(bar.vertices) for own in axes.collections for bar in own.get_paths()]
    lines = [Path(bar) for bar in bars] + [Path(to_pixels(own.get_xydata())) for own in axes.lines]

    def cost(box: Bbox) -> tuple[bool, int, bool]:
        is_inside = axes.bbox.contains(*box.min) and axes.bbox.contains(*box.max)
        crosses = any(line.intersects_bbox(box, filled=False) for line in lines)
        return not is_inside, box.count_overlaps(taken), crosses

    taken = [box for box in taken if np.isfinite(box.get_points()).all()]
    for label in labels:
        box = label.get_window_extent()
        half = np.array(box.size) / 2
        moves = [(half + gap * point) * way for gap in (2.4, 5, 9) for way in _DIRECTIONS]
        move = min(moves, key=lambda move: cost(box.translated(*move)))
        label.set_position(tuple(move / point))
        taken.append(box.translated(*move).padded(point / 2))


def rate_dashes(rate: int) -> Any:
    return RATE_DASHES[rate % len(RATE_DASHES)]


def _flag_text(point: Point) -> str:
    return f"{point.failed or ''}{'†' * point.dominated}"


def _flag(axes: Axes, x: float, point: Point, y: float, colour: str, row: int) -> None:
    """Write a point's failures beside it, or at the foot of the panel if it has no value."""
    if flag := _flag_text(point):
        has_value = np.isfinite(y)
        axes.annotate(
            flag,
            (x, y if has_value else 0),
            xycoords="data" if has_value else ("data", "axes fraction"),
            xytext=(2, 3) if has_value else (0, 2 + 6 * row),
            textcoords="offset points",
            ha="left" if has_value else "center",
            color=colour,
            fontsize="small",
        ).set_in_layout(False)


def draw_map(
    axes: Axes, layout: Layout, index: int, norm: Normalize, curves: list[Curve]
) -> QuadMesh:
    """Levels are spaced evenly, so that every cell of the grid is equally easy to see."""
    rows, columns = layout.series_levels, layout.x_levels
    values = np.full((len(rows), len(columns)), np.nan)
    outline = [withStroke(linewidth=2.4, foreground="white")]
    for i, row in enumerate(rows):
        for level, point in layout.panels[index].series.get(row, {}).items():
            values[i, j := columns.index(level)] = point.value
            if point.failed:
                cell = Rectangle((j - 0.5, i - 0.5), 1, 1, fc="none", ec=_HATCH, lw=0, zorder=1.5)
                axes.add_patch(cell).set_hatch("xxxx")
            if (flag := _flag_text(point)) and (point.dominated or values.size <= _COUNTED):
                axes.text(j, i, flag, ha="center", va="center", size="small", path_effects=outline)
    axes.set_facecolor("0.8")  # of cells without a value, since white is one on some scales
    edges = [np.arange(len(levels) + 1) - 0.5 for levels in (columns, rows)]
    colours = "viridis" if layout.spec.baseline is None else "RdBu_r"
    mesh = axes.pcolormesh(*edges, values, norm=norm, cmap=colours, edgecolors="face", lw=0.1)
    for curve in curves:
        x = np.interp(curve.x, columns, range(len(columns)))
        y = np.interp(curve.y, [row[0] for row in rows], range(len(rows)), np.nan, np.nan)
        axes.plot(x, y, "k", lw=1.3, ls=rate_dashes(curve.rate or 0), path_effects=outline)
    y, *with_y = layout.spec.series
    across, up = (range(0, len(levels), -(-len(levels) // 12)) for levels in (columns, rows))
    name_ticks(axes, across, [layout.tick(columns[j], layout.x, layout.with_x) for j in across])
    axes.set_yticks(up, [layout.tick(rows[i][0], y, with_y).plot for i in up])
    return mesh
