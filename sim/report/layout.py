"""Give every factor that varies a place in a figure, so that nothing is averaged over."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

from sim.config.figures import ROLES, TIED_TO_X, FigureSpec, listed
from sim.report.cells import Cells, Key, is_number, levels_of
from sim.report.labels import Names, number
from sim.report.points import Point, matches, points_of

MAX_PANELS = 24


@dataclass(frozen=True)
class Panel:
    key: Key
    series: dict[tuple[Any, ...], dict[Any, Point]]  # by the series' levels, then by x


@dataclass(frozen=True)
class Layout:
    """A figure's points in panels and series. `spec` has every role filled in."""

    spec: FigureSpec
    x: str
    x_levels: list[Any]
    series_levels: list[tuple[Any, ...]]
    panels: list[Panel]
    points: list[Point]
    names: Names
    notes: list[str]  # what was left out
    unmet: dict[str, str]  # setting: why this sweep cannot honour it
    ignored: dict[str, str]  # the same, where a reader misses nothing by it

    @property
    def facets(self) -> list[str]:
        return [*self.spec.columns, *self.spec.rows]

    @cached_property
    def is_numeric(self) -> bool:
        return all(is_number(level) and math.isfinite(level) for level in self.x_levels)

    def position(self, level: Any) -> float:
        """Where a level of x is on its axis."""
        if self.x == "delta":
            return math.sqrt(math.log(1 / level))
        return float(level if self.is_numeric else self.x_levels.index(level))

    def series_key(self, levels: tuple[Any, ...]) -> Key:
        return dict(zip(self.spec.series, levels, strict=True))


def lay_out(cells: Cells, spec: FigureSpec) -> Layout:
    unmet: dict[str, str] = {}
    ignored: dict[str, str] = {}
    known = {str(part) for key in cells.keys for item in key.items() for part in item}
    for name in spec.labels.keys() - known - {spec.metric, "delta"}:
        ignored["labels"] = f"nothing is called {name}"
    spec = _applicable(cells, spec, unmet)
    points = points_of(cells, spec)
    if not points:
        unmet["where"] = "no cell meets all the conditions"
        points = points_of(cells, spec := replace(spec, where={}, baseline=None))
    spec, x = _choose_axes(cells, spec, points, unmet)

    notes = []
    inside = [point for point in points if within(point.key[x], spec.x_min, spec.x_max)]
    if not _levels(inside, x):
        unmet["x_min" if spec.x_min is not None else "x_max"] = f"no level of {x} is in the range"
    elif len(inside) < len(points):
        points, name = inside, Names(cells.study, spec).factor(x).plain
        ends = [("<", spec.x_min), (">", spec.x_max)]
        outside = [f"{name} {sign} {number(end)}" for sign, end in ends if end is not None]
        notes.append(f"Not shown: {' and '.join(outside)}.")

    for role in ROLES:
        for name in listed(getattr(spec, role)):
            if len(_levels(points, name)) < 2:
                ignored[role] = f"{name} does not vary"
    spec = _place_factors(cells, spec, x, points)
    facets = [*spec.rows, *spec.columns]
    x_levels = [level for (level,) in _combinations(cells, points, [x]) if level is not None]
    panels = _panels(cells, points, x, x_levels, spec.series, facets)
    if len(panels) > MAX_PANELS:
        notes.append(f"Only {MAX_PANELS} of {len(panels)} panels are shown; set where to choose.")
        panels = panels[:MAX_PANELS]
    shown = {p: None for panel in panels for line in panel.series.values() for p in line.values()}
    return Layout(
        spec=spec,
        x=x,
        x_levels=x_levels[::-1] if x == "delta" else x_levels,
        series_levels=_combinations(cells, list(shown), spec.series),
        panels=panels,
        points=list(shown),
        names=Names(cells.study, spec),
        notes=notes,
        unmet=unmet,
        ignored=ignored,
    )


def within(level: Any, low: float | None, high: float | None) -> bool:
    if not is_number(level):
        return True
    return (low is None or level >= low) and (high is None or level <= high)


def _levels(points: Sequence[Point], factor: str) -> set[Any]:
    return {point.key.get(factor) for point in points} - {None}


def _combinations(cells: Cells, points: list[Point], factors: list[str]) -> list[tuple[Any, ...]]:
    keys = {levels_of(point.key, factors): point.key for point in points}
    return sorted(keys, key=lambda levels: cells.rank(keys[levels], factors))


