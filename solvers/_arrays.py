"""Array types, and the checks that every input passes."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


def real_array(values: Any, name: str) -> Array:
    """Return `values` as float64, without a copy where possible."""
    if hasattr(values, "mask") and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries; leave them out, or use Entries")
    try:
        array = np.asarray(values)
        if array.dtype.kind in "biufO":
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers: {error}") from None
    raise ValueError(f"{name} must hold real numbers, not {array.dtype}")


def finite_square_sum(array: Array, name: str) -> float:
    """Return the sum of squares, which one pass gives and any NaN or infinity spoils."""
    flat = array.ravel(order="K")
    total = float(np.vdot(flat, flat))
    if not math.isfinite(total):
        if np.isnan(flat).any():
            raise ValueError(f"{name} contains NaN")
        if np.isinf(flat).any():
            raise ValueError(f"{name} contains infinity")
        raise ValueError(f"{name} is too large to square in double precision; rescale it")
    if total < 1e-280 and flat.any():
        raise ValueError(f"{name} is too small to square in double precision; rescale it")
    return total


def check_level(value: float, name: str) -> None:
    try:
        valid = math.isfinite(value) and value >= 0
    except TypeError:
        valid = False
    if not valid:
        raise ValueError(f"{name} must be a finite, non-negative number, not {value!r}")


def divide(top: Array | float, bottom: Array, otherwise: float) -> Array:
    """Return `top / bottom`, and `otherwise` where `bottom` is not positive."""
    result = np.full(bottom.shape, otherwise)
    np.divide(top, bottom, out=result, where=bottom > 0)
    return result


def repeated(row: Array, count: int) -> Array:
    """Return a batch of one as `count` rows that share its memory."""
    return np.ndarray((count, *row.shape[1:]), float, row, 0, (0, *row.strides[1:]))


def lengths(rows: Array) -> Array:
    result: Array = np.sqrt(np.vecdot(rows, rows))
    return result
