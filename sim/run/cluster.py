"""Runs chunks of work on a Dask cluster. Code and results travel through Dask, not through files.

Dask's own futures are used, since joblib's backend hangs on a task that kills its worker.
"""

import functools
import itertools
import pickle
import threading
import time
from collections.abc import Iterable, Sequence
from typing import Any

from sim.errors import ConfigError, RunError, explain
from sim.run.worker import Deliver, Worker
from sim.study import Piece, Plan, Row

CONNECT_SECONDS = 10
_thread = threading.local()


class Cluster:
    chunk_seconds = 0.5

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise ConfigError("scheduler: needs Dask; install huberlab's extra [dask]") from None
        try:
            self._client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ConfigError(f"scheduler: cannot connect to {address}: {error}") from None

    @property
    def size(self) -> int:
        return sum(self._client.nthreads().values())

    def run(self, plan: Plan, chunks: Iterable[Sequence[Piece]], deliver: Deliver) -> None:
        from distributed import KilledWorker, as_completed

        # `partial` hides the arguments from Dask, which would walk through every tuple.
        task = functools.partial(_run_chunk, pickle.dumps(plan), plan.timeout)
        waiting = iter(chunks)
        running: dict[Any, Sequence[Piece]] = {}
        finished: Any = as_completed(loop=self._client.loop)
        window, measured = 0, -float("inf")
        try:
            while True:
                if time.monotonic() > measured + 2:  # the cluster may grow
                    window, measured = 2 * self.size + 1, time.monotonic()
                for chunk in itertools.islice(waiting, max(window - len(running), 0)):
                    future = self._client.submit(functools.partial(task, chunk), pure=False)
                    running[future] = chunk
                    finished.add(future)
                if not running:
                    return
                future = next(finished)
                chunk = running.pop(future)
                try:
                    results = future.result()
                except KilledWorker:
                    results = [(piece, _lost(piece), 0.0) for piece in chunk]
                for result in results:
                    deliver(*result)
        except RunError:
            raise
        except Exception as error:
            raise RunError(f"the cluster failed: {explain(error)}") from None

    def close(self) -> None:
        self._client.close()


def _lost(piece: Piece) -> list[Row]:
    message = "several of the cluster's workers died while they held this fit"
    return [Row(trial, piece.replicate, "error", message) for trial in piece.trials]


def _run_chunk(
    plan: bytes, timeout: float | None, chunk: Sequence[Piece]
) -> list[tuple[Piece, list[Row], float]]:
    if not hasattr(_thread, "worker"):
        _thread.worker = Worker()
    results: list[tuple[Piece, list[Row], float]] = []
    _thread.worker.run(plan, timeout, chunk, lambda *result: results.append(result))
    return results
