"""What a figure or table calls its methods, factors, levels and metrics."""

from collections.abc import Sequence
from typing import Any

from sim.config.displays import DisplaySpec, FigureSpec
from sim.config.figures import is_formula
from sim.formula import Formula
from sim.info import summary_metrics
from sim.report.escapes import GREEK
from sim.report.labels import Label, join, markup, maths, number, text
from sim.stats.cells import Cells, Key, is_number

NEEDS = {
    "sigma": "Given σ",
    "a": "Given the bound a",
    "rank": "Given the true rank",
    "rng": "Draws random numbers",
    "oracle": "Oracle (reads the truth)",
    "intercept": "Fits an intercept",
}
# factor: (what it is, TeX symbol, plain symbol)
_FACTORS = {name: ("", f"\\{name}", char) for char, name in GREEK.items()} | {
    "n": ("Sample size ", "n", "n"),
    "p": ("Dimension ", "p", "p"),
    "d1": ("Rows ", "d_1", "d1"),
    "d2": ("Columns ", "d_2", "d2"),
    "epsilon": ("Fraction of outliers ", r"\varepsilon", "ε"),
    "rank": ("Rank ", "r", "r"),
    "sparsity": ("Sparsity ", "s", "s"),
    "sigma": ("Noise level ", r"\sigma", "σ"),
}
_METHODS = {
    "sorted_huber": "sorted Huber",
    "huber": "Huber",
    "huber_classical": "classical Huber",
    "least_squares": "least squares",
    "lad": "LAD",
    "pcp": "PCP",
    "clean": "clean labels",
}
_METRICS = {
    **{name: name.upper() for name in ("mse", "rmse")},
    **{f"{name}_low_rank": f"{name.upper()} of the low-rank part" for name in ("mse", "rmse")},
    **{f"{name}_sparse": f"{name.upper()} of the sparse part" for name in ("mse", "rmse")},
    "mse_scaled": "MSE in units of σ²",
    "rmse_scaled": "RMSE in units of σ",
    "empirical_se": "empirical SE",
    "model_se": "model SE",
    "n_iter": "iterations",
    "seconds": "seconds per fit",
} | {
    name: name.replace("_", " ")
    for name in (
        *("prediction_error", "relative_error", "test_error", "bias", "coverage"),
        *("support_precision", "support_recall", "outlier_precision", "outlier_recall"),
        *("false_positive_rate", "false_negative_rate", "false_discovery_rate"),
        *("interval_length", "rejection_rate", "estimated_rank", "estimated_sparsity"),
        *("model_error", "root_test_error"),
    )
}


def symbol(factor: str) -> str:
    """A factor in TeX maths."""
    escaped = factor.replace("_", r"\_")
    if factor in _FACTORS:
        return _FACTORS[factor][1]
    return factor if len(factor) == 1 and factor.isalpha() else rf"\mathrm{{{escaped}}}"


def formula(source: str) -> Label:
    parsed = Formula(source, fitted=False)
    tex = parsed.tex(symbol)
    has_words = any("mathrm" in symbol(name) for name in parsed.variables)
    return maths(tex.replace(r"\,", r"\cdot ") if has_words else tex, source)


