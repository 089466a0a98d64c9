"""Arranges a figure's points in panels and series."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sim.config.displays import ROLES, TIED_TO_X, FigureSpec, listed
from sim.info import RULE
from sim.report import factors
from sim.report.factors import Levels, levels_in
from sim.report.labels import Label, number
from sim.report.points import Point, Selection, select
from sim.stats.cells import Cells, Key, is_number, levels_of

MAX_PANELS = 24


@dataclass(frozen=True)
class Panel:
    key: Key
    series: dict[Levels, dict[Any, Point]]  # by the series' levels, then by x


@dataclass(frozen=True)
class Layout(Selection[FigureSpec]):
    """`spec` has every role filled in. The panels hold the points of its `metric`."""

    x: str
    with_x: list[str]  # factors whose levels are written beside those of x
    x_levels: list[Any]
    series_levels: list[Levels]
    panels: list[Panel]

    @property
    def facets(self) -> list[str]:
        return [*self.spec.columns, *self.spec.rows]

    @property
    def placed(self) -> list[str]:
        return [self.x, *self.with_x, *self.spec.series, *self.facets]

    @cached_property
    def plotted(self) -> list[Point]:
        return [point for point in self.points if point.key["metric"] == self.spec.metric]

    @cached_property
    def across(self) -> dict[tuple[int, ...], Point]:
        """A trade-off's points of `x_metric`, by their cells."""
        return {p.cells: p for p in self.points if p.key["metric"] == self.spec.x_metric}

    @cached_property
    def is_numeric(self) -> bool:
        return self.spec.kind != "box" and _is_axis(self.x_levels)

    @property
    def nominal(self) -> float | None:
        """The value that an ideal method would have."""
        better = self.plotted[0].measure.better if self.spec.baseline is None else None
        ideal = None if isinstance(better, str) or self.spec.kind == "heatmap" else better
        return ideal if self.spec.nominal is None else self.spec.nominal

    def position(self, level: Any) -> float:
        """Where a level of x is on its axis."""
        if self.spec.kind == "quantiles":
            return math.sqrt(math.log(1 / level))
        return float(level if self.is_numeric else self.x_levels.index(level))

    def series_key(self, levels: Levels) -> Key:
        return dict(zip(self.spec.series, levels, strict=True))

    def tick(self, level: Any, factor: str, others: Sequence[str]) -> Label:
        """A level's name, with the levels of the factors that go with it."""
        key = next(key for key in self.keys if key[factor] == level)
        label, beside = self.names.level(factor, level), self.names.setting(key, others)
        return label + " (" + beside + ")" if beside.plain else label

    @cached_property
    def on_axis(self) -> list[str]:
        """The computed factors that move along x, whose formulas its label gives."""
        spec, others = self.spec, [*self.spec.series, *self.facets]
        is_plain = spec.x_label is None and spec.kind not in ("quantiles", "tradeoff")
        if not is_plain or self.names.is_formula(self.x):
            return []
        return [
            name
            for name in self.cells.study.formulas
            if not (name.startswith("methods.") or {name, name + RULE} & set(self.placed))
            and " or " not in self.cells.study.formulas[name]
            and not factors.determines(self.keys, others, name)
        ]


def lay_out(cells: Cells, spec: FigureSpec) -> Layout:
    found = select(cells, replace(spec, statistic="median") if spec.kind == "box" else spec)
    cells, spec, unmet = found.cells, found.spec, found.unmet
    points, names = found.scored(), found.names
    if not any(point.key["metric"] == spec.metric for point in points):
        points = found.points
    points = [point for point in points if point.key["metric"] == spec.metric]
    spec, x = _choose_axes(cells, spec, [point.key for point in points], unmet)
    name = names.factor(x).plain

    if names.is_formula(x):
        defined = [point for point in points if point.key[x] != math.inf]
        if 0 < len(defined) < len(points):
            points = defined
            found.notes.append(f"Not shown: cells where {name} is not finite.")
    ends = (None, None) if spec.kind == "tradeoff" else (spec.x_min, spec.x_max)
    inside = [point for point in points if within(point.key[x], *ends)]
    if not levels_in([point.key for point in inside], x):
        unmet["x_min" if spec.x_min is not None else "x_max"] = f"no level of {x} is in the range"
    elif len(inside) < len(points):
        points, signed = inside, zip("<>", ends, strict=True)
        outside = [f"{name} {sign} {number(end)}" for sign, end in signed if end is not None]
        found.notes.append(f"Not shown: {' and '.join(outside)}.")

    keys = [point.key for point in points]
    for role in ROLES:
        for factor in listed(getattr(spec, role)):
            if len(levels_in(keys, factor)) < 2:
                found.ignored[role] = f"{factor} does not vary"
    spec, with_x = _place_factors(cells, spec, x, keys)
    x_levels = [level for (level,) in factors.homes(cells, keys, [x])]
    if not _has_ticks(spec, keys, x):  # an axis of numbers has no place for a dash
        x_levels = [level for level in x_levels if level is not None]
    panels = _panels(cells, points, x, x_levels, spec.series, [*spec.rows, *spec.columns])
    if len(panels) > MAX_PANELS:
        found.notes.append(f"Only {MAX_PANELS} of {len(panels)} panels are shown; set where.")
        panels = panels[:MAX_PANELS]
    shown = {p: None for panel in panels for line in panel.series.values() for p in line.values()}
    series = {levels_of(point.key, spec.series): point.key for point in shown}
    sources = {point.cells for point in shown}
    across = [p for p in found.points if p.key["metric"] == spec.x_metric and p.cells in sources]
    return Layout(
        **vars(replace(found, spec=spec, points=[*shown, *across])),
        x=x,
        with_x=with_x,
        x_levels=x_levels[::-1] if spec.kind == "quantiles" else x_levels,
        series_levels=sorted(series, key=lambda levels: cells.rank(series[levels], spec.series)),
        panels=panels,
    )


