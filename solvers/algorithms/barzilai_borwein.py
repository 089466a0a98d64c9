"""The compiled step of the gradient method: its length, its direction and its safeguard.

Lengths are spectral (Barzilai–Borwein), and a trial point need only beat the worst recent one.
Near the optimum the last two moves join in, as they would in conjugate gradients.
"""

import math
from typing import NamedTuple

import numpy as np

from solvers._arrays import Array
from solvers._jit import compiled, vectorised
from solvers.terms.kernels import mean_weights

MEMORY = 8
LARGEST_GROWTH = 10.0
CONTINUATION_DROP, SETTLED = 4.0, 0.1  # the level falls by this factor at this residual
CONJUGATE = 0.3  # the residual from which the problem is taken for a quadratic one
# Single precision serves until a move, relative to x, or a residual is this small.
FLOAT32_MOVE, FLOAT32_RESIDUAL = 5e-7, 3e-5

# The columns of `State.numbers`. CONTINUATION multiplies the level.
# NATURAL is the step that the loss's curvature suggests, AGE counts
# the moves that are remembered, and BEND is MOVE·R_DROP. The last objectives come at the end.
STEP, NATURAL, CONTINUATION, PENALTY, AGE, BEND, RECENT = range(7)
# The rows of `State.vectors`. G is minus the loss's gradient, and R is G less a subgradient of the
# penalty. The last move of X follows, with what it took off each.
X, G, R, MOVE, G_DROP, R_DROP = range(6)


class State(NamedTuple):
    vectors: Array
    numbers: Array
    z: Array  # the next argument of the prox,
    steps: Array  # and its step
    residuals: Array  # of optimality, relative to G

    def accepted(self) -> tuple[Array, Array]:
        """Return the last x that was accepted, and its penalty."""
        return self.vectors[:, X].copy(), self.numbers[:, PENALTY].copy()

    def forget(self, k: int) -> None:
        """Keep fit k's moves, up to the next one, out of its conjugate directions."""
        self.numbers[k, AGE] = 0

    def allow(self, loss: Array, penalty: Array) -> None:
        """Make sure that a trial point with this loss and penalty is accepted."""
        self.numbers[:, -1] = 1.001 * (loss + self.numbers[:, CONTINUATION] * penalty)


@compiled
def starting_state(
    x: Array, g: Array, steps: Array, continuations: Array, penalty: Array, objective: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """Return the fields of a `State`."""
    count, width = x.shape
    vectors, numbers = np.zeros((count, 6, width)), np.zeros((count, RECENT + MEMORY))
    z, prox_steps = np.empty((count, width)), np.empty(count)
    for k in range(count):
        own, prox_steps[k] = numbers[k], steps[k] * continuations[k]
        own[STEP] = own[NATURAL] = steps[k]
        own[CONTINUATION], own[PENALTY] = continuations[k], penalty[k]
        for j in range(RECENT, own.size):
            own[j] = objective[k] + (continuations[k] - 1) * penalty[k]
        for i in range(width):
            vectors[k, X, i], vectors[k, G, i] = x[k, i], g[k, i]
            z[k, i] = x[k, i] + steps[k] * g[k, i]
    return vectors, numbers, z, prox_steps, np.ones(count)


@compiled
def mean_curvature(u: Array, v: Array, outliers: Array) -> float:
    """Estimate the loss's mean curvature from the inliers, or from all labels if those are few."""
    everywhere, inliers = mean_weights(u, v, outliers)
    return max(inliers, everywhere / 4)


@vectorised
def advance(
    vectors: Array,
    numbers: Array,
    z: Array,
    steps: Array,
    residuals: Array,
    new_x: Array,
    new_g: Array,
    u: Array,
    v: Array,
    outliers: Array,
    loss: Array,
    penalty: Array,
    reach: float,
) -> tuple[bool, bool]:
    """Accept or reject each trial point, and update the state in place.

    Say whether all were accepted, and whether any has come as near as single precision can.
    """
    all_accepted, is_near = True, False
    for k in range(len(z)):
        own, past, x, g, target = numbers[k], vectors[k], new_x[k], new_g[k], z[k]
        square = secant = miss = size = length = 0.0
        bend = cross = back = slope = old_slope = 0.0
        inverse = 1 / own[STEP]
        for i in range(x.size):
            place, force = x[i], g[i]
            move, r = place - past[X, i], force - (target[i] - place) * inverse
            drop, old_move = past[R, i] - r, past[MOVE, i]
            square += move * move
            secant += move * (past[G, i] - force)
            miss += r * r
            size += force * force
            length += place * place
            bend += move * drop
            cross += move * past[R_DROP, i]
            back += old_move * drop
            slope += move * r
            old_slope += old_move * r
        highest = own[RECENT]
        for j in range(RECENT, own.size):
            highest = max(highest, own[j])
        value = loss[k] + own[CONTINUATION] * penalty[k]
        accepted = value <= highest + 1e-14 * abs(highest) - 1e-4 * square * inverse
        longest = own[STEP] * ((LARGEST_GROWTH if square > 0 else 1.0) if accepted else 1 / 3)
        step = max(min(square / secant, longest) if secant > 0 else longest, 1e-280)
        is_far, residuals[k] = residuals[k] > 0.01, 1.0
        if not accepted:
            all_accepted, own[AGE] = False, 0
            for i in range(x.size):
                target[i] = past[X, i] + step * past[G, i]
        else:
            natural = reach / mean_curvature(u[k], v[k], outliers[k]) if is_far else own[NATURAL]
            if natural < 0.9 * own[NATURAL]:  # the secant lags behind a loss that stiffens
                step = min(step, natural)
            # While x still moves, a prox that is only searched for may be off as well.
            residual = math.sqrt((miss + 1e-4 * square * inverse * inverse) / (size + 1e-300))
            age, a, b = own[AGE] + 1 if residual < CONJUGATE else 0.0, 0.0, 0.0
            determinant = bend * own[BEND] - cross * back
            if age > 2 and bend > 0 and determinant > 1e-4 * bend * abs(own[BEND]):
                # Go on along both moves until R is orthogonal to them, and step from there.
                a = (slope * own[BEND] - cross * old_slope) / determinant
                b = (old_slope * bend - back * slope) / determinant
                step = min(step, 1.2 * own[STEP])
            for i in range(x.size):
                place, force = x[i], g[i]
                move, r = place - past[X, i], force - (target[i] - place) * inverse
                drop = past[G, i] - force
                target[i] = (place + a * move + b * past[MOVE, i]) + step * (
                    force - a * drop - b * past[G_DROP, i]
                )
                past[MOVE, i], past[G_DROP, i], past[R_DROP, i] = move, drop, past[R, i] - r
                past[X, i], past[G, i], past[R, i] = place, force, r
            lowers = own[CONTINUATION] > 1 and residual < SETTLED
            if lowers:
                own[CONTINUATION], age = max(own[CONTINUATION] / CONTINUATION_DROP, 1.0), 0.0
                value = loss[k] + own[CONTINUATION] * penalty[k]
            elif own[CONTINUATION] == 1:
                residuals[k] = residual
            for j in range(RECENT, own.size - 1):
                own[j] = value if lowers else own[j + 1]
            own[-1], own[PENALTY], own[NATURAL] = value, penalty[k], natural
            own[AGE], own[BEND] = age, bend
        own[STEP], steps[k] = step, step * own[CONTINUATION]
        is_near |= residuals[k] < FLOAT32_RESIDUAL or not square >= FLOAT32_MOVE**2 * length
    return all_accepted, is_near
