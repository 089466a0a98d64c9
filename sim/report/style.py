"""How figures look: sizes, fonts, and a colour and marker for each series."""

import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgb

from sim.report.layout import Layout
from sim.stats.cells import is_number

SINGLE_COLUMN, DOUBLE_COLUMN = 3.4, 7.0  # inches
DPI = 300

# Colours from the colour-blind-safe palettes of Okabe and Ito, and of Paul Tol.
_SHIPPED = {
    "sorted_huber": ("#0072B2", "o"),
    "huber": ("#D55E00", "s"),
    "huber_classical": ("#E69F00", "D"),
    "least_squares": ("#009E73", "^"),
    "slope": ("#332288", "o"),
    "l1": ("#CC6677", "s"),
    "scale_free": ("#DDAA33", "s"),
    "wrong_sigma": ("#AA3377", "D"),
    "clean": ("#000000", "x"),
    "zero": ("#888888", "v"),
}
_SPARE = [
    ("#CC79A7", "v"),
    ("#332288", "P"),
    ("#999933", "X"),
    ("#882255", "<"),
    ("#56B4E9", ">"),
    ("#117733", "p"),
    ("#EE7733", "h"),
    ("#44AA99", "d"),
]
_UNORDERED = ["#332288", "#CC6677", "#117733", "#DDAA33", "#56B4E9", "#882255", "#777777"]
_MARKERS = "os^Dv<>PXp*d"
_DASHES = ["-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2))]


@dataclass(frozen=True)
class Look:
    colour: str
    marker: str
    dashes: Any = "-"
    face: str | None = None  # of an open marker
    size: float = 3.4


def settings(font_size: float) -> dict[str, Any]:
    """Matplotlib's settings, applied over its defaults so that a user's own do not leak in."""
    return {
        "font.family": ["STIXGeneral", "DejaVu Sans"],
        "mathtext.fontset": "stix",
        "font.size": font_size,
        "axes.titlesize": "medium",
        "axes.titley": 1.0,
        "axes.linewidth": 0.6,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.formatter.useoffset": False,
        "axes.formatter.limits": (-4, 5),
        "axes.formatter.use_mathtext": False,
        "figure.titlesize": "large",
        "figure.labelsize": "medium",
        "grid.color": "0.9",
        "grid.linewidth": 0.5,
        "hatch.linewidth": 0.5,
        "legend.frameon": False,
        "legend.columnspacing": 1.4,
        "legend.handletextpad": 0.5,
        "legend.labelspacing": 0.3,
        "lines.linewidth": 0.9,
        "lines.markeredgewidth": 0.7,
        "pdf.fonttype": 42,
        **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
        **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
        **{f"{axis}tick.minor.width": 0.4 for axis in "xy"},
        **{f"{axis}tick.minor.size": 1.5 for axis in "xy"},
    }


def method_looks(methods: Iterable[str]) -> dict[str, Look]:
    """A look that follows from the name alone, unless another method of the study has taken it."""
    looks: dict[str, Look] = {}
    for method in methods:
        first = zlib.crc32(method.encode()) % len(_SPARE)
        spare = _SPARE[first:] + _SPARE[:first]
        choices = [Look(*_SHIPPED[method])] if method in _SHIPPED else []
        choices += [
            Look(*pair, d, None if d == "-" else "white") for d in _DASHES for pair in spare
        ]
        looks[method] = next((look for look in choices if look not in looks.values()), choices[0])
    return looks


def series_looks(
    layout: Layout, methods: dict[str, Look], *, nested: bool
) -> dict[tuple[Any, ...], Look]:
    """Nested markers are open and grow in size, so that series which coincide all show."""
    has_methods = "method" in layout.spec.series
    looks = _by_method(layout, methods) if has_methods else _by_level(layout.series_levels)
    size = 3.4 if len(layout.x_levels) <= 20 else 2.2
    if not nested:
        return {levels: replace(look, size=size) for levels, look in looks.items()}
    sizes = size * np.linspace(0.8, min(0.2 + 0.6 * len(looks), 1.9), len(looks))
    return {
        levels: replace(looks[levels], size=size, face="none")
        for levels, size in zip(layout.series_levels, sizes, strict=True)
    }


def level_looks(layout: Layout, methods: dict[str, Look]) -> dict[Any, Look]:
    """A look for each level of x, where these and no series are to be told apart."""
    if layout.spec.series or layout.is_numeric:
        return {}
    if layout.x == "method":
        return {method: methods[method] for method in layout.x_levels}
    looks = _by_level([(level,) for level in layout.x_levels]) if layout.spec.x_metric else {}
    return {level: look for (level,), look in looks.items()}


def _by_level(series: list[tuple[Any, ...]]) -> dict[tuple[Any, ...], Look]:
    """Numbers run from dark to light; other levels get colours in no order."""
    if all(is_number(levels[0]) for levels in series if levels) and _is_ordered(series):
        shades = colormaps["viridis"](np.linspace(0.0, 0.72, len(series)))
        colours = [to_hex(shade) for shade in shades]
    else:
        colours = _UNORDERED
    pairs = zip(series, cycle(colours), cycle(_MARKERS))
    return {levels: Look(colour, marker) for levels, colour, marker in pairs}


def _is_ordered(series: list[tuple[Any, ...]]) -> bool:
    """Whether the first factor alone tells the series apart."""
    return () not in series and len({levels[0] for levels in series}) == len(series)


def _by_method(layout: Layout, methods: dict[str, Look]) -> dict[tuple[Any, ...], Look]:
    """A method keeps its colour and marker; its variants differ in dashes, fill and lightness."""
    variants = defaultdict(list)
    for levels in layout.series_levels:
        variants[layout.series_key(levels)["method"]].append(levels)
    looks = {}
    for method, group in variants.items():
        own = looks[group[0]] = methods[method]
        for i, levels in enumerate(group[1:], start=1):
            white = 0.55 * i / (len(group) - 1) if len(group) > 2 else 0.0
            red, green, blue = ((1 - white) * part + white for part in to_rgb(own.colour))
            looks[levels] = Look(
                to_hex((red, green, blue)),
                own.marker,
                _DASHES[i % len(_DASHES)],
                "white" if i % 2 else None,
            )
    return looks
