"""Refuses a setting that would change nothing."""

from collections.abc import Collection, Sequence

from sim.config.binding import Binding
from sim.config.grid import Point
from sim.config.scenarios import Scenario
from sim.config.schema import LAWS, Settings
from sim.errors import ConfigError, NoEffect
from sim.formula import Formula

OF_THE_TARGET = ("target_metric", "target_scale", "min_replicates", "max_replicates")


def check_effect(keys: Sequence[str], used: Collection[str], scenarios: Sequence[Scenario]) -> None:
    """`keys` are factors, laws and options that were set for the whole study."""
    for key in keys:
        is_factor = key in scenarios[0].factors
        if (is_factor or "." in key) and key not in used:
            raise NoEffect(key, "no law, method or solver of this study uses it")
        if all(key in scenario.sets for scenario in scenarios):
            raise NoEffect(key, "every scenario sets it")
        if is_factor:
            _refuse_pinned(key, key, [each for each in scenarios if key not in each.sets])


def check_scenarios(scenarios: Sequence[Scenario], points: Sequence[Point]) -> None:
    for scenario in scenarios:
        own = (point for point in points if point.factors.get("scenario") == scenario.name)
        used = {name for point in own for name in point.factors} if scenario.sets else set()
        for key in scenario.sets:
            where = f"scenarios.{scenario.name}.{key}"
            if key not in used:
                raise NoEffect(where, "no law, method or solver of this scenario uses it")
            if key in scenario.factors:
                _refuse_pinned(where, key, [scenario])


def check_captures(
    own: Collection[str], scenarios: Sequence[Scenario], others: Sequence[Binding]
) -> None:
    """A function that the user did not write may share a factor's name by chance.

    So it takes that factor only if nothing else does.
    """
    laws = [law for each in scenarios for group in each.laws.values() for law in group]
    axes = [*(each.factors for each in scenarios), *(each.axes for each in (*laws, *others))]
    levels = [level for each in axes for listed in each.values() for level in listed]
    computing = {name for level in levels if isinstance(level, Formula) for name in level.variables}
    for name in own:
        takers = [each for each in (*laws, *others) if each.columns.get(name) == name]
        is_shared = name in computing or len({each.target.name for each in takers}) > 1
        for each in takers:
            if is_shared and not each.target.is_users:
                option = f"{each.key.partition('=')[0]}.{name}"
                raise ConfigError(
                    f"factors.{name}: {each.key} has an option of this name too. Rename the "
                    f"factor, or set {option} to a value, or to `{name}` if it should follow it"
                )


def check_target(keys: Collection[str], settings: Settings) -> None:
    if settings.target_mcse is None:
        for key in OF_THE_TARGET:
            if key in keys:
                raise NoEffect(key, "target_mcse is not set")
    elif not 2 <= settings.replicates <= settings.max_replicates:
        raise ConfigError(
            f"replicates: with target_mcse it is the minimum, which must be from 2 to "
            f"max_replicates = {settings.max_replicates}, not {settings.replicates}"
        )


def _refuse_pinned(where: str, key: str, scenarios: Sequence[Scenario]) -> None:
    for group in LAWS:
        laws = [(law, each.factors[key]) for each in scenarios for law in each.laws[group]]
        if all(repr(law.axes.get(key, asked)) != repr(asked) for law, asked in laws):
            law = laws[0][0]
            raise NoEffect(where, f"{law.key} sets it to {', '.join(map(str, law.axes[key]))}")
