"""A study, ready to run: plain frozen data that workers can receive."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from sim.sources import Sources

if TYPE_CHECKING:
    from sim.config.schema import Settings
    from sim.info import StudyInfo


def digest(*parts: Any) -> int:
    """63 bits that name these values, the same in every process."""
    text = json.dumps(parts, sort_keys=True)
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1


@dataclass(frozen=True)
class Call:
    """A function, the arguments that the config fixes, and those that it gets from the data."""

    target: str
    arguments: dict[str, Any]
    asks: tuple[str, ...]

    @cached_property
    def key(self) -> int:
        return digest(self.target, self.arguments, self.asks)

    @cached_property
    def ours(self) -> bool:
        """Our own functions leave their input and the global seed alone, and do not hang."""
        return self.target.startswith("sim.")


@dataclass(frozen=True)
class Cell:
    """How one point of the grid draws its data."""

    truth: Call
    design: Call
    noise: Call
    contamination: Call
    shape: tuple[int, ...]  # as far as the factors tell it
    epsilon: float
    seed: int
    redraw_truth: bool

    @property
    def laws(self) -> tuple[Call, ...]:
        return self.truth, self.design, self.noise, self.contamination

    @cached_property
    def key(self) -> int:
        return digest([law.key for law in self.laws], self.epsilon, self.seed, self.redraw_truth)

    @cached_property
    def clean_key(self) -> int:
        """Equal for the cells that differ only in their contamination."""
        return digest(self.truth.key, self.design.key, self.noise.key, self.seed, self.redraw_truth)

    @cached_property
    def design_key(self) -> int:
        """Equal for the cells that share X."""
        return digest(self.design.key, self.shape, self.seed)


@dataclass(frozen=True)
class Solver:
    """How an objective is minimised. Settings of the other kind of solver are None."""

    name: str
    tol: float | None = None
    max_iter: int | None = None
    steps: int | None = None
    step_size: float | None = None


@dataclass(frozen=True)
class Trial:
    """One method in one cell. With a replicate's number, it is one fit."""

    cell: Cell
    method: Call
    kind: Literal["objective", "function", "estimator"]
    solver: Solver | None
    key: int  # of every setting that can change the fit's numbers
    code: int  # of the code that makes them


@dataclass(frozen=True)
class Plan:
    """All that a worker needs."""

    trials: tuple[Trial, ...]
    metrics: tuple[Call, ...]
    sources: Sources
    timeout: float | None
    product: int  # the fingerprint of huberlab and its libraries, which workers must share


class Piece(NamedTuple):
    """Fits that are made and stored as one: a batch of objectives, or one call of a function."""

    replicate: int
    trials: tuple[int, ...]


class Row(NamedTuple):
    """The outcome of one fit."""

    trial: int
    replicate: int
    status: str
    message: str = ""
    gap: float | None = None
    n_iter: int | None = None
    seconds: float | None = None
    values: list[float] | None = None  # in the order of `Plan.metrics`


@dataclass(frozen=True)
class Label:
    """What reports call a trial. Two labels share a trial if their settings are equal."""

    trial: int
    method: str
    factors: dict[str, Any]  # the swept ones; None where one does not apply

    def __str__(self) -> str:
        levels = (f"{name}={level}" for name, level in self.factors.items() if level is not None)
        return " ".join([f"method={self.method}", *levels])


@dataclass(frozen=True)
class Study:
    plan: Plan
    labels: tuple[Label, ...]
    metrics: dict[str, int]  # column of the fits: place in `plan.metrics`
    settings: "Settings"
    info: "StudyInfo"
    folder: str  # of the report, below outputs/
    worker_bytes: int
    notices: list[str] = field(default_factory=list)
