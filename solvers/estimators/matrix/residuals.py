"""Telling gross errors from noise, in residuals of unknown centre and scale."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from solvers.estimators._types import Array, Mask

FALSE_DISCOVERY_RATE = 0.01
MAJORITY = 0.58
MAJORITY_WIDTH = 1.613  # of the shortest range that holds this share of a standard normal
CORE = 2.0  # the half-width of the core, in standard deviations
CORE_SD = 0.8796  # the standard deviation of a standard normal within ±CORE
CAP = 3.0  # a residual beyond this many standard deviations is suspect


class Noise(NamedTuple):
    centre: float
    scale: float
    gross: Mask


def separate(residuals: Array, used: float, floor: float, centred: bool) -> Noise:
    """Find the cluster of ordinary residuals, and flag the rest.

    `used` is the degrees of freedom that the fit took, `floor` the least scale to return,
    and `centred` says that the cluster is known to lie at zero.
    """
    centre, scale = _core(residuals, centred)
    gross = np.abs(residuals - centre) > CAP * max(scale, floor)
    for _ in range(2):
        clean = residuals[~gross]
        centre = 0.0 if centred else float(clean.mean())
        scale = max(math.sqrt(np.vdot(clean - centre, clean - centre) / len(clean)), floor)
        gross = is_gross(residuals - centre, scale, len(clean) - used)
    return Noise(centre, scale, gross)


def is_gross(residuals: Array, scale: float, dof: float) -> Mask:
    """Test every residual against Student's t, by Benjamini and Hochberg's rule."""
    sizes = np.abs(residuals)
    suspects = np.sort(sizes[sizes > 2.5 * scale])[::-1][: (len(sizes) - 1) // 2]
    chances = 2 * special.stdtr(max(dof, 1.0), -suspects / scale)
    passed = suspects[chances * len(sizes) <= FALSE_DISCOVERY_RATE * (np.arange(len(chances)) + 1)]
    return sizes >= passed[-1] if len(passed) else np.zeros(len(sizes), bool)


def _core(residuals: Array, centred: bool) -> tuple[float, float]:
    """Start from the shortest range that holds a clear majority, and clip repeatedly.

    One-sided outliers cannot move that range, and noise of two values does not fit into it.
    """
    ordered = np.sort(np.concatenate([residuals, -residuals]) if centred else residuals)
    span = int(MAJORITY * len(ordered))
    widths = ordered[span:] - ordered[: len(ordered) - span]
    first = int(np.argmin(widths))
    centre = 0.0 if centred else float(ordered[first] + widths[first] / 2)
    scale, ends = float(widths[first]) / MAJORITY_WIDTH, (0, 0)
    for _ in range(20):
        low, high = np.searchsorted(ordered, (centre - CORE * scale, centre + CORE * scale))
        if (low, high) == ends or high - low <= span:
            break
        ends, core = (low, high), ordered[low:high]
        centre = 0.0 if centred else float(core.sum() / len(core))
        scale = math.sqrt(np.vdot(core - centre, core - centre) / len(core)) / CORE_SD
    return centre, scale
