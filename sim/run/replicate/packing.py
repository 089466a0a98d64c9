"""An estimate as bytes: a line of JSON, then its arrays in NumPy's format. Never a pickle."""

import io
import json

import numpy as np

from sim.estimate import RESULTS, Parameter
from solvers import Fit


def pack(estimate: Parameter) -> bytes:
    results = estimate.results()
    arrays = {name: value for name, value in results.items() if isinstance(value, np.ndarray)}
    plain = {name: value for name, value in results.items() if name not in arrays}
    file = io.BytesIO()
    file.write(f"{json.dumps([plain, list(arrays)])}\n".encode())
    for array in arrays.values():
        np.save(file, array, allow_pickle=False)
    return file.getvalue()


def unpack(packed: bytes) -> Parameter:
    file = io.BytesIO(packed)
    own, names = json.loads(file.readline())
    own |= {name: np.load(file) for name in names}
    return Parameter(**{name: own.pop(name) for name in RESULTS if name in own}, own=own)


def packed_size(fit: Fit) -> int:
    """About what the store needs, which compresses zeros."""
    parts = fit.coef, fit.low_rank, fit.sparse, fit.outliers
    return 8 * sum(int(np.count_nonzero(part)) for part in parts if part is not None)
