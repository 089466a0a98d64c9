"""Names a grid's factors, laws and methods as reports show them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sim.config.binding import Binding
from sim.config.grid import Point
from sim.config.schema import FACTORS, LAWS, TECHNICAL
from sim.info import LawInfo, MethodInfo

NEEDS = {"a": "a", "rng": "rng", "y_clean": "oracle"}


class Columns:
    """The swept and the fixed factors of a grid."""

    def __init__(self, points: Sequence[Point]) -> None:
        seen: dict[str, dict[str, Any]] = {name: {} for name in (*FACTORS, *LAWS)}
        for point in points:
            for name, level in point.factors.items():
                seen.setdefault(name, {})[repr(level)] = level
        self.used = {name for name, levels in seen.items() if levels}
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
    return {key: "none" if level is None else str(level) for key, level in levels.items()}


def _options(binding: Binding) -> dict[str, Any]:
    return {
        factor.rpartition(".")[2]: levels if len(levels) > 1 else levels[0]
        for factor, levels in binding.axes.items()
    }


def describe_law(choices: Sequence[Binding]) -> LawInfo:
    if len(choices) == 1:
        (law,) = choices
        return LawInfo(law.name, law.target.description, _options(law))
    return LawInfo(
        ", ".join(law.name for law in choices),
        " ".join(f"{law.name}: {law.target.description}" for law in choices),
        {f"{law.name}.{key}": value for law in choices for key, value in _options(law).items()},
    )


def describe_method(binding: Binding, points: Iterable[Point]) -> MethodInfo:
    needs = {"oracle"} if binding.oracle else set()
    for point in points:
        if point.binding is binding:
            arguments = binding.target.defaults | point.method.arguments
            needs |= {need for name, need in NEEDS.items() if name in point.method.asks}
            if binding.columns.get("sigma") == "sigma" and arguments["sigma"] is not None:
                needs.add("sigma")
            if arguments.get("fit_intercept") is True:
                needs.add("intercept")
    return MethodInfo(binding.target.description, _options(binding), sorted(needs), binding.label)
