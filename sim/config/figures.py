"""A study's figures: their settings, read and checked before any work."""

import difflib
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sim.errors import ConfigError
from sim.formula import Formula
from sim.info import StudyInfo, summary_metrics

QUANTILES = {"median": 0.5, "q90": 0.9, "q95": 0.95, "q99": 0.99}
CHOICES = {
    "kind": ("lines", "difference", "quantiles", "heatmap"),
    "statistic": ("mean", *QUANTILES),
    "trend": ("none", "linear", "power"),
    "errors": ("bars", "band", "none"),
    "x_scale": ("auto", "linear", "log"),
    "y_scale": ("auto", "linear", "log"),
}
NEEDS = {
    "sigma": "Given σ",
    "a": "Given the bound a",
    "rng": "Draws random numbers",
    "oracle": "Oracle (reads the truth)",
    "intercept": "Fits an intercept",
}
ROLES = ("series", "columns", "rows")
# Settings that were written for one x factor, and mean nothing for another.
TIED_TO_X = ("x_min", "x_max", "x_label", "x_scale", "trend", "rates", "caption")
# An override may take one of these out of a study whose figure names it.
_STANDARD_FACTORS = (
    *("n", "p", "d1", "d2", "epsilon", "rank", "sparsity", "sigma"),
    *("signal", "magnitude", "spikiness", "solver", "method"),
)


class ReportError(ConfigError):
    """A mistake in a figure's settings or in the choice of a folder. The message names it."""


@dataclass
class RateSpec:
    """A predicted curve, whose constants c, c0, c1 ... are fitted to the plotted points."""

    formula: str = ""
    where: dict[str, Any] = field(default_factory=dict)
    per: Any = None  # factors whose levels get constants of their own, as each method does
    x_min: float | None = None
    x_max: float | None = None


@dataclass
class FigureSpec:
    """One figure and its table. Whatever is left unset is chosen from the sweep."""

    kind: str = "lines"
    metric: str = "rmse"
    statistic: str = "mean"
    below: float | None = None  # show the proportion of replicates with the metric below this
    baseline: str | None = None  # the method that a difference subtracts
    deltas: list[float] = field(default_factory=list)

    x: str | None = None
    y: str | None = None  # of a heat map
    series: Any = None  # these three take a factor, `method`, or a list of them
    columns: Any = None
    rows: Any = None
    where: dict[str, Any] = field(default_factory=dict)  # factor or `method`: the levels to keep
    x_min: float | None = None
    x_max: float | None = None

    trend: str = "none"
    rates: list[RateSpec] = field(default_factory=list)

    errors: str = "bars"
    x_scale: str = "auto"
    y_scale: str = "auto"
    y_min: float | None = None
    y_max: float | None = None
    share_y: bool | None = None
    width: float | None = None  # inches
    height: float | None = None
    font_size: float = 8.0
    title: str | None = None
    x_label: str | None = None
    y_label: str | None = None
    labels: dict[str, str] = field(default_factory=dict)  # new names for methods, factors, levels
    caption: str | None = None
    notes: bool = True


def listed(value: Any) -> list[Any]:
    """A setting that takes one value or several, as a list."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def parse_figures(section: Mapping[str, Any] | None) -> dict[str, FigureSpec]:
    """Read a study's `figures` section, given as plain containers. A null figure is dropped."""
    if not isinstance(section, Mapping | None):
        raise ReportError("figures: expected a name for each figure, with its settings below it")
    return {
        str(name): _parse_figure(f"figures.{name}", settings)
        for name, settings in (section or {}).items()
        if settings is not None
    }


def _parse_figure(key: str, settings: Any) -> FigureSpec:
    if not isinstance(settings, Mapping):
        raise ReportError(f"{key}: expected a figure's settings, such as {key}.x=epsilon")
    for name in settings:
        require(f"{key}.{name}", name, [f.name for f in fields(FigureSpec)], "setting")
    if not isinstance(settings.get("where", {}), Mapping):
        raise ReportError(f"{key}.where: expected factors with their levels, such as {{rank: 1}}")
    try:
        figure = OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(FigureSpec), settings))
    except (OmegaConfBaseException, TypeError) as error:
        place = ".".join(filter(None, [key, getattr(error, "full_key", None)]))
        raise ReportError(f"{place}: {str(error).splitlines()[0]}") from None
    assert isinstance(figure, FigureSpec)
    return figure


