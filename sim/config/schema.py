"""Every key of a config, with its type, its range and its default."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from sim.errors import unknown
from sim.values import (
    Count,
    Finite,
    Fraction,
    Must,
    Natural,
    NonNegative,
    Positive,
    convert,
)


@dataclass(frozen=True)
class Factors:
    """A list sweeps any of these. A law gets those that its parameters name."""

    n: Count = 1000
    p: Count = 100
    d1: Count = 10
    d2: Count = 10
    epsilon: Fraction = 0.0
    rank: Natural = 2
    sparsity: Natural = 5
    sigma: NonNegative = 1.0
    signal: Finite = 10.0
    magnitude: Finite = 10.0
    spikiness: Positive = 1.0
    solver: Literal["published", "converged"] = "converged"
    tol: Annotated[float, Must("in (0, 1)", lambda value: 0 < value < 1)] = 1e-6
    max_iter: Count | None = None
    seed: Natural = 0
    redraw_truth: bool = True
    n_test: Count = 1000
    n_validation: Count | None = None


@dataclass(frozen=True)
class Steps:
    """Options of every objective method, for `solver=published`."""

    steps: Count = 50
    step_size: Positive = 0.2  # in θ; the step in Θ is this over κ²


@dataclass(frozen=True)
class Settings:
    title: str = ""
    aim: str = ""
    replicates: Count = 100
    target_mcse: Positive | None = None
    target_metric: str = "mse"
    target_scale: Literal["auto", "relative", "absolute"] = "auto"
    min_replicates: Count = 500
    max_replicates: Count = 10_000
    timeout: Positive | None = None
    n_jobs: Annotated[int, Must("at least 1, or -1", lambda n: n >= 1 or n == -1)] | None = None
    scheduler: str | None = None
    out: str | None = None
    dry_run: bool = False


LAWS = ("truth", "design", "noise", "contamination")
GROUPS = (*LAWS, "methods", "metrics")
FACTORS = {field.name: field for field in fields(Factors)}
STEPS = {field.name: field for field in fields(Steps)}
SETTINGS = {field.name: field for field in fields(Settings)}
DISPLAYS = ("figures", "tables")
KEYS = (*FACTORS, *SETTINGS, *GROUPS, *DISPLAYS, "factors", "scenarios", "scenario")
# Factors of how a study is run. They get a column only when they are swept.
TECHNICAL = ("tol", "max_iter", "seed", "redraw_truth", "n_test", "n_validation")
DATA_FACTORS = tuple(name for name in FACTORS if name not in (*TECHNICAL, "solver"))
# Changing these leaves the experiment as it is.
INCIDENTAL = ("title", "aim", "n_jobs", "scheduler", "out", "dry_run", *DISPLAYS)
# The columns of a report's own, which no factor or metric may be named after.
COLUMNS = (
    *("method", "replicate", "status", "message", "gap", "n_iter", "seconds", "failed_metrics"),
    *("metric", "value", "mse", "rmse"),
)
SUMMARY_COLUMNS = (
    *("mcse", "sd", "failed", "baseline", "low", "high", "dominated"),
    *(f"{name}{end}" for name in ("median", "q90", "q95", "q99") for end in ("", "_mcse")),
)


def check_key(key: str, where: str, own: Collection[str] = ()) -> None:
    if key not in KEYS and key not in own:
        raise unknown(where, "key", key, [*KEYS, *own])


def read_settings(config: dict[str, Any]) -> Settings:
    given = (field for name, field in SETTINGS.items() if name in config)
    return Settings(**{f.name: convert(f.name, config[f.name], f.type) for f in given})
