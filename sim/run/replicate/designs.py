"""Rows of a design in any form that `solvers.solve` takes."""

import pickle
from typing import Any

import numpy as np

from solvers import Design, Entries, MultiTask


def take_rows(X: Any, rows: Any) -> Any:
    if isinstance(X, Entries):
        return Entries(X.rows[rows], X.cols[rows], (X.shape[0], X.shape[1]))
    if isinstance(X, MultiTask):
        return MultiTask(X.X[rows], X.n_tasks)
    if isinstance(X, Design):
        raise ValueError(f"{type(X).__name__} has no rows to hold out; use _choose_: validation")
    return (X.tocsr() if hasattr(X, "tocsr") else X)[rows]


def differs(X: Any, other: Any) -> bool:
    if type(X) is not type(other) or X.shape != other.shape:
        return True
    if isinstance(X, Entries):
        return differs(X.rows, other.rows) or differs(X.cols, other.cols)
    if isinstance(X, MultiTask):
        return differs(X.X, other.X)
    if isinstance(X, Design):
        return pickle.dumps(X) != pickle.dumps(other)
    return bool(np.any((other != X).sum()))
