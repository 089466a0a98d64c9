"""A table as LaTeX source."""

from sim.report.entries import Entry
from sim.report.labels import Label, join, text
from sim.report.tables import Table

_OPENING = [
    r"% Needs \usepackage{booktabs}. With graphicx, a table wider than the text shrinks to fit.",
    r"\begingroup\small\providecommand{\resizebox}[2]{}",
    r"\renewcommand{\bfdefault}{b}% bold digits as wide as the others",
]
_FITTED = r"\noindent\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi\par"


def latex(table: Table) -> str:
    stubs, tiers = len(table.corner), table.tiers()
    # Entries of one shape can be centred. Others are aligned by padding on the left.
    shapes = [{len(entry.rest.plain) for entry in own if entry.whole} for own in table.columns]
    alignment = "l" * stubs + "".join("l" if len(shape) > 1 else "c" for shape in shapes)
    lines = [*_OPENING, rf"\sbox0{{\begin{{tabular}}{{{alignment}}}", r"\toprule"]
    for tier in tiers[:-1]:
        rules, start = "", stubs + 1
        for label, count in tier:
            rules += rf"\cmidrule(lr){{{start}-{start + count - 1}}}" if label.plain else ""
            start += count
        lines += [_row([""] * stubs + [_centred(*span) for span in tier]), rules]
    corner = [label.latex for label in table.corner]
    lines += [_row(corner + [_centred(*span) for span in tiers[-1]]), r"\midrule"]
    columns = [_padded(column) for column in table.columns]
    for i, numbers in enumerate(zip(*columns, strict=True)):
        lines += [r"\addlinespace"] * table.starts_group(i)
        lines.append(_row([*(label.latex for label in table.stub(i)), *numbers]))
    lines += [r"\bottomrule", r"\end{tabular}}", _FITTED]
    if notes := join([table.caption, *map(text, table.notes)], " ").latex:
        lines += [
            r"\medskip\footnotesize\raggedright\noindent",
            notes.replace(" = ", "~=~") + r"\par",
        ]
    return "\n".join([*lines, r"\endgroup"]) + "\n"


def _padded(column: list[Entry]) -> list[str]:
    """Each number in one piece, for those who edit the file, with its decimal point aligned."""
    digits = max(len(entry.whole.lstrip("−")) for entry in column)
    is_signed = any(entry.whole.startswith("−") for entry in column)
    numbers = []
    for entry in column:
        number = text(entry.whole).latex + entry.rest.latex
        room = "$-$" * (is_signed and not entry.whole.startswith("−"))
        room += "0" * (digits - len(entry.whole.lstrip("−")))
        padding = rf"\phantom{{{room}}}" if room and entry.whole else ""
        numbers.append(padding + (rf"\textbf{{{number}}}" if entry.wins else number))
    return numbers


def _centred(label: Label, count: int) -> str:
    return rf"\multicolumn{{{count}}}{{c}}{{{label.latex}}}"


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
