"""joblib hands chunks of work to this machine's workers."""

import pickle
import queue
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from joblib import Parallel, delayed

from sim.run.worker import Deliver, Worker
from sim.study import Piece, Plan


class Pool:
    """Workers start when asked or at their first use, and serve one study after another."""

    chunk_seconds = 0.2

    def __init__(self, size: int) -> None:
        self.size = size
        self.closed = False
        self._workers: list[Worker] = []
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()

    def start(self, count: int) -> None:
        """Start the workers that are next in line, without waiting for them."""
        self._add_workers()
        for worker in self._idle.queue[::-1][: min(count, self.size)]:
            worker.start()

    def run(self, plan: Plan, chunks: Iterable[Sequence[Piece]], deliver: Deliver) -> None:
        pickled = pickle.dumps(plan)
        self._spread(Worker.run, ((pickled, plan.timeout, chunk, deliver) for chunk in chunks))

    def map(self, function: Callable[..., Any], arguments: Iterable[Sequence[Any]]) -> list[Any]:
        return self._spread(Worker.call, ((function, *each) for each in arguments))

    def compile_kernels(self) -> None:
        """Divide among the workers what each would else compile for itself. They share a cache."""
        shares = min(self.size, 3)
        self.map(_compile_kernels, [(share, shares) for share in range(shares)])

    def close(self) -> None:
        self.closed = True
        for worker in self._workers:
            worker.close()

    def _add_workers(self) -> None:
        while len(self._workers) < self.size:
            self._workers.append(Worker())
            self._idle.put(self._workers[-1])

    def _spread(self, action: Callable[..., Any], tasks: Iterable[Sequence[Any]]) -> list[Any]:
        self._add_workers()

        def on_a_worker(*arguments: Any) -> Any:
            worker = self._idle.get()
            try:
                return action(worker, *arguments)
            finally:
                self._idle.put(worker)

        # Each thread only waits for its process. joblib's process pool cannot kill just one task.
        parallel = Parallel(self.size, backend="threading", batch_size=1)
        return list(parallel(delayed(on_a_worker)(*task) for task in tasks))


def _compile_kernels(share: int, shares: int) -> None:
    from solvers import compile_kernels

    compile_kernels(share, shares)
