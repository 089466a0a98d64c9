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

from sim.errors import RunError, explain
from sim.inputs.versions import product, version
from sim.study import Piece

if TYPE_CHECKING:
    from sim.run.replicate.pieces import PieceRunner


class Child:
    def __init__(self, parent: Connection) -> None:
        self._parent = parent
        self._product = product()
        self._runner: PieceRunner | None = None
        self._watched: int | None = None
        self._timed = self._telling = False

    def prepare(self) -> None:
        """Import what fits need, which makes many objects and no garbage."""
        gc.disable()
        try:
            importlib.import_module("sim.run.replicate.pieces")
        finally:
            gc.freeze()
            gc.enable()

    def load(self, pickled: bytes) -> None:
        from sim.run.replicate.pieces import PieceRunner

        plan = pickle.loads(pickled)
        sources = plan.sources
        if sources.product != self._product:
            raise RunError(
                "a worker's huberlab, Python, NumPy, SciPy or numba is not that of the run"
            )
        for name, wanted in sources.versions.items():
            if (found := version(name)) != wanted:
                raise RunError(f"a worker has {name} {found}, but the run began with {wanted}")
        if sources.path is not None:
            os.chdir(sources.root)
            sys.path[:] = sources.path
            importlib.invalidate_caches()
        if self._runner is None:
            self._excuse_compilation()
        self._runner = PieceRunner(
            plan, self._watch, lambda row: self._parent.send(("fitted", row))
        )
        self._timed = plan.timeout is not None

    def run(self, pieces: Sequence[Piece]) -> bool:
        """Stops early, and returns False, if this process should be replaced."""
        assert self._runner
        for piece in pieces:
            start = time.perf_counter()
            self._telling = self._timed or len(piece.trials) > 1  # else a crash has one suspect
            rows = self._runner.run(piece)
            self._watched = None
            # Plain tuples pickle several times faster.
            self._parent.send(("rows", [*map(tuple, rows)], time.perf_counter() - start))
            if self._runner.lacks_memory:
                return False
        return True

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
    if sys.platform != "win32":  # a child that held the pipe would hide this process's death
        os.set_inheritable(parent.fileno(), False)
        os.register_at_fork(after_in_child=parent.close)
    child = Child(parent)
    try:
        while True:
            action, arguments = parent.recv()
            try:
                reply = "return", getattr(child, action)(*arguments)
            except RunError as error:
                reply = "raise", str(error)
            except (Exception, SystemExit) as error:
                reply = "raise", f"a worker failed outside any fit: {explain(error)}"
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
