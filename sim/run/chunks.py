"""Cuts the missing fits into pieces, and the pieces into chunks of about equal time.

Pieces depend only on what is missing, so the numbers do not depend on workers or timing.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.study import Piece, Plan

# A chunk ends where the design changes, so that X is drawn once, unless it grows this much longer.
OVERRUN = 8


class Chunker:
    def __init__(
        self, plan: Plan, complete: Callable[[Piece], Piece] = lambda piece: piece
    ) -> None:
        self._complete = complete
        groups: dict[int, dict[Any, list[int]]] = {}
        for index, trial in enumerate(plan.trials):
            batches = groups.setdefault(trial.cell.design_key, {})
            batches.setdefault(index if trial.alone else trial.solver, []).append(index)
        self._groups = [[tuple(batch) for batch in each.values()] for each in groups.values()]
        self._pace: dict[int, float] = {}  # seconds of the latest piece that began with a trial

    def record(self, piece: Piece, seconds: float) -> None:
        self._pace[piece.trials[0]] = seconds

    def pieces(self, missing: NDArray[np.bool_]) -> Iterator[list[Piece]]:
        """The pieces of each replicate and design."""
        for replicate in np.flatnonzero(missing.any(axis=1)).tolist():
            wanted = missing[replicate].tolist()
            for batches in self._groups:
                left = (tuple(index for index in batch if wanted[index]) for batch in batches)
                if pieces := [Piece(replicate, trials) for trials in left if trials]:
                    yield pieces

    def chunks(self, missing: NDArray[np.bool_], seconds: float) -> Iterator[list[Piece]]:
        chunk: list[Piece] = []
        expected, longest = 0.0, OVERRUN * seconds
        for pieces in self.pieces(missing):
            for piece in pieces:
                chunk.append(self._complete(piece))
                expected += self._pace.get(piece.trials[0], longest)
                if expected >= (seconds if piece is pieces[-1] else longest):
                    yield chunk
                    chunk, expected = [], 0.0
        if chunk:
            yield chunk
