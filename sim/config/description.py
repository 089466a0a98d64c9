"""Names a grid's factors, laws and methods as reports show them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sim.config.binding import Binding
from sim.config.factors import as_written
from sim.config.grid import Point
from sim.config.scenarios import Scenario
from sim.config.schema import FACTORS, LAWS, TECHNICAL, Settings
from sim.config.targets import evaluate
from sim.declare import declared
from sim.formula import Formula
from sim.info import LawInfo, MethodInfo, MetricInfo, StudyInfo

NEEDS = {"a": "a", "rng": "rng", "y_clean": "oracle", "X_clean": "oracle"}
TOLD = {"sigma": "sigma", "rank": "rank", "sparsity": "oracle", "epsilon": "oracle"}
WAYS = {
    "cv": "by {}-fold cross-validation",
    "validation": "on a validation sample",
    "oracle": "by the least true error",
}
CRITERIA: dict[str | None, str] = {
    "robust": " with truncated squared residuals",
    "squared": " with squared residuals",
    "absolute": " with absolute residuals",
}


class Columns:
    """The swept and the fixed factors of a grid."""

    def __init__(self, points: Sequence[Point], own: Iterable[str]) -> None:
        seen: dict[str, dict[str, Any]] = {name: {} for name in ("scenario", *own, *FACTORS, *LAWS)}
        for point in points:
            for name, level in point.factors.items():
                seen.setdefault(name, {})[repr(level)] = level
        self.used = {name for name, levels in seen.items() if levels}
        self.used |= {name for point in points for name in point.chosen}
        self._shown = {name: _shown(levels) for name, levels in seen.items() if levels}
        shown = {name: list(levels.values()) for name, levels in self._shown.items()}
        self.swept = {name: levels for name, levels in shown.items() if len(levels) > 1}
        self.fixed = {
            name: levels[0]
            for name, levels in shown.items()
            if len(levels) == 1
            and name not in TECHNICAL
            and not name.startswith("methods.")
            and ("." not in name or all(name in point.factors for point in points))
        }

    def of(self, point: Point) -> dict[str, Any]:
        return {
            name: self._shown[name][repr(point.factors[name])] if name in point.factors else None
            for name in self.swept
        }


def _shown(levels: Mapping[str, Any]) -> dict[str, Any]:
    """Levels that fit one column: all numbers, all booleans, or else text."""
    kinds = {type(level) for level in levels.values()}
    if kinds <= {int, float} or kinds == {bool}:
        return dict(levels)
    texts = {key: "none" if level is None else str(level) for key, level in levels.items()}
    is_clear = len(set(texts.values())) == len(texts)  # not so for null beside the word none
    return texts if is_clear else {key: json.dumps(level) for key, level in levels.items()}


def _options(binding: Binding) -> dict[str, Any]:
    prefix = f"{binding.key.partition('=')[0]}."
    return {
        factor.removeprefix(prefix): shown if len(shown) > 1 else shown[0]
        for factor, levels in (binding.axes | binding.grid).items()
        for shown in [[as_written(level) for level in levels]]
    }


def describe_study(
    name: str,
    settings: Settings,
    points: Sequence[Point],
    columns: Columns,
    scenarios: Sequence[Scenario],
    methods: Sequence[Binding],
    metrics: Sequence[Binding],
) -> StudyInfo:
    laws = {group: [law for each in scenarios for law in each.laws[group]] for group in LAWS}
    labels = {
        factor: {str(each.name): each.label for each in named if each.label}
        for factor, named in ({"scenario": scenarios} | laws).items()
    }
    formulas = {
        factor: texts
        for factor in sorted(columns.used & scenarios[0].factors.keys())
        for levels in [[level for each in scenarios for level in each.factors[factor]]]
        if all(isinstance(level, Formula) for level in levels)
        for texts in [" or ".join(dict.fromkeys(map(repr, levels)))]
    }
    seeds = {point.cell.seed for point in points}
    return StudyInfo(
        name=name,
        swept=columns.swept,
        fixed=columns.fixed,
        methods={each.name: describe_method(each, points) for each in methods},
        metrics={each.name: describe_metric(each) for each in metrics} | describe_choices(methods),
        title=settings.title,
        aim=settings.aim,
        laws={group: describe_law(choices) for group, choices in laws.items()},
        seed=seeds.pop() if len(seeds) == 1 else None,
        formulas=formulas,
        labels={factor: words for factor, words in labels.items() if words},
    )


def describe_law(choices: Sequence[Binding]) -> LawInfo:
    options: dict[str, dict[str, Any]] = {}
    for law in choices:  # scenarios may give one law different options
        known, own = options.setdefault(law.name, _options(law)), _options(law)
        options[law.name] = {key: value for key, value in known.items() if own.get(key) == value}
    choices = list({law.name: law for law in choices}.values())
    if len(choices) == 1:
        (law,) = choices
        return LawInfo(law.name, law.target.description, options[law.name])
    return LawInfo(
        ", ".join(law.name for law in choices),
        " ".join(f"{law.name}: {law.target.description}" for law in choices),
        {f"{law.name}.{key}": value for law in choices for key, value in options[law.name].items()},
    )


def describe_method(binding: Binding, points: Iterable[Point]) -> MethodInfo:
    choice = binding.choice
    needs = {"oracle"} if binding.oracle or (choice and choice.way == "oracle") else set()
    for point in points:
        if point.binding is binding:
            tried = point.tuning.candidates if point.tuning else [({}, point.method)]
            for _, call in tried:
                arguments = binding.target.defaults | call.arguments
                needs |= {need for name, need in NEEDS.items() if name in call.asks}
                for name, value in arguments.items():
                    if name in TOLD and binding.columns.get(name) == name and value is not None:
                        needs.add(TOLD[name])
                    if name.endswith("fit_intercept") and value is True:
                        needs.add("intercept")
    description = binding.target.description
    if choice:
        names = ", ".join(factor.removeprefix(f"{binding.key}.") for factor in binding.grid)
        how = WAYS[choice.way].format(choice.folds) + CRITERIA.get(choice.criterion, "")
        description = f"{description} Chosen {how}: {names}.".lstrip()
    return MethodInfo(description, _options(binding), sorted(needs), binding.label)


def describe_metric(binding: Binding) -> MetricInfo:
    better, statistic = (declared(binding.target.function, "measure") or [(None, "mean")])[0]
    options = _options(binding)
    if callable(better):
        better = evaluate(better, binding.target.defaults | options)
    better = binding.better if binding.better is not None else better
    among = binding.target.defaults.get("among") and binding.target.name.startswith("sim.")
    options = {k: "null" if among and v is None else v for k, v in options.items()}
    settings = ", ".join(f"{name} = {value}" for name, value in options.items())
    description = binding.target.description + f" Here {settings}." * bool(settings)
    return MetricInfo(description.lstrip(), better, statistic, binding.label)


def describe_choices(methods: Iterable[Binding]) -> dict[str, MetricInfo]:
    """The numbers that `_choose_` picks."""
    return {
        f"chosen_{option}": MetricInfo(f"The value of {option} that the tuning chose.")
        for method in methods
        for factor, levels in method.grid.items()
        if all(isinstance(level, int | float) for level in levels)
        for option in [factor.removeprefix(f"{method.key}.")]
    }
