"""Safeguarded Anderson acceleration of a batch of fixed-point iterations."""

import math
from typing import NamedTuple

import numpy as np

from solvers._arrays import Array, Indices
from solvers._jit import vectorised
from solvers.terms.kernels import dot

DEPTH = 5  # and up to three times that, while the history stays in cache
CACHED_HISTORY, LARGEST_HISTORY = 2**16, 2**25  # numbers kept per fit


class History(NamedTuple):
    """Each fit's past changes of image and of step. The last row holds the latest of each."""

    images: Array
    steps: Array
    gram: Array
    length: Array  # of the latest step
    age: Indices  # steps since the history was last cleared

    @classmethod
    def empty(cls, count: int, size: int) -> "History":
        depth = min(max(CACHED_HISTORY // (2 * size), DEPTH), 3 * DEPTH)
        depth = min(max(LARGEST_HISTORY // (2 * size), 1), depth)
        images, steps = np.empty((count, depth + 1, size)), np.empty((count, depth + 1, size))
        gram = np.empty((count, depth, depth))
        return cls(images, steps, gram, np.empty(count), np.zeros(count, np.intp))

    def take(self, rows: Indices) -> "History":
        return History._make(field[rows] for field in self)


@vectorised
def accelerate(
    z: Array,
    step: Array,
    metric: Array,
    images: Array,
    steps: Array,
    gram: Array,
    length: Array,
    age: Indices,
) -> None:
    """Replace z by an extrapolation of z + step, with lengths taken of metric·step.

    A fit whose step has grown returns to its last plain image, and is left with an age of zero.
    """
    depth, size = gram.shape[1], z.shape[1]
    system = np.empty((depth, depth + 1))
    for k in range(len(z)):
        image, latest, slot = images[k, depth], steps[k, depth], (age[k] + depth - 1) % depth
        square = 0.0
        for i in range(size):
            square += (metric[k, i] * step[k, i]) ** 2
        if age[k] > 1 and not math.sqrt(square) <= length[k]:
            for i in range(size):
                z[k, i] = image[i]
            age[k] = 0
            continue
        for i in range(size):
            z[k, i] += step[k, i]
            images[k, slot, i], image[i] = z[k, i] - image[i], z[k, i]
        for i in range(size):
            weighted = metric[k, i] * step[k, i]
            steps[k, slot, i], latest[i] = weighted - latest[i], weighted
        used, length[k] = min(age[k], depth), math.sqrt(square)
        age[k] += 1
        for a in range(used):
            gram[k, a, slot] = gram[k, slot, a] = dot(steps[k, a], steps[k, slot])
        for a in range(used):
            for b in range(used):
                system[a, b] = gram[k, a, b]
            # The ridge keeps the jump short where the iteration only drifts.
            system[a, a] += 1e-10 * gram[k, a, a] + 1e-4 * square + 1e-300
            system[a, used] = dot(steps[k, a], latest)
        for a in range(used):  # Gauss–Jordan, which a positive definite system allows
            for b in range(used):
                factor = system[b, a] / system[a, a] if b != a else 0.0
                for c in range(used + 1):
                    system[b, c] -= factor * system[a, c]
        for a in range(used):
            weight = system[a, used] / system[a, a]
            for i in range(size):
                z[k, i] -= weight * images[k, a, i]
