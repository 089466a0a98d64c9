"""An R function as a method. R starts once in a worker, and each file has its own environment."""

import functools
import os
import random
import warnings
from importlib import import_module
from typing import Any

import numpy as np

from sim.inputs.record import Record
from solvers import Design, Entries, MultiTask

HELPERS = r"""
local({
# All of R's own readers open their files through these two.
opened <- character()
note_file <- function(name) if (is.character(name)) opened <<- c(opened, path.expand(name))
for (connection in c("file", "gzfile")) suppressMessages(
  trace(connection, bquote(.(note_file)(description)), print = FALSE, where = baseenv())
)
list(
  used = function() {
    own <- Filter(function(name) !any(startsWith(name, c(R.home(), .libPaths()))), unique(opened))
    packages <- path.expand(find.package(loadedNamespaces()))
    opened <<- character()
    list(own, file.path(packages, "DESCRIPTION"))
  },
  load = function(text, name) {
    home <- new.env()
    for (statement in parse(text = text, encoding = "UTF-8")) eval(statement, home)
    home[[name]]
  },
  call = function(method, seed, arguments) {
    warned <- character()
    note <- function(w) {
      warned <<- c(warned, conditionMessage(w))
      invokeRestart("muffleWarning")
    }
    plain <- function(x) if (isS4(x) || is.data.frame(x)) as.matrix(x) else x
    set.seed(seed, "default", "default", "default")
    # By name, so that an error's call, and match.call(), do not spell out the data.
    given <- list2env(list(X = arguments[[1]], y = arguments[[2]], method = method))
    options <- c(alist(X, y), arguments[-(1:2)])
    outcome <- tryCatch(
      withCallingHandlers({
        value <- do.call("method", options, envir = given)
        list(if (is.list(value)) lapply(value, plain) else plain(value), character())
      }, warning = note),
      error = function(e) list(NULL, conditionMessage(e))
    )
    c(outcome, list(warned))
  }
)
})
"""


class RError(Exception):
    pass


@functools.cache
def _r() -> Any:
    os.environ.setdefault("RPY2_CFFI_MODE", "ABI")  # the R on the PATH, whichever built rpy2
    rinterface = import_module("rpy2.rinterface")
    rinterface.initr()
    return rinterface


@functools.cache
def start() -> Any:
    return _r().evalr(HELPERS)


class RMethod:
    """Is made, and called, while the record is watching."""

    def __init__(self, source: bytes, target: str, record: Record) -> None:
        (self._used, load, self._call), self._record = start(), record
        text = source.decode("utf-8-sig", "replace").replace("\r\n", "\n")
        self._function = load(text, target.rpartition(":")[2])
        self._note_inputs()

    def _note_inputs(self) -> None:
        files, packages = self._used()
        for file in files:
            self._record.opened(file)
        for description in packages:
            self._record.add(description)

    def __call__(self, X: Any, y: Any, /, **options: Any) -> Any:
        arguments = _list({" X": X, " y": y, **options})
        seed = random.getrandbits(31)  # Python's generator has just been seeded for this fit
        value, error, warned = self._call(self._function, seed, arguments)
        self._note_inputs()
        for message in warned:
            warnings.warn(message, RuntimeWarning, stacklevel=1)
        if len(error):
            raise RError(error[0])
        return _from_r(value)


def _list(items: dict[str, Any]) -> Any:
    vector = _r().ListSexpVector([_to_r(item) for item in items.values()])
    vector.names = _r().StrSexpVector(list(items))
    return vector


def _to_r(value: Any) -> Any:
    r = _r()
    if isinstance(value, Entries):
        return _list({"rows": value.rows + 1, "cols": value.cols + 1, "shape": list(value.shape)})
    if isinstance(value, MultiTask):
        return _to_r(value.X)
    if value is None or isinstance(value, Design):
        return r.NULL
    if isinstance(value, dict) or hasattr(value, "__dataclass_fields__"):
        return _list(value if isinstance(value, dict) else vars(value))
    array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
    flat = array.ravel(order="F")
    if array.dtype.kind in "bU":
        vector = (r.BoolSexpVector if array.dtype == bool else r.StrSexpVector)(flat.tolist())
    else:
        vector = r.FloatSexpVector.from_memoryview(memoryview(flat.astype(np.float64).data))
    if array.ndim > 1:
        vector.do_slot_assign("dim", r.IntSexpVector(array.shape))
    return vector


def _from_r(value: Any) -> Any:
    r = _r()
    kinds = r.RTYPES
    if value.typeof == kinds.NILSXP:
        return None
    if value.typeof == kinds.VECSXP:
        items = [_from_r(item) for item in value]
        return tuple(items) if value.names is r.NULL else dict(zip(value.names, items, strict=True))
    if value.typeof == kinds.STRSXP:
        array = np.array([str(item) for item in value])
    elif value.typeof in (kinds.REALSXP, kinds.INTSXP, kinds.LGLSXP):
        array = np.array(r.baseenv["as.double"](value).memoryview())
        array[np.isnan(array)] = np.nan  # R's NA is a NaN that makes arithmetic warn
        if value.typeof == kinds.LGLSXP and not np.isnan(array).any():
            array = array.astype(bool)
    else:
        raise ValueError("an R method must return numbers, or a named list of numbers and text")
    shape = _from_r(r.baseenv["dim"](value))
    if shape is None:
        return array[0] if array.size == 1 else array
    return array.reshape(np.atleast_1d(shape).astype(int), order="F")