def within(level: Any, low: float | None, high: float | None) -> bool:
    if not is_number(level):
        return True
    return (low is None or level >= low) and (high is None or level <= high)


def _is_axis(levels: Any) -> bool:
    return all(is_number(level) and math.isfinite(level) for level in levels)


def _has_ticks(spec: FigureSpec, keys: list[Key], x: str) -> bool:
    """Whether each level of x has a place and a name of its own."""
    return spec.kind in ("box", "heatmap") or not _is_axis(levels_in(keys, x))


def _choose_axes(
    cells: Cells, spec: FigureSpec, keys: list[Key], unmet: dict[str, str]
) -> tuple[FigureSpec, str]:
    if spec.kind == "quantiles":
        return spec, "delta"
    levels = {name: levels_in(keys, name) for name in cells.levels}
    placed = [spec.y, *listed(spec.series), *listed(spec.columns), *listed(spec.rows)]
    dependent = factors.dependent(cells, keys)
    candidates = sorted(
        (name for name in levels if len(levels[name]) > 1),
        key=lambda name: (
            name in dependent,
            not all(map(is_number, levels[name])),
            name == "method",
            name in placed,
            any(key[name] is None for key in keys),
            -len(levels[name]),
        ),
    )
    defaults = candidates
    if spec.kind == "tradeoff":  # x is then the factor along which points are joined
        free = [name for name in candidates if name not in (*placed, *dependent)]
        defaults = [name for name in free if _is_axis(levels[name])]
    x = spec.x if spec.x in candidates else next(iter(defaults), "method")
    if spec.x not in (None, x):
        unmet["x"] = f"{spec.x} does not vary"
        spec = replace(spec, **{name: getattr(FigureSpec(), name) for name in TIED_TO_X})
    if spec.kind == "heatmap":
        others = [name for name in candidates if name != x]
        if spec.y in others or (spec.y is None and others):
            return replace(spec, x=x, y=spec.y or others[0]), x
        unmet["y" if spec.y else "kind"] = "a heat map needs two factors that vary"
        spec = replace(spec, kind="lines", y_label=None, caption=None, rates=[])
    return replace(spec, x=x, y=None), x


def _place_factors(
    cells: Cells, spec: FigureSpec, x: str, keys: list[Key]
) -> tuple[FigureSpec, list[str]]:
    has_ticks = _has_ticks(spec, keys, x)
    roles: dict[str, list[str]] = {"ticks" if has_ticks else "along": [x]}
    roles |= {"series": listed(spec.y), "columns": [], "rows": []}
    # A heat map's series are its rows, and a trade-off's marks show only the levels of x.
    is_full = spec.y is not None or (spec.kind == "tradeoff" and has_ticks)
    taken = [x, spec.y]
    for role in ROLES:
        for name in listed(getattr(spec, role)):
            if len(levels_in(keys, name)) > 1 and name not in taken:
                roles["columns" if is_full and role == "series" else role].append(name)
                taken.append(name)
    partial = {name for name in cells.levels if any(key[name] is None for key in keys)}
    inputs = [name for name in factors.inputs(x, cells.study) if name not in taken]

    def choose(name: str, is_tied: bool) -> str:
        # As a series, a factor that changes with x keeps a line from joining unlike settings.
        is_own = factors.is_option(name, cells.study) and name in partial
        is_alternative = name != "solver" and {name, *roles["series"]} <= partial
        is_series = is_tied or is_own or is_alternative or name in inputs or not roles["series"]
        return "series" if is_series and not is_full else "rows" if roles["columns"] else "columns"

    runner = max(inputs, key=lambda name: len(levels_in(keys, name)), default=None)
    factors.place_factors(cells, keys, roles, choose, runner)
    for role in ["ticks"] * has_ticks + ["series"] * bool(spec.y):  # a formula is said once
        roles[role][1:] = [name for name in roles[role][1:] if name not in cells.study.formulas]
    spec = replace(spec, series=roles["series"], columns=roles["columns"], rows=roles["rows"])
    return spec, roles.get("ticks", [])[1:]


def _panels(
    cells: Cells,
    points: list[Point],
    x: str,
    x_levels: list[Any],
    series: list[str],
    facets: list[str],
) -> list[Panel]:
    """A point without a place on x is repeated at each of its levels."""
    panels, keys = [], [point.key for point in points]
    dashed = factors.owners(keys, x) if None in x_levels else set()
    for home, members in factors.homes(cells, keys, facets).items():
        lines: dict[Levels, dict[Any, Point]] = defaultdict(dict)
        for point in (points[i] for i in members):
            line = lines[levels_of(point.key, series)]
            has_place = point.key[x] is not None or point.key["method"] in dashed
            for level in [point.key[x]] if has_place else x_levels:
                assert level not in line, "two cells in one place"
                line[level] = point
        panels.append(Panel(dict(zip(facets, home, strict=True)), dict(lines)))
    return panels
