"""A figure's numbers as a table, for LaTeX, the page and the terminal."""

from dataclasses import dataclass, replace
from itertools import groupby, takewhile
from typing import Any

import numpy as np
import pandas as pd

from sim.config.figures import NEEDS
from sim.report import captions, estimates
from sim.report.cells import Cells
from sim.report.labels import Label, maths, rounded, text
from sim.report.layout import Layout, Panel
from sim.report.points import Point

_LINE = 74  # characters that fit the text width of LaTeX's article class in \small


@dataclass(frozen=True)
class Entry:
    """A number, split at the decimal point on which its column is aligned."""

    whole: Label
    rest: Label
    wins: bool = False


@dataclass(frozen=True)
class Column:
    panel: Label
    series: Label
    entries: list[Entry]

    @property
    def digits(self) -> int:
        return max(len(entry.whole.plain) for entry in self.entries)

    @property
    def width(self) -> int:
        rest = max(len(entry.rest.plain) for entry in self.entries)
        return 3 + max(len(self.series.plain), self.digits + rest)


@dataclass(frozen=True)
class Table:
    """One row per level of x. Columns come in blocks, each narrow enough for a page."""

    corner: Label
    rows: list[Label]
    blocks: list[list[Column]]
    notes: list[str]


def spans(block: list[Column]) -> list[tuple[Label, int]]:
    """The panel titles over a block's columns, with the number that each covers."""
    return [(title, len(list(group))) for title, group in groupby(block, lambda c: c.panel)]


def _width(block: list[Column]) -> int:
    panels = groupby(block, lambda column: column.panel)
    return sum(max(len(title.plain) + 3, sum(c.width for c in own)) for title, own in panels)


def tabulate(cells: Cells, layout: Layout) -> Table:
    names, spec = layout.names, layout.spec
    rows = [names.level(layout.x, level) for level in layout.x_levels]
    corner = names.factor(layout.x)
    room = _LINE - max(len(label.plain) for label in [corner, *rows])
    blocks: list[list[Column]] = [[]]
    any_winner = False
    for panel in layout.panels:
        winners = _winners(cells, layout, panel)
        any_winner |= bool(winners)
        columns = [
            Column(
                names.setting(panel.key, layout.facets),
                names.setting(layout.series_key(levels), spec.series)
                if spec.series
                else names.quantity(),
                [
                    _entry(panel.series[levels].get(x), (levels, x) in winners)
                    for x in layout.x_levels
                ],
            )
            for levels in layout.series_levels
            if levels in panel.series
        ]
        for i, column in enumerate(columns):
            coming = columns if i == 0 else [column]  # a panel is split only if it must be
            if blocks[-1] and _width(blocks[-1] + coming) > room:
                blocks.append([])
            blocks[-1].append(column)

    notes = [
        f"{names.quantity().plain} (Monte-Carlo standard error), {captions.replicates(layout)}."
    ]
    if any_winner:
        aside = ", oracles aside" if captions.needs(cells, layout, ["oracle"]) else ""
        notes.append(f"Bold: better than each other method by its paired 95% interval{aside}.")
    notes += captions.needs(cells, layout, list(NEEDS))
    notes += captions.caveats(cells, layout, "counted in brackets")
    return Table(corner, rows, blocks, notes)


def _entry(point: Point | None, wins: bool) -> Entry:
    if point is None:
        return Entry(Label(), Label())
    label = rounded(point.value, point.mcse)
    whole = text("".join(takewhile("−0123456789".__contains__, label.plain)))
    label = label.without_prefix(whole)
    if point.dominated:
        label += maths(r"^\dagger", "†")
    return Entry(whole, label + f" [{point.failed}]" if point.failed else label, wins)


def _direction(layout: Layout) -> int:
    """1 if smaller values are better, −1 if larger ones are, and 0 if that is not known."""
    metric = layout.spec.metric
    if metric.startswith(("mse", "rmse")) or metric.endswith("_error"):
        sign = 1
    else:
        sign = -1 if metric.endswith(("_precision", "_recall")) else 0
    return sign if layout.spec.below is None else -sign


