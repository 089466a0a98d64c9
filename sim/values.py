"""Checks of one value against the annotation of the setting or parameter that takes it."""

import contextlib
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from sim.errors import ConfigError
from sim.formula import Formula

MAX_LEVELS = 10_000
LOG = "_log_"
NOUNS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


@dataclass(frozen=True)
class Must:
    """A range, for use in `Annotated`."""

    be: str
    holds: Callable[[Any], bool]


@dataclass(frozen=True)
class Like:
    """For an option without an annotation whose default is a number. It may also take words."""

    default: int | float

    def convert(self, key: str, value: Any) -> Any:
        if isinstance(value, str) and re.fullmatch(r"[-+]?([\d.,_ ]+([eE][-+]?\d+)?|inf)", value):
            value = _number(key, value, float)
        whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
        return int(value) if whole and isinstance(self.default, int) else value


FINITE = Must("finite", lambda value: not isinstance(value, float) or math.isfinite(value))
Finite = Annotated[float, FINITE]
Count = Annotated[int, Must("at least 1", lambda value: value >= 1)]
Natural = Annotated[int, Must("at least 0", lambda value: value >= 0)]
Positive = Annotated[float, Must("above 0", lambda value: value > 0)]
NonNegative = Annotated[float, Must("at least 0", lambda value: value >= 0)]
Fraction = Annotated[float, Must("in [0, 1)", lambda value: 0 <= value < 1)]


def convert(key: str, value: Any, annotation: Any) -> Any:
    """The value as its annotation wants it. Annotations that YAML cannot express pass all."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        value = convert(key, value, parts[0])
        for must in (FINITE, *parts[1:]):
            if isinstance(must, Must) and not must.holds(value):
                raise ConfigError(f"{key}: must be {must.be}, not {value}")
        return value
    if origin in (Union, UnionType):
        if NoneType in parts and value is None:
            return None
        if type(value) in parts and not isinstance(value, float):
            return value
        first, *others = (part for part in parts if part is not NoneType)
        for part in others:
            with contextlib.suppress(ConfigError):
                return convert(key, value, part)
        return convert(key, value, first)
    if origin is Literal:
        if value in parts and not isinstance(value, bool):
            return parts[parts.index(value)]
        raise ConfigError(f"{key}: must be one of {', '.join(map(str, parts))}, not {value!r}")
    if origin is list and parts:
        given = value if isinstance(value, list) else [value]
        return [convert(key, item, parts[0]) for item in given]
    if isinstance(annotation, Like):
        return annotation.convert(key, value)
    if annotation in (int, float):
        return _number(key, value, annotation)
    if annotation is str and isinstance(value, int | float):
        return str(value)
    if annotation in (bool, str) and not isinstance(value, annotation):
        raise ConfigError(f"{key}: must be {NOUNS[annotation]}, not {value!r}")
    return value


def _number(key: str, value: Any, kind: type) -> int | float:
    number = math.nan
    if isinstance(value, int | float | str) and not isinstance(value, bool):
        with contextlib.suppress(ValueError, OverflowError):
            number = float(value)
    if math.isnan(number) or (kind is int and not number.is_integer()):
        hint = "; write 0.1 and 1000 without commas, and a sweep as [1, 2]"
        comma = isinstance(value, str) and "," in value
        raise ConfigError(f"{key}: must be {NOUNS[kind]}, not {value!r}{hint * comma}")
    if kind is int:
        return value if isinstance(value, int) else int(number)
    return number + 0.0  # -0.0 and 0.0 are one level


def levels(key: str, value: Any, annotation: Any) -> list[Any]:
    """The levels of a factor: a scalar fixes it and a list sweeps it."""
    if isinstance(value, dict) and LOG in value:
        return list(dict.fromkeys(rounded(key, x, annotation) for x in _log_spaced(key, value)))
    given = value if isinstance(value, list) else [value]
    if takes(annotation, list) and not any(isinstance(level, list) for level in given):
        given = [value]
    if not given:
        raise ConfigError(f"{key}: an empty list leaves nothing to run")
    converted = [x if isinstance(x, Formula) else convert(key, x, annotation) for x in given]
    seen = set()
    for level in map(repr, converted):
        if level in seen:
            raise ConfigError(f"{key}: {level} is listed twice in {given}")
        seen.add(level)
    return converted


def takes(annotation: Any, kind: type) -> bool:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin in (Annotated, Union, UnionType):
        return any(takes(part, kind) for part in parts)
    return kind in (annotation, origin)


def rounded(key: str, computed: float, annotation: Any) -> Any:
    """A computed level, whole where it must be, and free of the last bits' noise."""
    if not math.isfinite(computed):
        raise ConfigError(f"{key}: must be finite, not {computed}")
    level = float(f"{computed:.12g}")
    if takes(annotation, int) and not takes(annotation, float):
        level = round(level)
    return convert(key, level, annotation)


def _log_spaced(key: str, value: dict[str, Any]) -> list[float]:
    if len(value) > 1 or not isinstance(value[LOG], list) or len(value[LOG]) != 3:
        raise ConfigError(f"{key}: expected {{{LOG}: [FIRST, LAST, COUNT]}}")
    first, last = (convert(key, end, Positive) for end in value[LOG][:2])
    enough = Must(f"a grid of 2 to {MAX_LEVELS:,} levels", lambda count: 2 <= count <= MAX_LEVELS)
    count = convert(key, value[LOG][2], Annotated[int, enough])
    inner = (first * (last / first) ** (step / (count - 1)) for step in range(1, count - 1))
    return [first, *(float(f"{level:.6g}") for level in inner), last]
