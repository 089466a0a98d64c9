"""Checks a study's figures and tables before any work."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from sim.config.displays import (
    DisplaySpec,
    FigureSpec,
    TableSpec,
    listed,
    parse_figures,
    parse_tables,
    require,
)
from sim.errors import ConfigError
from sim.formula import Formula
from sim.info import QUANTILES, StudyInfo, summary_metrics

_CHOICES = {
    "kind": ("lines", "difference", "quantiles", "heatmap", "box", "tradeoff"),
    "statistic": ("mean", *QUANTILES),
    "spread": ("se", "sd", "none"),
    "trend": ("none", "linear", "power"),
    "errors": ("bars", "band", "none"),
    "x_scale": ("auto", "linear", "log"),
    "y_scale": ("auto", "linear", "log"),
}
# An override may take one of these out of a study whose figure names it.
_STANDARD_FACTORS = (
    *("n", "p", "d1", "d2", "epsilon", "rank", "sparsity", "sigma"),
    *("signal", "magnitude", "spikiness", "solver", "method"),
)
Rule = tuple[str, bool, str]  # a setting, whether it is in order, and what is asked of it


def shown_metrics(config: Mapping[str, Any]) -> set[str]:
    """The summary metrics that a config's figures and tables name."""
    specs: list[DisplaySpec] = [*parse_figures(config.get("figures")).values()]
    specs += parse_tables(config.get("tables")).values()
    return {str(metric) for spec in specs for metric in spec.shown_metrics()}


def with_displays(study: StudyInfo, dispensable: bool) -> tuple[StudyInfo, list[str]]:
    """The study with its config's figures and tables, checked, and notices about them.

    `dispensable` says that overrides may have taken their factors, so one is only left out.
    """
    config, notices = study.config, []
    study = replace(
        study,
        figures=parse_figures(config.get("figures")),
        tables=parse_tables(config.get("tables")),
    )
    for section, specs in ("figures", study.figures), ("tables", study.tables):
        for name in list(specs):
            try:
                _check(f"{section}.{name}", specs[name], study)
            except ConfigError as error:
                if not dispensable:
                    raise
                notices.append(f"{study.name}: a {section[:-1]} is left out. {error}")
                del specs[name]
    return study, notices


def check_displays(study: StudyInfo) -> None:
    """Refuse a figure or table that is wrong in itself or names something that the study lacks."""
    for section, specs in ("figures", study.figures), ("tables", study.tables):
        for name in specs:
            _check(f"{section}.{name}", specs[name], study)


def is_formula(x: str, study: StudyInfo) -> bool:
    return x not in study.swept | study.fixed and not re.fullmatch(r"[\w.]+", x)


def _factors(study: StudyInfo) -> list[str]:
    factors = [*study.swept, *study.fixed, *_STANDARD_FACTORS, *study.laws]
    factors += [f"{role}.{option}" for role, law in study.laws.items() for option in law.options]
    for name, method in study.methods.items():
        factors += [*method.options, *(f"methods.{name}.{option}" for option in method.options)]
    return list(dict.fromkeys(factors))


