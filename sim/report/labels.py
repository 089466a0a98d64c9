"""Words and numbers in three forms at once: plain text, a plot's text and LaTeX."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from matplotlib.mathtext import MathTextParser

from sim.report import escapes


@dataclass(frozen=True)
class Label:
    plain: str = ""
    plot: str = ""
    latex: str = ""

    def __add__(self, other: "Label | str") -> "Label":
        other = text(other) if isinstance(other, str) else other
        return Label(self.plain + other.plain, self.plot + other.plot, self.latex + other.latex)


def text(words: str) -> Label:
    """Words that stay words, whatever characters they hold."""
    words = re.sub(r"[\s\x00-\x1f\x7f]+", " ", words)
    return Label(words, escapes.plot(words), escapes.latex(words))


def maths(tex: str, plain: str) -> Label:
    latex = re.sub(r"[^ -~]+", lambda found: rf"\mbox{{{escapes.latex(found[0])}}}", tex)
    return Label(plain, f"${tex}$", f"${latex}$")


def markup(words: str) -> Label:
    r"""A label that the user wrote: text, with maths between \( and \)."""
    label = Label()
    for i, part in enumerate(re.split(r"\\\((.+?)\\\)", words)):
        label += maths(part, escapes.plain(part)) if i % 2 else text(part)
    try:
        if label.plot != text(words).plot:
            MathTextParser("path").parse(label.plot)
    except ValueError:
        return text(words)
    return label


def join(labels: Iterable[Label], separator: str = ", ") -> Label:
    parts = [label for label in labels if label.plain]
    return sum((text(separator) + part for part in parts[1:]), parts[0]) if parts else Label()


def number(value: float, digits: int = 10) -> str:
    return re.sub(r"e\+?(-?)0?", r"e\1", f"{value:.{digits}g}").replace("-", "−")
