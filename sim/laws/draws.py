"""Standardised random variables that several laws are made of."""

import math
from typing import Annotated

from numpy.random import Generator

from sim.declare import Array
from sim.values import Must

Degrees = Annotated[float, Must("above 0", lambda value: value > 0)]


def signs(rng: Generator, size: int | tuple[int, ...]) -> Array:
    return 2.0 * rng.integers(2, size=size, dtype="int8") - 1


def unit_t(rng: Generator, df: float, size: tuple[int, ...]) -> Array:
    """Of variance 1 where it has a variance, and else of scale 1."""
    values = rng.standard_t(df, size)
    values *= math.sqrt(1 - 2 / df) if df > 2 else 1.0
    return values
