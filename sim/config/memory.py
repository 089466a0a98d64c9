"""The memory that a worker needs for a study's data and fits."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sim.config.grid import Point
from sim.config.targets import evaluate
from sim.declare import declared
from sim.estimate import is_large

# Bytes for each number of one fit, from the peaks of resident memory.
HELD = 32  # a label or an entry, while other fits are solved
LABEL = 96
ENTRY = {"vector": 96, "nuclear": 240, "several terms": 720}  # the splitting keeps a history
FACTOR_ROW = 4000  # for ranks up to about 20
BATCH = 64  # large fits that the solver advances together
LARGEST_DENSE = 10**7  # entries; below it, a fit in factors may still fall back on its matrix


@dataclass
class _Group:
    """The fits that share a design."""

    design: int = 0
    changed: dict[int, int] = field(default_factory=dict)  # designs that a contamination makes
    held: int = 0
    alone: int = 0
    batch: list[int] = field(default_factory=list)

    @property
    def total(self) -> int:
        solving = max(self.alone, sum(sorted(self.batch)[-BATCH:]))
        return self.design + sum(self.changed.values()) + self.held + solving


def worker_bytes(points: Sequence[Point]) -> int:
    groups: dict[int, _Group] = defaultdict(_Group)
    for point in points:
        cell, group = point.cell, groups[point.cell.design_key]
        stored, labels = _footprint(point, None)
        held_out = {score.n_test for score in point.scores if score.n_test}
        if point.tuning and point.tuning.way != "oracle":
            held_out.add(point.tuning.n_validation or point.factors.get("n", 1))
        # The solvers, like a user's method, hold a second copy of the design.
        numbers = stored + sum(_footprint(point, rows)[0] for rows in held_out)
        group.design = max(group.design, 16 * numbers)
        if "X" in cell.contamination.asks:
            group.changed[cell.key] = 8 * stored
        size, kind = math.prod(cell.shape), _kind(point)
        if kind == "factors":
            fallback = ENTRY["nuclear"] * size * (size < LARGEST_DENSE)
            group.alone = max(group.alone, LABEL * labels + FACTOR_ROW * sum(cell.shape) + fallback)
        elif point.solver:
            count = len(point.tuning.candidates) if point.tuning else 1
            group.batch += [LABEL * labels + ENTRY[kind] * size] * min(count, BATCH)
        else:
            group.alone = max(group.alone, LABEL * (labels + size))
        group.held += HELD * (labels + size * (kind != "factors" or _forms_matrix(point)))
    return max(group.total for group in groups.values())


def _kind(point: Point) -> str:
    if len(point.cell.shape) != 2:
        return "vector"
    options = point.binding.target.defaults | point.method.arguments
    if options.get("bound") not in (None, "none") or "sparsity" in point.cell.truth.arguments:
        return "several terms"
    is_sampled = point.cell.design.target.startswith("sim.laws.design.entries")
    return "factors" if is_sampled and is_large(point.cell.shape) else "nuclear"


def _forms_matrix(point: Point) -> bool:
    """Whether something in a study of a large completion needs its matrix all the same."""
    cell = point.cell
    calls = [cell.noise, cell.contamination, *(score.call for score in point.scores)]
    is_asked = any({"truth", "coef"} & {*call.asks} for call in calls) or "X" in cell.noise.asks
    return is_asked or cell.truth.target != "sim.laws.truth.low_rank"


def _footprint(point: Point, rows: int | None) -> tuple[int, int]:
    values: dict[str, Any] = {**point.factors, **point.laws[1].facts, **point.cell.design.arguments}
    values |= {"shape": point.cell.shape or (1,)} | ({"n": rows} if rows else {})
    counts = declared(point.laws[1].target.function, "footprint")
    return evaluate(counts[0], values) if counts else (0, values.get("n", 0))
