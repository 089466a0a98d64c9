"""The memory that a worker needs for a study's data and fits."""

import math
from collections.abc import Sequence
from typing import Any

from sim.config.grid import Point
from sim.config.targets import evaluate
from sim.declare import declared

# Bytes for each label and each entry of the parameter, in one fit that is being solved.
OF_A_VECTOR, OF_A_MATRIX = 96, 240


def worker_bytes(points: Sequence[Point]) -> int:
    """That of the largest design, with the labels and iterates of the fits that share it."""
    designs: dict[int, int] = {}
    fits: dict[int, int] = {}
    changed: dict[int, set[int]] = {}
    for point in points:
        cell, key = point.cell, point.cell.design_key
        stored, labels = _footprint(point, None)
        held_out = {score.n_test for score in point.scores if score.n_test}
        if point.tuning and point.tuning.way != "oracle":
            held_out.add(point.tuning.n_validation or point.factors.get("n", 1))
        # The solvers, like a user's method, hold a second copy of the design.
        numbers = 2 * stored + sum(2 * _footprint(point, rows)[0] for rows in held_out)
        if "X" in cell.contamination.asks:
            changed.setdefault(key, set()).add(cell.key)
        designs[key] = max(designs.get(key, 0), 8 * (numbers + stored * len(changed.get(key, ()))))
        each = OF_A_MATRIX if len(cell.shape) == 2 else OF_A_VECTOR
        together = len(point.tuning.candidates) if point.tuning and point.solver else 1
        fits[key] = fits.get(key, 0) + each * (labels + math.prod(cell.shape)) * together
    return max(designs[key] + fits[key] for key in designs)


def _footprint(point: Point, rows: int | None) -> tuple[int, int]:
    values: dict[str, Any] = {**point.factors, **point.laws[1].facts, **point.cell.design.arguments}
    values |= {"shape": point.cell.shape or (1,)} | ({"n": rows} if rows else {})
    counts = declared(point.laws[1].target.function, "footprint")
    return evaluate(counts[0], values) if counts else (0, values.get("n", 0))
