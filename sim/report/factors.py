"""Gives every factor that varies a place, so that nothing is averaged over and nothing hidden."""

import copy
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from sim.config.displays import DisplaySpec, FigureSpec, listed
from sim.config.figures import is_formula
from sim.formula import Formula
from sim.info import RULE, StudyInfo
from sim.stats.cells import Cells, Key, is_number, levels_of

Levels = tuple[Any, ...]
# A level of these is a name for levels of other factors.
NAMING = ("scenario", "study")


def as_seen_by(spec: DisplaySpec, cells: Cells) -> Cells:
    """The cells with the factors that a display adds: shared options, and a formula as x."""
    study, seen = cells.study, copy.copy(cells)
    seen.keys, seen.levels = [dict(key) for key in cells.keys], dict(cells.levels)
    named = [name for names in spec.named_factors().values() for name in names]
    x = spec.x if isinstance(spec, FigureSpec) else None
    rescaling = Formula(x, fitted=False) if x and is_formula(x, study) else None
    named += rescaling.variables if rescaling else []
    for rate in spec.rates if isinstance(spec, FigureSpec) else []:
        named += [*Formula(rate.formula).variables, *rate.where, *listed(rate.per)]
    given = [name for name in study.swept if name not in study.formulas]
    swept = Counter(name.rpartition(".")[2] for name in given if name.startswith("methods."))
    # A difference pairs all levels with all, unless it is asked to match them.
    shared = [option for option, count in swept.items() if count > 1 and spec.baseline is None]
    shared = [o for o in shared if not any(name.endswith(f".{o}") for name in named)]
    for option in dict.fromkeys([*shared, *named]):
        if is_option(option, study):
            _share(seen, option)
    if x and rescaling:
        for key in seen.keys:
            key[x] = _evaluate(rescaling, key)
        seen.levels[x] = []
    return seen


def is_option(name: str, study: StudyInfo) -> bool:
    """Whether this names an option of one method, or of all the methods that have it."""
    is_shared = any(name in method.options for method in study.methods.values())
    return name.startswith("methods.") or (is_shared and name not in study.swept | study.fixed)


def _share(cells: Cells, option: str) -> None:
    """Make one factor of an option, in place of one for each method that sweeps it."""
    if option.startswith("methods."):
        return
    for key in cells.keys:
        method = key["method"]
        fixed = cells.study.methods[method].options.get(option)
        own = key.get(f"methods.{method}.{option}")
        key[option] = fixed if own is None and not isinstance(fixed, list | dict) else own
    columns = [f"methods.{method}.{option}" for method in cells.study.methods]
    cells.levels[option] = [level for name in columns for level in cells.levels.pop(name, [])]


def _evaluate(formula: Formula, key: Key) -> float | None:
    if not all(is_number(key.get(name)) for name in formula.variables):
        return None
    # Rounded, so that settings with the same value in exact arithmetic share a level.
    value = float(f"{formula({name: np.float64(key[name]) for name in formula.variables}):.12g}")
    return value if math.isfinite(value) else math.inf


def levels_in(keys: Sequence[Key], factor: str) -> set[Any]:
    return {key.get(factor) for key in keys} - {None}


def owners(keys: Sequence[Key], factor: str) -> set[str]:
    """The methods that have a level of this factor in some setting."""
    return {key["method"] for key in keys if key.get(factor) is not None}


def is_lacking(keys: Sequence[Key], factor: str) -> bool:
    """Whether some settings lack the factor, as normal noise lacks degrees of freedom."""
    methods = owners(keys, factor)
    return any(key.get(factor) is None and key["method"] in methods for key in keys)


def determines(keys: Sequence[Key], factors: Sequence[str], other: str) -> bool:
    count = len({levels_of(key, factors) for key in keys})
    return len({levels_of(key, [*factors, other]) for key in keys}) == count


def set_by(keys: Sequence[Key], naming: str, factors: Collection[str]) -> list[str]:
    """The factors whose levels follow from the scenario, if that is what `naming` is."""
    if naming not in NAMING:
        return []
    return [
        name
        for name in factors
        if name not in (naming, "method")
        and len(levels_in(keys, name)) > 1
        and determines([key for key in keys if key[name] is not None], [naming], name)
    ]


