"""The worker process. It answers its parent's requests, and ends when the parent does."""

import gc
import importlib
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any

from sim.config import fingerprint
from sim.errors import RunError, explain
from sim.study import Piece

if TYPE_CHECKING:
    from sim.replicate.pieces import Bench


class Child:
    def __init__(self, parent: Connection) -> None:
        self._parent = parent
        self._product = fingerprint.product()
        self._bench: Bench | None = None
        self._watched: int | None = None
        self._timed = self._telling = False

    def prepare(self) -> None:
        """Import what fits need, which makes many objects and no garbage."""
        gc.disable()
        try:
            importlib.import_module("sim.replicate.pieces")
        finally:
            gc.freeze()
            gc.enable()

    def load(self, pickled: bytes) -> None:
        from sim.replicate.pieces import Bench

        plan = pickle.loads(pickled)
        if plan.product != self._product:
            raise RunError("its huberlab, NumPy, SciPy or numba is not the one that began the run")
        if self._bench is None:
            self._excuse_compilation()
        self._bench, self._timed = Bench(plan, self._watch), plan.timeout is not None

    def run(self, pieces: Sequence[Piece]) -> None:
        assert self._bench
        for piece in pieces:
            start = time.perf_counter()
            self._telling = self._timed or len(piece.trials) > 1  # else a crash has one suspect
            rows = [*map(tuple, self._bench.run(piece))]  # plain tuples pickle several times faster
            self._watched = None
            self._parent.send_bytes(pickle.dumps(("rows", rows, time.perf_counter() - start)))

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)

    def _excuse_compilation(self) -> None:
        """Stop a fit's clock while numba compiles or loads, and restart it afterwards."""
        from numba.core import event

        paused: list[int | None] = []

        def pause(*_: Any) -> None:
            paused.append(self._watched)
            self._watch(None)

        hooks = {"on_start": pause, "on_end": lambda *_: self._watch(paused.pop())}
        event.register("numba:compiler_lock", type("Pause", (event.Listener,), hooks)())

    def _watch(self, trial: int | None) -> None:
        if self._telling and (trial is not None or self._watched is not None):
            self._watched = trial
            self._parent.send(("watch", trial))


def serve(parent: Connection, lifeline: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    multiprocessing.current_process().daemon = False  # so that a method may start processes
    os.environ.pop("PYTHONSAFEPATH", None)  # nor should those inherit this
    _end_with_parent(lifeline)
    child = Child(parent)
    try:
        while True:
            action, arguments = parent.recv()
            try:
                reply = "return", getattr(child, action)(*arguments)
            except (Exception, SystemExit) as error:
                reply = "raise", explain(error)
            parent.send(reply)
    except (EOFError, ConnectionError):
        _end()


def _end_with_parent(lifeline: Connection) -> None:
    """Nothing is ever sent on the lifeline. It closes when the parent ends, however that is."""
    if sys.platform != "win32":
        os.setsid()  # a group, which also holds the processes that a method starts
    if sys.platform == "linux":
        import fcntl

        # The kernel then ends the group, even while C code holds the GIL.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def wait() -> None:
        try:
            lifeline.poll(None)
        finally:
            _end()

    threading.Thread(target=wait, daemon=True).start()


def _end() -> None:
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(1)
