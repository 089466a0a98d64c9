"""Names and numbers as readers see them: in plain text, in a plot and in LaTeX."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import Any

from matplotlib.mathtext import MathTextParser

from sim.config.figures import FigureSpec
from sim.info import StudyInfo
from sim.report.cells import Key, is_number

# factor: (what it is, TeX symbol, plain symbol)
_FACTORS = {
    "n": ("Sample size", "n", "n"),
    "p": ("Dimension", "p", "p"),
    "d1": ("Rows", "d_1", "d1"),
    "d2": ("Columns", "d_2", "d2"),
    "epsilon": ("Fraction of outliers", r"\varepsilon", "ε"),
    "rank": ("Rank", "r", "r"),
    "sparsity": ("Sparsity", "s", "s"),
    "sigma": ("Noise level", r"\sigma", "σ"),
    "delta": ("Tail probability", r"\delta", "δ"),
}
_NAMES = {
    "sorted_huber": "sorted Huber",
    "huber": "Huber",
    "huber_classical": "classical Huber",
    "least_squares": "least squares",
    "clean": "clean labels",
}
_METRICS = {
    "mse": "MSE",
    "rmse": "RMSE",
    "mse_low_rank": "MSE of the low-rank part",
    "rmse_low_rank": "RMSE of the low-rank part",
    "mse_sparse": "MSE of the sparse part",
    "rmse_sparse": "RMSE of the sparse part",
    "mse_scaled": "MSE in units of σ²",
    "rmse_scaled": "RMSE in units of σ",
    "prediction_error": "prediction error",
    "relative_error": "relative error",
    "support_precision": "support precision",
    "support_recall": "support recall",
    "outlier_precision": "outlier precision",
    "outlier_recall": "outlier recall",
    "estimated_rank": "estimated rank",
    "seconds": "seconds per fit",
    "n_iter": "iterations",
}
_LATEX = (
    {char: "\\" + char for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # else an argument of the \\ before them
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "−": "$-$", "≤": r"$\le$", "≥": r"$\ge$"}
    | {"√": r"$\surd$", "∞": r"$\infty$", "ℓ": r"$\ell$", "≈": r"$\approx$", "‖": r"$\|$"}
    | {"†": r"$\dagger$", "ε": r"$\varepsilon$", "λ": r"$\lambda$", "Λ": r"$\Lambda$"}
    | {
        char: f"$\\{unicodedata.name(char).split()[-1].lower()}$"
        for char in "αβγδζηθικμνξπρστυφχψω"
    }
    | {char: f"$\\{unicodedata.name(char).split()[-1].title()}$" for char in "ΓΔΘΞΠΣΦΨΩ"}
    | {char: f"$_{digit}$" for digit, char in enumerate("₀₁₂₃₄₅₆₇₈₉")}
)


@dataclass(frozen=True)
class Label:
    plain: str = ""
    plot: str = ""
    latex: str = ""

    def __add__(self, other: "Label | str") -> "Label":
        other = text(other) if isinstance(other, str) else other
        return Label(self.plain + other.plain, self.plot + other.plot, self.latex + other.latex)

    def without_prefix(self, prefix: "Label") -> "Label":
        return Label(*map(str.removeprefix, astuple(self), astuple(prefix)))


def text(words: str) -> Label:
    """Words that stay words, whatever characters they hold."""
    words = re.sub(r"[\s\x00-\x1f\x7f]+", " ", words)
    latex = "".join(_LATEX.get(char, char) for char in words).replace("--", "-{}-")
    latex = latex.replace("–", "--")
    return Label(words, words.replace("$", r"\$"), latex)


def maths(tex: str, plain: str) -> Label:
    return Label(plain, f"${tex}$", f"${tex}$")


def markup(words: str) -> Label:
    r"""A label that the user wrote for a figure: text, with maths between \( and \)."""
    label = Label()
    for i, part in enumerate(re.split(r"\\\((.+?)\\\)", words)):
        label += maths(part, part.replace("\\", "")) if i % 2 else text(part)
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


def rounded(value: float, mcse: float) -> Label:
    """`value (mcse)`, both to the place of the standard error's second digit."""
    if math.isnan(value):
        return text("–")
    if not (math.isfinite(value) and 0 < mcse < math.inf):
        return text(f"{number(value, 6)} (0)" if mcse == 0 else f"{number(value, 3)} (–)")
    size = max(abs(value), mcse)
    magnitude = math.floor(math.log10(size))
    power = 0 if -3 <= magnitude < 5 else magnitude
    # A standard error at rounding level would otherwise ask for sixteen digits.
    place = max(int(f"{mcse:.1e}".split("e")[1]) - 1, magnitude - 5) - power
    first, second = (f"{round(x / 10.0**power, -place):z.{max(-place, 0)}f}" for x in (value, mcse))
    label = text(f"{first} ({second})".replace("-", "−"))
    return label + maths(rf"\times 10^{{{power}}}", f"e{number(power)}") if power else label


