"""Truths. Each returns the parameter, or the pair (B, Γ) of a decomposition."""

from typing import Any

import numpy as np
from numpy.random import Generator

from sim.declare import Array, requires
from sim.estimate import is_large
from sim.laws.draws import signs
from sim.values import Finite, Positive

has_rank = requires(lambda rank: rank > 0, "the rank must be at least 1")


def sparse(p: int, sparsity: int, signal: float) -> Array:
    """A vector whose first s entries equal the signal; the rest are zero."""
    coef = np.zeros(p)
    coef[:sparsity] = signal
    return coef


def sparse_random(rng: Generator, p: int, sparsity: int, signal: float) -> Array:
    """A vector with s entries of ±signal, at random places and with random signs."""
    coef = np.zeros(p)
    places = rng.permutation(p)[:sparsity]
    coef[places] = signal * signs(rng, p)[:sparsity]
    return coef


def approx_sparse(p: int, sparsity: int, signal: float, decay: Positive) -> Array:
    """A vector whose first s entries equal the signal, and whose j-th after those is
    signal·(s/j)^decay."""
    return signal * _decaying(p, sparsity, decay)


@requires(lambda p, coef: len(coef) <= p, "there are more values than p")
def values(p: int, coef: list[Finite]) -> Array:
    """A vector that begins with the given values; the rest are zero."""
    return np.pad(np.array(coef, float), (0, p - len(coef)))


def low_rank(rng: Generator, d1: int, d2: int, rank: int, signal: float) -> Any:
    """signal·UVᵀ, where U and V are uniformly random with r orthonormal columns."""
    if not is_large((d1, d2)):
        return _with_spectrum(rng, d1, d2, np.full(rank, signal))
    from solvers import Factors

    left, right = _singular_vectors(rng, d1, d2, rank)
    return Factors(left, np.full(rank, signal), right.T)


def approx_low_rank(
    rng: Generator, d1: int, d2: int, rank: int, signal: float, decay: Positive
) -> Array:
    """A matrix with uniformly random singular vectors, whose first r singular values equal the
    signal, and whose j-th after those is signal·(r/j)^decay."""
    return _with_spectrum(rng, d1, d2, signal * _decaying(min(d1, d2), rank, decay))


@has_rank
def low_rank_sparse(
    rng: Generator, d1: int, d2: int, rank: int, sparsity: int, signal: float, spikiness: float
) -> tuple[Array, Array]:
    """B + Γ. B is a random UVᵀ of rank r with max|B| = spikiness, and Γ has s entries of ±signal,
    at random places."""
    spikes = sparse_random(rng, d1 * d2, sparsity, signal).reshape(d1, d2)
    return _bounded(rng, d1, d2, rank, spikiness), spikes


@has_rank
def decomposition(
    rng: Generator,
    n: int,
    d1: int,
    d2: int,
    rank: int,
    sparsity: int,
    signal: float,
    spikiness: float,
) -> tuple[Array, Array]:
    """B + Γ. B is a random UVᵀ of rank r with max|B| = spikiness/√n, and Γ has s entries equal
    to the signal, at random places."""
    spikes = np.zeros((d1, d2))
    spikes.flat[rng.permutation(d1 * d2)[:sparsity]] = signal
    return _bounded(rng, d1, d2, rank, spikiness / np.sqrt(n)), spikes


def _decaying(size: int, flat: int, decay: float) -> Array:
    return np.minimum(1.0, flat / np.arange(1, size + 1)) ** decay


def _bounded(rng: Generator, d1: int, d2: int, rank: int, bound: float) -> Array:
    basis = _with_spectrum(rng, d1, d2, np.ones(rank))
    return basis * (bound / float(np.abs(basis).max()))


def _with_spectrum(rng: Generator, d1: int, d2: int, values: Array) -> Array:
    left, right = _singular_vectors(rng, d1, d2, len(values))
    return values * left @ right.T


def _singular_vectors(rng: Generator, d1: int, d2: int, count: int) -> tuple[Array, Array]:
    left, right = rng.spawn(2)
    return _orthonormal(left, d1, count), _orthonormal(right, d2, count)


def _orthonormal(rng: Generator, size: int, count: int) -> Array:
    """Haar-distributed columns. The first of them do not depend on how many are drawn."""
    q, r = np.linalg.qr(rng.standard_normal((count, size)).T)
    result: Array = q * np.sign(np.diag(r))
    return result