def _winners(cells: Cells, layout: Layout, panel: Panel) -> set[tuple[tuple[Any, ...], Any]]:
    """The places of the points that beat every other method on the same data, oracles aside."""
    sign = _direction(layout)
    if not sign or layout.spec.baseline is not None:
        return set()
    contests: dict[tuple[Any, ...], dict[tuple[tuple[Any, ...], Any], Point]] = {}
    for levels, line in panel.series.items():
        for x, point in line.items():
            if "oracle" in cells.study.methods[cells.keys[point.cells[0]]["method"]].needs:
                continue
            key = layout.series_key(levels) | {layout.x: x}
            # A swept option on the x axis still separates the contests: a row is compared.
            rivals = [
                n for n in key if n == "method" or (n != layout.x and n.startswith("methods."))
            ]
            data = tuple(level for name, level in key.items() if name not in rivals)
            contests.setdefault(data, {})[levels, x] = point
    winners = set()
    for contest in contests.values():
        place = min(contest, key=lambda at: np.nan_to_num(sign * contest[at].value, nan=np.inf))
        best = contest.pop(place)
        if others := [point.cells[0] for point in contest.values()]:
            values, own = best.measure.values, [best.cells[0]] * len(others)
            lead = estimates.difference(best.measure.estimator, values[own], values[others])
            if all((sign * end < 0).all() for end in lead.interval()):
                winners.add(place)
    return winners


def latex(table: Table) -> str:
    lines = [r"% Needs \usepackage{booktabs}.", r"\begingroup\small"]
    for block in table.blocks:
        lines += [r"\begin{tabular}{l" + "l" * len(block) + "}", r"\toprule"]
        if block[0].panel.plain:
            heads, rules, start = [""], "", 2
            for title, count in spans(block):
                heads.append(_centred(title, count))
                rules += rf"\cmidrule(lr){{{start}-{start + count - 1}}}"
                start += count
            lines += [_row(heads), rules]
        lines += [_row([table.corner.latex, *(_centred(c.series, 1) for c in block)]), r"\midrule"]
        for i, name in enumerate(table.rows):
            lines.append(_row([name.latex, *(_cell(c.entries[i], c.digits) for c in block)]))
        lines += [r"\bottomrule", r"\end{tabular}\par\medskip"]
    lines += [r"\footnotesize", *(text(note).latex for note in table.notes), r"\par\endgroup"]
    return "\n".join(lines) + "\n"


def _cell(entry: Entry, digits: int) -> str:
    """The number in one piece, for those who edit the file, padded to align its decimal point."""
    number, zeros = entry.whole.latex + entry.rest.latex, "0" * (digits - len(entry.whole.plain))
    padding = rf"\phantom{{{zeros}}}" if zeros else ""
    return padding + (rf"\textbf{{{number}}}" if entry.wins else number)


def _centred(label: Label, count: int) -> str:
    return rf"\multicolumn{{{count}}}{{c}}{{{label.latex}}}"


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def shortened(table: Table, n_rows: int, n_blocks: int) -> Table:
    """The first blocks, with evenly spread rows."""
    if len(table.rows) <= n_rows and len(table.blocks) <= n_blocks:
        return table
    kept = np.unique(np.linspace(0, len(table.rows) - 1, n_rows).round().astype(int))
    blocks = [
        [replace(column, entries=[column.entries[i] for i in kept]) for column in block]
        for block in table.blocks[:n_blocks]
    ]
    notes = [*table.notes, "This is part of the table; the report has all of it."]
    return replace(table, rows=[table.rows[i] for i in kept], blocks=blocks, notes=notes)


def plotted(layout: Layout) -> pd.DataFrame:
    """The figure's points, unrounded."""
    return pd.DataFrame(
        point.key
        | {"value": point.value, "mcse": point.mcse, "low": point.low, "high": point.high}
        | {"replicates": point.used, "failed": point.failed, "dominated": point.dominated}
        for point in layout.points
    )
