"""Monte-Carlo studies of outlier-robust regression."""

from sim.api import run_study
from sim.declare import (
    Data,
    Objective,
    Parameter,
    Sizes,
    footprint,
    measure,
    objective,
    only_if,
    requires,
)
from sim.errors import ConfigError, RunError

__all__ = [
    "ConfigError",
    "Data",
    "Objective",
    "Parameter",
    "RunError",
    "Sizes",
    "footprint",
    "measure",
    "objective",
    "only_if",
    "requires",
    "run_study",
]