class Names:
    def __init__(self, cells: Cells, spec: DisplaySpec) -> None:
        self._cells, self._study, self._spec = cells, cells.study, spec

    @staticmethod
    def spellings(factor: str, level: Any) -> list[str]:
        """The keys of `labels` that rename a level, the most specific first."""
        forms = [str(level)]
        if is_number(level):
            forms += [str(float(level)), f"{level:.12g}"]
        elif isinstance(level, bool):
            forms.append(str(level).lower())
        return [*(f"{factor}.{form}" for form in forms), *forms]

    def is_formula(self, factor: str) -> bool:
        """Whether this is a figure's x, and a formula."""
        return factor == getattr(self._spec, "x", None) and is_formula(factor, self._study)

    def renamed(self, factor: str, level: Any) -> Label | None:
        labels = self._spec.labels
        return next((markup(labels[k]) for k in self.spellings(factor, level) if k in labels), None)

    def _words(self, factor: str, level: Any) -> str | None:
        """The study's own words for a level."""
        if factor == "method":
            return self._study.methods[level].label or _METHODS.get(level)
        return self._study.labels.get(factor, {}).get(str(level))

    def level(self, factor: str, level: Any) -> Label:
        if factor == "metric":
            return self.quantity(level)
        plain = text(number(level) if is_number(level) else str(level))
        if is_number(level) and (factor in self._study.formulas or self.is_formula(factor)):
            plain = text(number(level, 10 if abs(level) >= 1000 and level % 1 == 0 else 4))
        words = self._words(factor, level)
        return self.renamed(factor, level) or (markup(words) if words else plain)

    def factor(self, factor: str) -> Label:
        """The short name, as in a legend or a table's head."""
        if factor in self._spec.labels:
            return markup(self._spec.labels[factor])
        if factor in _FACTORS:
            return maths(*_FACTORS[factor][1:])
        if self.is_formula(factor):
            return formula(factor)
        owner, _, option = factor.rpartition(".")
        if (method := owner.removeprefix("methods.")) != owner and method in self._study.methods:
            return text(f"{option} of ") + self.level("method", method)
        return text(f"{owner} {option}" if owner in self._study.laws else factor)

    def axis(self, factor: str) -> Label:
        if factor in self._spec.labels:
            return self.factor(factor)
        if factor in _FACTORS:
            return text(_FACTORS[factor][0]) + self.factor(factor)
        is_word = factor.isascii() and factor.isalpha() and len(factor) > 3
        return text(factor.capitalize()) if is_word else self.factor(factor)

    def definition(self, factor: str) -> Label:
        """A computed factor with its formula, such as `p = 2n`."""
        sources = self._study.formulas[factor].split(" or ")  # scenarios may differ in it
        return self.factor(factor) + " = " + join(map(formula, sources), " or ")

    def setting(self, key: Key, factors: Sequence[str], *, in_full: bool = False) -> Label:
        """The levels of some factors, such as `Huber, s = 15`. `in_full` names every factor."""
        parts = []
        for factor in factors:
            if (level := key.get(factor)) is None:
                continue
            label, name = self.level(factor, level), self.factor(factor)
            owner = f"methods.{key.get('method')}."
            if factor.startswith(owner) and factor not in self._spec.labels:
                name = text(factor.removeprefix(owner))
            words, is_renamed = self._words(factor, level), self.renamed(factor, level)
            # Both may be normal or Student t, so such an adjective needs its noun.
            is_adjective = label.plain[:1].isupper() or label.plain.isalpha()
            if factor in ("noise", "design") and is_adjective and not is_renamed:
                label += "" if factor in label.plain.lower() else f" {factor}"
            elif in_full or not (words or is_renamed or factor in ("method", "metric", "scenario")):
                label = name + (" = " if is_number(level) else ": ") + label
            parts.append(label)
        return join(parts)

    def metric(self, metric: str, *, of_one_fit: bool = False, capital: bool = False) -> Label:
        if metric in self._spec.labels:
            return markup(self._spec.labels[metric])
        column, root = summary_metrics(self._study.metrics)[metric]
        if own := self._study.metrics[column].label:
            return text("root " * root) + markup(own)
        if metric not in _METRICS:
            return text(metric.replace("chosen_", "chosen ", metric.startswith("chosen_")))
        name = _METRICS[metric]
        if of_one_fit:
            name = name.replace("RMSE", "error").replace("MSE", "squared error")
        return text(name[0].upper() + name[1:] if capital else name)

    def quantity(self, metric: str) -> Label:
        """What the values shown of a metric are."""
        spec, single = self._spec, self.metric(metric, of_one_fit=True)
        if isinstance(spec, FigureSpec) and metric == spec.x_metric:
            return self.metric(metric, capital=True)
        if isinstance(spec, FigureSpec) and spec.kind == "quantiles":
            label = maths(r"(1-\delta)", "(1 − δ)") + "-quantile of " + single
        elif spec.below is not None:
            label = text("Share with ") + single + f" < {number(spec.below)}"
        elif spec.statistic != "mean" and self._cells.has_quantiles(metric):
            is_median = spec.statistic == "median"
            label = text("Median " if is_median else f"{spec.statistic[1:]}% quantile of ") + single
        else:
            label = self.metric(metric, capital=True)
        if spec.baseline is not None:
            label += text(" minus that of ") + self.level("method", spec.baseline)
        return label