def symbol(factor: str) -> str:
    """A factor in TeX maths."""
    escaped = factor.replace("_", r"\_")
    return _FACTORS[factor][1] if factor in _FACTORS else rf"\mathrm{{{escaped}}}"


class Names:
    """What one figure calls its methods, factors, levels and metric."""

    def __init__(self, study: StudyInfo, spec: FigureSpec) -> None:
        self._study, self._spec = study, spec

    def level(self, factor: str, level: Any) -> Label:
        if is_number(level):
            return text(number(level))
        if str(level) in self._spec.labels:
            return markup(self._spec.labels[str(level)])
        if factor == "method":
            own = self._study.methods[level].label if level in self._study.methods else None
            return text(own or _NAMES.get(level, level))
        return text(str(level))

    def factor(self, factor: str) -> Label:
        """The short name, as in a legend or a table's head."""
        if factor in self._spec.labels:
            return markup(self._spec.labels[factor])
        if factor in _FACTORS:
            return maths(*_FACTORS[factor][1:])
        if factor.startswith("methods.") and factor.count(".") > 1:
            _, method, option = factor.split(".", 2)
            return text(f"{option} of ") + self.level("method", method)
        return text(factor)

    def axis(self, factor: str) -> Label:
        if factor in _FACTORS and factor not in self._spec.labels:
            return text(_FACTORS[factor][0] + " ") + self.factor(factor)
        plain = factor.isalpha() and factor not in self._spec.labels
        return text(factor.capitalize()) if plain else self.factor(factor)

    def setting(self, key: Key, factors: Sequence[str]) -> Label:
        """The levels of some factors, such as `Huber, s = 15`."""
        parts = []
        for factor in factors:
            if (level := key.get(factor)) is None:
                continue
            label, name = self.level(factor, level), self.factor(factor)
            owner = f"methods.{key.get('method')}."
            if "method" in factors and factor.startswith(owner) and factor not in self._spec.labels:
                name = text(factor.removeprefix(owner))
            if factor != "method" and str(level) not in self._spec.labels:
                label = name + (" = " if is_number(level) else ": ") + label
            parts.append(label)
        return join(parts)

    def quantity(self) -> Label:
        """What the figure's values are."""
        spec = self._spec
        name = _METRICS.get(spec.metric, spec.metric)
        single = name.replace("RMSE", "error").replace("MSE", "squared error")
        renamed = markup(spec.labels[spec.metric]) if spec.metric in spec.labels else None
        if spec.kind == "quantiles":
            label = maths(r"(1-\delta)", "(1 − δ)") + "-quantile of " + (renamed or single)
        elif spec.below is not None:
            label = text("Share with ") + (renamed or single) + f" < {number(spec.below)}"
        elif spec.statistic != "mean":
            start = (
                "Median " if spec.statistic == "median" else f"{spec.statistic[1:]}% quantile of "
            )
            label = text(start) + (renamed or single)
        else:
            label = renamed or text(name[0].upper() + name[1:] if spec.metric in _METRICS else name)
        if spec.baseline is not None:
            label += text(" minus that of ") + self.level("method", spec.baseline)
        return label