def _applicable(cells: Cells, spec: FigureSpec, unmet: dict[str, str]) -> FigureSpec:
    """Drop the conditions and the baseline that overrides have taken out of the study."""
    where = {}
    for name, levels in spec.where.items():
        if any(key.get(name) is not None and matches(key, {name: levels}) for key in cells.keys):
            where[name] = levels
        else:
            unmet["where"] = f"no cell has {name} = {levels}"
    methods = list(cells.study.methods)
    baseline = spec.baseline
    if baseline is not None and baseline not in methods:
        unmet["baseline"] = f"the study has no method {baseline}"
        baseline = None
    if spec.kind == "difference" and baseline is None:
        baseline = methods[0]
    if baseline is not None and len(methods) < 2:
        unmet["kind"] = unmet["baseline"] = "a difference needs two methods"
        baseline = None
    if baseline != spec.baseline and spec.baseline is not None:
        spec = replace(spec, y_label=None, y_min=None, y_max=None, caption=None, rates=[])
    return replace(spec, where=where, baseline=baseline)


def _choose_axes(
    cells: Cells, spec: FigureSpec, points: list[Point], unmet: dict[str, str]
) -> tuple[FigureSpec, str]:
    if spec.kind == "quantiles":
        return spec, "delta"
    levels = {name: _levels(points, name) for name in [*cells.study.swept, "method"]}
    placed = [spec.y, *listed(spec.series), *listed(spec.columns), *listed(spec.rows)]
    candidates = sorted(
        (name for name in levels if len(levels[name]) > 1),
        key=lambda name: (
            not all(map(is_number, levels[name])),
            name == "method",
            name in placed,
            any(point.key[name] is None for point in points),
            -len(levels[name]),
        ),
    )
    x = spec.x if spec.x in candidates else next(iter(candidates), "method")
    if spec.x not in (None, x):
        unmet["x"] = f"{spec.x} does not vary"
        defaults = FigureSpec()
        spec = replace(spec, **{name: getattr(defaults, name) for name in TIED_TO_X})
    if spec.kind == "heatmap":
        others = [name for name in candidates if name != x]
        if spec.y in others or (spec.y is None and others):
            return replace(spec, x=x, y=spec.y or others[0]), x
        unmet["y" if spec.y else "kind"] = "a heat map needs two factors that vary"
        spec = replace(spec, kind="lines", y_label=None, caption=None, rates=[])
    return replace(spec, x=x, y=None), x


def _place_factors(cells: Cells, spec: FigureSpec, x: str, points: list[Point]) -> FigureSpec:
    factors = ["method", *cells.study.swept]
    varying = [name for name in factors if len({point.key[name] for point in points}) > 1]
    partial = [name for name in varying if any(point.key[name] is None for point in points)]
    taken = [x]
    roles: dict[str, list[str]] = {role: [] for role in ROLES}

    def place(name: str, role: str) -> None:
        if name not in taken:
            roles[role].append(name)
            taken.append(name)

    def count(names: list[str]) -> int:
        return len({levels_of(point.key, names) for point in points})

    if spec.y is not None:
        place(spec.y, "series")
    for role in roles:
        for name in listed(getattr(spec, role)):
            if len(_levels(points, name)) > 1 and not (spec.y and role == "series"):
                place(name, role)
    # Methods have the first claim to be the series, and solvers the last.
    for name in sorted(varying, key=lambda name: (name != "method", name == "solver")):
        telling = [other for other in taken if other not in partial]
        if count([*telling, name]) == count(telling):
            continue  # determined by factors that have a place
        is_option = name.startswith("methods.") and name in partial
        is_alternative = name != "solver" and {name, *roles["series"]} <= set(partial)
        if spec.y is None and (is_option or is_alternative or not roles["series"]):
            place(name, "series")
        else:
            place(name, "rows" if roles["columns"] else "columns")
    return replace(spec, series=roles["series"], columns=roles["columns"], rows=roles["rows"])


def _panels(
    cells: Cells,
    points: list[Point],
    x: str,
    x_levels: list[Any],
    series: list[str],
    facets: list[str],
) -> list[Panel]:
    """A point to which a facet or x does not apply is repeated at each of that factor's levels."""
    combinations = _combinations(cells, points, facets)

    def covers(general: tuple[Any, ...], special: tuple[Any, ...]) -> bool:
        return all(a is None or a == b for a, b in zip(general, special, strict=True))

    homes = {
        own: [other for other in combinations if covers(own, other)] if None in own else [own]
        for own in combinations
    }
    lines: dict[tuple[Any, ...], Any] = {
        own: defaultdict(dict) for own in combinations if homes[own] == [own]
    }
    for point in points:
        places = x_levels if point.key[x] is None else [point.key[x]]
        for home, level in product(homes[levels_of(point.key, facets)], places):
            if home in lines:
                line = lines[home][levels_of(point.key, series)]
                assert level not in line, "two cells in one place"
                line[level] = point
    return [Panel(dict(zip(facets, own, strict=True)), dict(lines[own])) for own in lines]