def _check(key: str, spec: DisplaySpec, study: StudyInfo) -> None:
    for setting, choices in _CHOICES.items():
        require(f"{key}.{setting}", getattr(spec, setting, choices[0]), choices, "value")
    for setting in ("metric", "x_metric", "metrics"):
        for metric in listed(getattr(spec, setting, None)):
            if metric == "seconds" and metric not in study.metrics:
                raise ConfigError(
                    f"{key}.{setting}: these fits were not timed one by one. Name seconds in a "
                    "figure or table of the study, or add '+metrics=[seconds]', and run it again"
                )
            require(f"{key}.{setting}", metric, summary_metrics(study.metrics), "metric")
    factors, named = _factors(study), spec.named_factors()
    if isinstance(spec, FigureSpec) and spec.x is not None and is_formula(spec.x, study):
        named["x"] = _variables(f"{key}.x", spec.x, fitted=False)
        for name in named["x"]:
            levels = study.swept.get(name, [study.fixed.get(name)])
            if name == "method" or any(isinstance(level, str) for level in levels):
                raise ConfigError(f"{key}.x: {name} is not a number")
    for setting, names in named.items():
        extra = ["metric"] * (isinstance(spec, TableSpec) and setting != "where")
        for name in names:
            require(f"{key}.{setting}", name, factors + extra, "factor")
    rules = [*_common_rules(spec)]
    if isinstance(spec, FigureSpec):
        rules += _figure_rules(spec, study)
        for rate in spec.rates:
            variables = _variables(f"{key}.rates", rate.formula, fitted=True)
            known = [*factors, "delta"] if spec.kind == "quantiles" else factors
            for name in [*variables, *rate.where, *listed(rate.per)]:
                require(f"{key}.rates", name, known, "factor")
    else:
        metrics, placed = spec.shown_metrics(), [*named["rows"], *named["columns"]]
        rules.append(("metrics", 0 < len(metrics) == len(set(metrics)), "list each one once"))
        rules.append(("columns", len(placed) == len(set(placed)), "a factor has two places"))
    for setting, holds, demand in rules:
        if not holds:
            raise ConfigError(f"{key}.{setting}: {demand}")


def _variables(key: str, formula: str, fitted: bool) -> list[str]:
    try:
        return Formula(formula, fitted).variables
    except ValueError as error:
        raise ConfigError(f"{key}: {error}") from None


def _common_rules(spec: DisplaySpec) -> Iterator[Rule]:
    yield "below", spec.below is None or spec.statistic == "mean", "needs statistic=mean"
    each = spec.digits if isinstance(spec.digits, dict) else {}
    for metric in each:
        yield "digits", metric in spec.shown_metrics(), f"{metric} is not shown here"
    for digits in each.values() if each else [spec.digits]:
        fits = digits is None or (type(digits) is int and 0 <= digits <= 12)
        yield "digits", fits, "must be a whole number from 0 to 12, or one for each metric"


def _figure_rules(figure: FigureSpec, study: StudyInfo) -> Iterator[Rule]:
    kind, deltas = figure.kind, figure.deltas
    yield "deltas", all(isinstance(x, float) and 0 < x < 1 for x in deltas), "must be in (0, 1)"
    yield "deltas", len(set(map(str, deltas))) == len(deltas), "one is listed twice"
    yield "deltas", kind == "quantiles" or not deltas, "needs kind=quantiles"
    yield "y", kind == "heatmap" or figure.y is None, "needs kind=heatmap; or set `metric`"
    yield "x_metric", kind == "tradeoff" or figure.x_metric is None, "needs kind=tradeoff"
    if kind == "tradeoff":
        yield "x_metric", figure.x_metric not in (None, figure.metric), "name a second metric"
    if kind == "quantiles":
        yield "kind", "delta" not in study.swept | study.fixed, "quantiles need the name delta"
    if kind in ("box", "quantiles"):
        column, _ = summary_metrics(study.metrics)[figure.metric]
        yield "metric", study.metrics[column].statistic != "sd", "has no value for a single fit"
    unfit = {
        "quantiles": ["below"],
        "heatmap": ["trend", "nominal"],
        "box": ["below", "baseline", "trend", "rates"],
        "tradeoff": ["baseline", "trend", "rates"],
    }
    for setting in unfit.get(kind, []):
        is_unset = getattr(figure, setting) == getattr(FigureSpec(), setting)
        yield setting, is_unset, f"is not for kind={kind}"
    yield "font_size", 4 <= figure.font_size <= 30, "must be from 4 to 30 (points)"
    for setting in ("width", "height"):
        size = getattr(figure, setting)
        yield setting, size is None or 1.5 <= size <= 20, "must be from 1.5 to 20 (inches)"
    for setting in ("x_min", "x_max", "y_min", "y_max", "nominal"):
        yield setting, math.isfinite(getattr(figure, setting) or 0), "must be finite"
    for axis in "xy":
        low, high = (getattr(figure, f"{axis}_{end}") for end in ("min", "max"))
        yield f"{axis}_min", None in (low, high) or low < high, f"must be below {axis}_max"