def computed(study: StudyInfo, keys: Sequence[Key]) -> list[str]:
    """The factors that formulas compute.

    If each of a factor's formulas gives one value, the values are what is swept, and it is the
    formula that follows from them.
    """
    return [
        rule if rule in study.swept and determines(keys, [rule], name) else name
        for name in study.formulas
        for rule in [name + RULE]
    ]


def dependent(cells: Cells, keys: Sequence[Key]) -> list[str]:
    """The factors that a formula computes or a scenario sets."""
    followers = [name for naming in NAMING for name in set_by(keys, naming, cells.levels)]
    return [*computed(cells.study, keys), *followers]


def inputs(factor: str, study: StudyInfo) -> list[str]:
    """The factors from which a formula, or a factor that has one, is computed in the end."""
    source = factor if is_formula(factor, study) else study.formulas.get(factor)
    if source is None:
        return [factor]
    variables = [n for each in source.split(" or ") for n in Formula(each, fitted=False).variables]
    return [root for name in variables for root in inputs(name, study)]


def place_factors(
    cells: Cells,
    keys: Sequence[Key],
    roles: dict[str, list[str]],
    choose: Callable[[str, bool], str],
    runner: str | None = None,
) -> None:
    """Add to `roles` the factors that vary and have none.

    One that moves with the factors of a role joins them. Any other goes where `choose` says, given
    its name and whether the placed factors determine it. Only three kinds may stay without a role,
    since notes explain them: what a scenario sets, what a formula computes, and the `runner`,
    which a formula on the x axis stands for. A numeric x axis is the role `along`.
    """
    varying = [name for name in cells.levels if len({key[name] for key in keys}) > 1]
    partial = {name for name in varying if any(key[name] is None for key in keys)}
    later, explained = dependent(cells, keys), (*computed(cells.study, keys), *NAMING, runner)

    def turn(name: str) -> tuple[bool, ...]:
        """Methods have the first claim to a role, and solvers a late one."""
        return name in later, name == runner, name != "method", name == "solver"

    for name in sorted(varying, key=turn):
        placed = [other for role in roles.values() for other in role]
        if name in placed or any(set_by(keys, other, [name]) for other in placed):
            continue
        is_tied = determines(keys, placed, name)
        if is_tied and len(levels_in(keys, name)) < 2:
            continue
        hosts = [
            role
            for role, own in roles.items()
            if role != "along" and determines(keys, [n for n in own if n not in partial], name)
        ]
        if hosts:
            _insert(keys, roles[hosts[0]], name)
        elif not (is_tied and name in explained):
            roles[choose(name, is_tied)].append(name)


def _insert(keys: Sequence[Key], role: list[str], name: str) -> None:
    """Put a factor after those that it moves with, and before any that divide them further."""
    outer = next(role[:i] for i in range(1, len(role) + 1) if determines(keys, role[:i], name))
    alike = takewhile(lambda other: determines(keys, outer, other), role)
    role.insert(len(list(alike)), name)


def homes(cells: Cells, keys: Sequence[Key], factors: Sequence[str]) -> dict[Levels, list[int]]:
    """The combinations of the factors' levels, in order, each with the keys that belong there.

    A method that a factor does not apply to belongs at each of that factor's levels. A setting that
    lacks the factor has a level of its own, None.
    """
    methods, own = {name: owners(keys, name) for name in factors}, defaultdict(list)
    for i, key in enumerate(keys):
        own[tuple(key[n] if key["method"] in methods[n] else ... for n in factors)].append(i)

    def covered(general: Levels) -> list[Levels]:
        if ... not in general:
            return [general]
        given = [i for i, level in enumerate(general) if level is not ...]
        return [special for special in own if all(special[i] == general[i] for i in given)]

    places = {levels: covered(levels) for levels in own}
    first = {levels: keys[own[levels][0]] for levels in own if len(places[levels]) == 1}
    ordered = sorted(first.values(), key=lambda key: cells.rank(key, factors))
    found: dict[Levels, list[int]] = {levels_of(key, factors): [] for key in ordered}
    for levels, members in own.items():
        for home in {levels_of(first[home], factors) for home in places[levels] if home in first}:
            found[home] += members
    return found
