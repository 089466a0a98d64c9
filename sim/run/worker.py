"""A process that runs fits and can be killed, so that a crash or a hang costs one fit.

It reports each fit as it ends. With one future for a whole chunk, a crash would lose the chunk's
finished fits, and a user's method would be called twice for them.
"""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from multiprocessing import Pipe
from multiprocessing.context import SpawnProcess
from types import ModuleType
from typing import Any

import psutil

from sim.errors import RunError
from sim.run.child import serve
from sim.study import Piece, Row

Deliver = Callable[[Piece, list[Row], float], None]

ENVIRONMENT = dict.fromkeys(
    [
        # Threads in BLAS change the last bits of a result.
        *(f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")),
        "VECLIB_MAXIMUM_THREADS",
        "PYTHONUNBUFFERED",
        "PYTHONSAFEPATH",  # or a user's random.py would stand in for the library's
    ],
    "1",
)


_starting = threading.Lock()


@contextlib.contextmanager
def keeping_start_method() -> Iterator[None]:
    """Any use of multiprocessing fixes it, after which the caller could no longer set it."""
    method = multiprocessing.get_start_method(allow_none=True)
    try:
        yield
    finally:
        multiprocessing.set_start_method(method, force=True)


@contextlib.contextmanager
def _fit_to_spawn() -> Iterator[None]:
    """Set what a new process inherits, and hide the script that it would rerun. All is restored."""
    with _starting, keeping_start_method():
        before = {name: os.environ.get(name) for name in ENVIRONMENT}
        os.environ.update(ENVIRONMENT)
        script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        # This may be a worker of joblib's or Dask's: a daemon, with a start method of theirs.
        caller = multiprocessing.current_process()
        was_daemon, caller.daemon = caller.daemon, False
        multiprocessing.set_start_method(None, force=True)
        try:
            yield
        finally:
            sys.modules["__main__"], caller.daemon = script, was_daemon
            for name, value in before.items():
                if value is None:
                    del os.environ[name]
                else:
                    os.environ[name] = value


class Lost(Exception):
    """The process is gone. The arguments are the status and the message for its fit."""


class Worker:
    """For one thread at a time, though any may close it. It restarts its process as needed."""

    def __init__(self) -> None:
        self._process: Any = None
        self._plan: bytes | None = None
        self._lock = threading.Lock()
        self._closed = self._is_preparing = False

    def start(self) -> None:
        """Let the process start up while the caller does something else."""
        if self._process is None:
            self._send("prepare")
            self._is_preparing = True

    def run(
        self, plan: bytes, timeout: float | None, pieces: Sequence[Piece], deliver: Deliver
    ) -> None:
        """Deliver each piece as it finishes, with the seconds that it took."""
        try:
            self._run(plan, timeout, pieces, deliver)
        except BaseException:
            self._kill()  # or its unread answers would reach the next request
            raise

    def _run(
        self, plan: bytes, timeout: float | None, pieces: Sequence[Piece], deliver: Deliver
    ) -> None:
        todo, retried = deque(pieces), None
        if self._process and not self._process.is_alive():  # it died idle, by no fit's fault
            self._kill()
        while True:
            if self._plan != plan:
                self._request("load", plan)
                self._plan = plan
            watched, started = None, time.monotonic()  # the trial whose user's code is running
            fitted: Row | None = None  # the row that is being scored
            try:
                self._send("run", list(todo))
                while (event := self._receive(None if watched is None else timeout))[0] != "return":
                    watched, started = event[1] if event[0] == "watch" else None, time.monotonic()
                    if event[0] == "fitted":
                        fitted = event[1]
                    elif event[0] == "rows":
                        fitted = None
                        deliver(todo.popleft(), [*map(Row._make, event[1])], event[2])
                if not event[1]:
                    self._kill()
                if not todo:
                    return
            except Lost as loss:
                if self._closed:
                    raise RunError("the run was stopped") from None
                if not todo:
                    return
                if watched is None and len(todo[0].trials) > 1 and todo[0] != retried:
                    retried = todo[0]  # not a user's doing, so try the batch once more
                    continue
                piece, seconds = todo.popleft(), time.monotonic() - started
                failed = piece.trials if watched is None else (watched,)
                if rest := tuple(trial for trial in piece.trials if trial not in failed):
                    todo.appendleft(piece._replace(trials=rest))
                status, message = loss.args
                rows = [Row(t, piece.replicate, status, message, seconds=seconds) for t in failed]
                if fitted and failed == (fitted.trial,):
                    rows = [fitted._replace(remark=f"the metrics failed: {message}")]
                deliver(piece, rows, seconds)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._request("call", function, *arguments)

    def close(self) -> None:
        self._closed = True
        self._kill()

    def _request(self, action: str, *arguments: Any) -> Any:
        for attempts_left in (1, 0):
            try:
                if self._is_preparing:
                    self._is_preparing = False
                    self._receive(None)
                self._send(action, *arguments)
                return self._receive(None)[1]
            except Lost as loss:
                if not attempts_left:
                    raise RunError(f"outside any fit, {loss.args[1]}") from None

    def _send(self, action: str, *arguments: Any) -> None:
        with self._lock:
            if self._closed:
                raise RunError("the run was stopped")
            if self._process is None:
                (self._pipe, pipe), (lifeline, self._lifeline) = Pipe(), Pipe(duplex=False)
                with pipe, lifeline, _fit_to_spawn():
                    process = SpawnProcess(target=serve, args=(pipe, lifeline), daemon=True)
                    process.start()
                    self._process = process
        with contextlib.suppress(OSError):  # if it has died, receiving will tell
            self._pipe.send((action, arguments))

    def _receive(self, timeout: float | None) -> Any:
        try:
            if timeout and not self._pipe.poll(timeout):
                self._kill()
                raise Lost("timeout", f"stopped after timeout={timeout:g} s")
            event = self._pipe.recv()
        except (EOFError, OSError):
            code = self._kill(grace=1)
            cause = f"signal {-code}, {signal.strsignal(-code)}" if code < 0 else f"status {code}"
            raise Lost("error", f"the worker crashed ({cause})") from None
        if event[0] == "raise":
            raise RunError(event[1])
        return event

    def _kill(self, grace: float = 0) -> int:
        """End the process and its descendants, and return its exit status."""
        with self._lock:
            process, self._process, self._plan = self._process, None, None
            self._is_preparing = False
            if process is None:
                return 0
            process.join(grace)
            if process.is_alive():
                with contextlib.suppress(psutil.Error):
                    top = psutil.Process(process.pid)
                    for each in (top, *top.children(recursive=True)):
                        each.kill()
            if sys.platform != "win32":  # orphans, which are still in its group
                with contextlib.suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
            self._lifeline.close()
            process.join()
            return int(process.exitcode or 0)
