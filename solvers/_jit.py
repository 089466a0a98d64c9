"""Cached compilation with numba."""

import contextlib
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding as llvm
import numba
from numba.core import event
from numba.core.codegen import get_host_cpu_features

Function = TypeVar("Function", bound=Callable[..., Any])

# numba's cache misses a change in a callee from another file. So the checksum of the files whose
# kernels others call goes into the name under which each is cached.
_CALLED = ["barzilai_borwein", "float32", "quadratic_model"]
_FILES = ["terms/kernels.py", *(f"algorithms/{name}.py" for name in _CALLED)]
_CALLEES = zlib.crc32(b"".join((Path(__file__).parent / name).read_bytes() for name in _FILES))
# Machines that share a home folder would else number their cache files alike, and two that compile
# at once could leave one processor's code under the other's entry.
_PROCESSOR = zlib.crc32(f"{llvm.get_host_cpu_name()} {get_host_cpu_features()}".encode())
_COMPILING = event.TimingListener()
event.register("numba:compiler_lock", _COMPILING)


def compiled(function: Function) -> Function:
    return _compile(function, fastmath=False)


def vectorised(function: Function) -> Function:
    """Compile with sums reordered, which only loops free of delicate differences can bear."""
    return _compile(function, fastmath={"reassoc", "contract"})


def _compile(function: Function, fastmath: bool | set[str]) -> Function:
    function.__qualname__ += f"_{_CALLEES:x}_{_PROCESSOR:x}"
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
    }
    kernel: Any = numba.njit(fastmath=fastmath, **options)(function)
    with contextlib.suppress(RuntimeError, AttributeError):  # no folder to write to, or no JIT
        kernel.enable_caching()
        kernel._cache.save_overload = _unless_refused(kernel._cache.save_overload)
    return cast(Function, kernel)


def _unless_refused(save: Callable[..., None]) -> Callable[..., None]:
    def attempt(*arguments: Any) -> None:
        with contextlib.suppress(OSError):  # such as a full quota
            save(*arguments)

    return attempt


def clock() -> float:
    """Seconds on a clock that stands still while numba compiles or loads from its cache."""
    return time.perf_counter() - (_COMPILING.duration if _COMPILING.done else 0.0)
