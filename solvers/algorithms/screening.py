"""Which columns should join a working set."""

import numpy as np

from solvers._arrays import Array, Indices
from solvers._jit import compiled
from solvers.terms.kernels import sort_candidates, workspace

NEAR = 0.97  # a column this close to entering joins a set as well


@compiled
def entering_columns(g: Array, w: Array, chosen: Indices, room: int) -> tuple[Indices, int]:
    """Return up to `room` columns beyond `chosen` whose gradient is near its weight, best first.

    Also count all the columns beyond `chosen` whose gradient exceeds it.
    """
    floats, integers = workspace(g.size)
    taken = np.zeros(g.size, np.bool_)
    for j in chosen:
        taken[j] = True
    ranked, new = sort_candidates(g, w, NEAR, floats, integers), np.empty(room, np.intp)
    count = violators = 0
    for i in range(ranked):
        j = integers[0, i]
        if not taken[j]:
            violators += floats[0, i] > w[min(i, w.size - 1)]
            if count < room:
                new[count] = j
                count += 1
    return new[:count], violators