def require(key: str, value: Any, known: Collection[str], noun: str) -> None:
    """Refuse a value that is not among the known ones, and suggest the nearest."""
    if not isinstance(value, str) or value not in known:
        close = difflib.get_close_matches(str(value), list(known), n=1)
        hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"
        raise ReportError(f"{key}: unknown {noun} {value!r}; {hint}")


def check_figures(study: StudyInfo) -> None:
    """Refuse a figure that is wrong in itself or names something that the study lacks."""
    factors = [*study.swept, *study.fixed, *_STANDARD_FACTORS, *study.laws]
    factors += [f"{role}.{option}" for role, law in study.laws.items() for option in law.options]
    for name, method in study.methods.items():
        factors += [f"methods.{name}.{option}" for option in method.options]
    factors = list(dict.fromkeys(factors))
    for name, figure in study.figures.items():
        key = f"figures.{name}"
        _check_values(key, figure)
        require(f"{key}.metric", figure.metric, summary_metrics(study.metrics), "metric")
        for setting in ("x", "y", *ROLES):
            for factor in listed(getattr(figure, setting)):
                require(f"{key}.{setting}", factor, factors, "factor")
        for factor in figure.where:
            require(f"{key}.where", factor, factors, "factor")
        for rate in figure.rates:
            try:
                variables = Formula(rate.formula).variables
            except ValueError as error:
                raise ReportError(f"{key}.rates: {error}") from None
            known = [*factors, "delta"] if figure.kind == "quantiles" else factors
            for factor in [*variables, *rate.where, *listed(rate.per)]:
                require(f"{key}.rates", factor, known, "factor")


def _check_values(key: str, figure: FigureSpec) -> None:
    for setting, choices in CHOICES.items():
        require(f"{key}.{setting}", getattr(figure, setting), choices, "value")
    kind = figure.kind
    rules = [
        (
            "deltas",
            all(isinstance(x, float) and 0 < x < 1 for x in figure.deltas),
            "each must be in (0, 1)",
        ),
        ("deltas", len(set(map(str, figure.deltas))) == len(figure.deltas), "one is listed twice"),
        ("deltas", kind == "quantiles" or not figure.deltas, "needs kind=quantiles"),
        ("y", kind == "heatmap" or figure.y is None, "needs kind=heatmap; or set `metric`"),
        ("below", figure.below is None or figure.statistic == "mean", "needs statistic=mean"),
        ("below", figure.below is None or kind != "quantiles", "is not for kind=quantiles"),
        ("trend", figure.trend == "none" or kind != "heatmap", "is not for kind=heatmap"),
        ("font_size", 4 <= figure.font_size <= 30, "must be from 4 to 30 (points)"),
    ]
    for setting in ("width", "height"):
        size = getattr(figure, setting)
        rules.append(
            (setting, size is None or 1.5 <= size <= 20, "must be from 1.5 to 20 (inches)")
        )
    for axis in "xy":
        ends = [getattr(figure, f"{axis}_{end}") for end in ("min", "max")]
        for end, value in zip(("min", "max"), ends, strict=True):
            rules.append((f"{axis}_{end}", math.isfinite(value or 0), "must be finite"))
        rules.append(
            (f"{axis}_min", None in ends or ends[0] < ends[1], f"must be below {axis}_max")
        )
    for setting, holds, demand in rules:
        if not holds:
            raise ReportError(f"{key}.{setting}: {demand}")


def shown_metrics(config: Mapping[str, Any]) -> set[str]:
    """The summary metrics that a config's figures and tables name."""
    return {figure.metric for figure in parse_figures(config.get("figures")).values()}


def with_displays(study: StudyInfo, dispensable: bool) -> tuple[StudyInfo, list[str]]:
    """The study with its config's figures and tables, checked, and notices about them.

    `dispensable` says that overrides may have taken their factors, so one is only left out.
    """
    figures, notices = parse_figures(study.config.get("figures")), []
    for name, figure in list(figures.items()):
        try:
            check_figures(replace(study, figures={name: figure}))
        except ReportError as error:
            if not dispensable:
                raise
            notices.append(f"{study.name}: a figure is left out. {error}")
            del figures[name]
    return replace(study, figures=figures), notices
