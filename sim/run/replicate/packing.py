"""An estimate as bytes: a line of JSON, then the content of its arrays. Never a pickle."""

import json
import math

import numpy as np

from sim.estimate import RESULTS, Parameter
from solvers import Factors

FACTORS = "factors U", "factors s", "factors Vt"


def pack(estimate: Parameter) -> bytes:
    results = estimate.results()
    results |= zip(FACTORS, results.pop("factors", ()), strict=False)
    arrays = {name: value for name, value in results.items() if isinstance(value, np.ndarray)}
    plain = {name: value for name, value in results.items() if name not in arrays}
    layout = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    head = f"{json.dumps([plain, layout])}\n".encode()
    return b"".join([head, *(array.tobytes() for array in arrays.values())])


def unpack(packed: bytes) -> Parameter:
    start = packed.index(b"\n") + 1
    own, layout = json.loads(packed[:start])
    for name, kind, shape in layout:
        own[name] = np.frombuffer(packed, kind, math.prod(shape), start).reshape(shape).copy()
        start += own[name].nbytes
    if FACTORS[0] in own:
        own["coef"] = Factors(*map(own.pop, FACTORS))
    return Parameter(**{name: own.pop(name) for name in RESULTS if name in own}, own=own)


def packed_size(estimate: Parameter) -> int:
    """About what the store needs, which compresses zeros."""
    parts = (
        *(estimate.factors or [estimate.coef]),
        estimate.low_rank,
        estimate.sparse,
        estimate.outliers,
    )
    return 8 * sum(int(np.count_nonzero(part)) for part in parts if part is not None)
