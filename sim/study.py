"""A study, ready to run: plain frozen data that workers can receive."""

import hashlib
import json
import uuid
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from sim.config.schema import Settings
    from sim.info import StudyInfo
    from sim.inputs.sources import Sources


def digest(*parts: Any) -> int:
    """63 bits that name these values, the same in every process."""
    text = json.dumps(parts, sort_keys=True)
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1


@dataclass(frozen=True)
class Call:
    """A function, the arguments that the config fixes, and those that it gets from the data."""

    target: str  # objects without a file that share a name are told apart by a suffix, as in f#2
    arguments: dict[str, Any]
    asks: tuple[str, ...]
    code: int = 0  # the fingerprint of the user's code behind it

    @cached_property
    def key(self) -> int:
        return digest(self.target.partition("#")[0], self.arguments, self.asks)

    @cached_property
    def identity(self) -> int:
        return digest(self.key, self.code)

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
    def identity(self) -> int:
        return digest(self.key, [law.code for law in self.laws])

    @cached_property
    def design_key(self) -> int:
        """Equal for the cells that share the clean X."""
        return digest(self.design.identity, self.shape, self.seed)


@dataclass(frozen=True)
class Solver:
    """How an objective is minimised. Settings of the other kind of solver are None."""

    name: str
    tol: float | None = None
    max_iter: int | None = None
    steps: int | None = None
    step_size: float | None = None


@dataclass(frozen=True)
class Tuning:
    """How a method's options are chosen among its candidates."""

    way: Literal["cv", "validation", "oracle"]
    criterion: str | None
    folds: int | None
    n_validation: int | None
    candidates: tuple[tuple[dict[str, Any], Call], ...]  # the chosen options, and the whole call

    @cached_property
    def key(self) -> int:
        candidates = [(options, call.key) for options, call in self.candidates]
        return digest(self.way, self.criterion, self.folds, self.n_validation, candidates)


@dataclass(frozen=True)
class Score:
    """A metric, with all of its arguments."""

    name: str
    call: Call
    needs: tuple[str, ...]  # results of the method without which it does not apply
    n_test: int | None

    @cached_property
    def identity(self) -> int:
        return digest(self.call.identity, self.n_test)


@dataclass(frozen=True)
class Trial:
    """One method in one cell. With a replicate's number, it is one fit."""

    cell: Cell
    method: Call
    kind: Literal["objective", "function", "estimator"]
    solver: Solver | None
    tuning: Tuning | None
    alone: bool  # whether it is kept out of batches
    key: int  # of every setting that can change the estimate
    code: int  # of those settings and the code that makes it
    scores: tuple[Score, ...]

    @property
    def calls(self) -> tuple[Call, ...]:
        """What makes the estimate."""
        return (*self.cell.laws, self.method)


@dataclass(frozen=True)
class Plan:
    """All that a worker needs."""

    trials: tuple[Trial, ...]
    sources: "Sources"
    timeout: float | None
    run: str = field(default_factory=lambda: uuid.uuid4().hex)  # workers import anew for each


class Row(NamedTuple):
    """The outcome of one fit. docs/architecture.md describes the fields, as the store has them."""

    trial: int
    replicate: int
    status: str
    message: str = ""
    gap: float | None = None
    n_iter: int | None = None
    seconds: float | None = None
    own: str | None = None
    inputs: str = "{}"
    scoring: str | None = None
    values: list[float | None] | None = None
    remark: str = ""
    estimate: bytes | None = None


class Piece(NamedTuple):
    """Fits that are made and stored as one: a batch of objectives, or one call of a function."""

    replicate: int
    trials: tuple[int, ...]
    stored: tuple[Row, ...] = ()  # those of them that only need scoring


@dataclass(frozen=True)
class Label:
    """What reports call a trial. Two labels share a trial if their settings are equal."""

    trial: int
    method: str
    factors: dict[str, Any]  # the swept ones; None where one does not apply
    places: tuple[int, ...]  # of the study's metrics among the trial's scores

    def __str__(self) -> str:
        levels = (f"{name}={level}" for name, level in self.factors.items() if level is not None)
        return " ".join([f"method={self.method}", *levels])


@dataclass(frozen=True)
class Study:
    plan: Plan
    labels: tuple[Label, ...]
    metrics: tuple[str, ...]  # the columns that scores fill
    settings: "Settings"
    info: "StudyInfo"
    folder: str  # of the report, below outputs/
    worker_bytes: int
    awaited: tuple[str, ...] = ()  # metrics that are shown, and that only a method can return
    notices: list[str] = field(default_factory=list)
