"""Factor analysis of a partly observed matrix, by variational Bayes (Ilin and Raiko 2010).

A row is loadings @ (scores, 1) + noise, with standard normal scores and a noise variance for each
column. Each factor's loadings have a prior variance of their own, which falls to zero unless the
data need that factor. `cells` is a CSR matrix whose stored entries are the observed ones.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numba
import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from solvers.estimators._types import Array, Mask

POOLING = 2.0  # cells of typical noise that each column is imagined to have
QUIETEST = 0.25  # of the typical noise variance, by which a quieter column is judged
EXACT = 1e-12  # the least noise variance
FAINT = 0.1  # a factor whose squared loadings are this share of their uncertainty is dropped


class Scores(NamedTuple):
    means: Array  # with a last column of ones
    covariances: Array
    fitted: Array  # for each cell
    z: Array  # its error had it been left out, in standard deviations


@dataclass(frozen=True)
class Factors:
    loadings: Array  # for each column; the last is its mean
    uncertainty: Array  # their covariances
    noise: Array  # variances
    priors: Array

    @classmethod
    def none(cls, d: int) -> Self:
        return cls(np.zeros((d, 1)), np.zeros((d, 1, 1)), np.ones(d), np.ones(1))

    @property
    def rank(self) -> int:
        return len(self.priors) - 1

    def scores(self, cells: Any, kept: Mask, haze: float = 0.0) -> Scores:
        """Infer each row from its kept cells. `haze` is added to the noise."""
        noise, rank = self.noise + haze, self.rank
        weights = kept / noise[cells.indices]
        moments = _sums(like(cells, weights), self.loadings, self.uncertainty)[:, :rank]
        covariances: Any = np.linalg.inv(moments[:, :, :rank] + np.eye(rank))
        pulls = like(cells, weights * cells.data) @ self.loadings[:, :rank] - moments[:, :, rank]
        means = np.c_[np.einsum("ikl,il->ik", covariances, pulls), np.ones(len(pulls))]
        fitted, reach = _at_cells(cells.indptr, cells.indices, means, covariances, self.loadings)
        free = np.maximum(1 - weights * reach, 1e-9)
        least = np.maximum(noise, QUIETEST * np.median(noise))[cells.indices]
        z = (cells.data - fitted) / np.sqrt(free * (free * least + reach))
        return Scores(means, covariances, fitted, z)

    def grown(self, residuals: Any, count: int) -> "Factors":
        """Add factors along the residuals' leading directions."""
        if not count:
            return self
        roots = np.sqrt(self.noise)
        whitened = residuals @ sparse.diags_array(1 / roots)
        _, values, right = randomized_svd(whitened, count, random_state=0)
        new = right.T * values * roots[:, None] * math.sqrt(len(roots) / residuals.nnz)
        uncertainty = np.pad(self.uncertainty, ((0, 0), (count, 0), (count, 0)))
        priors = np.r_[np.mean(new**2, axis=0) + EXACT, self.priors]
        return Factors(np.c_[new, self.loadings], uncertainty, self.noise, priors)

    def updated(self, cells: Any, kept: Mask, scores: Scores) -> "Factors":
        """Regress each column on the scores, and drop the factors that have faded."""
        (n, d), rank = cells.shape, self.rank
        means, covariances = _whitened(scores)
        moments = _sums(like(cells, 1.0 * kept).T, means, covariances)
        pulls = like(cells, kept * cells.data).T @ means
        noise = self.noise[:, None, None]
        inverse = np.linalg.inv(moments + noise * np.diag(1 / self.priors))
        loadings, uncertainty = np.einsum("jkl,jl->jk", inverse, pulls), inverse * noise

        explained = np.sum(loadings * (2 * pulls - np.einsum("jkl,jl->jk", moments, loadings)), 1)
        left = np.maximum(np.bincount(cells.indices, kept * cells.data**2, d) - explained, 0)
        left += np.einsum("jkl,jkl->j", moments, uncertainty)
        counts = np.bincount(cells.indices, kept, d)
        typical = left.sum() / max(counts.sum(), 1)
        variances = np.maximum((left + POOLING * typical) / (counts + POOLING), EXACT)

        signal, doubt, turn = loadings.T @ loadings, uncertainty.sum(axis=0), np.eye(rank + 1)
        turn[:rank, :rank] = np.linalg.eigh((signal + doubt)[:rank, :rank])[1]
        signal, doubt = (np.diag(turn.T @ each @ turn) for each in (signal, doubt))
        stays = (signal > FAINT * doubt) | (np.arange(rank + 1) == rank)
        turn, priors = turn[:, stays], np.maximum((signal + doubt)[stays] / d, typical / n + EXACT)
        return Factors(loadings @ turn, turn.T @ uncertainty @ turn, variances, priors)


def like(cells: Any, data: Any) -> Any:
    return sparse.csr_array((data, cells.indices, cells.indptr), cells.shape)


def _whitened(scores: Scores) -> tuple[Array, Array]:
    """Give the scores a mean of zero and unit covariance, which speeds convergence greatly."""
    n, rank = scores.covariances.shape[:2]
    means = scores.means[:, :rank] - scores.means[:, :rank].mean(axis=0)
    values, vectors = np.linalg.eigh((means.T @ means + scores.covariances.sum(axis=0)) / n)
    whitening = vectors / np.sqrt(values) @ vectors.T
    covariances = np.zeros((n, rank + 1, rank + 1))
    covariances[:, :rank, :rank] = whitening @ scores.covariances @ whitening
    return np.c_[means @ whitening, np.ones(n)], covariances


def _sums(weights: Any, means: Array, covariances: Array) -> Array:
    """Return weighted sums of second moments."""
    moments = covariances + means[:, :, None] * means[:, None, :]
    sums: Array = weights @ moments.reshape(len(means), -1)
    return sums.reshape(-1, *moments.shape[1:])


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _at_cells(
    starts: Any, columns: Any, means: Array, covariances: Array, loadings: Array
) -> tuple[Array, Array]:
    """Return each cell's fitted value, and the variance that its row's scores give it."""
    fitted, reach, rank = np.zeros(len(columns)), np.zeros(len(columns)), means.shape[1] - 1
    for i in range(len(means)):
        for cell in range(starts[i], starts[i + 1]):
            loading = loadings[columns[cell]]
            value, variance = loading[rank], 0.0
            for k in range(rank):
                inner = 0.0
                for m in range(rank):
                    inner += covariances[i, k, m] * loading[m]
                value += means[i, k] * loading[k]
                variance += inner * loading[k]
            fitted[cell], reach[cell] = value, variance
    return fitted, reach
