"""The columns of a working set, and the Hessian that they suggest."""

import numpy as np

from solvers._arrays import Array, Indices
from solvers._problem import Problem
from solvers._quasi_newton import Single

LARGEST_SET = 3000
SAMPLE = 40  # the first columns, which show whether the design is correlated
TALL = 6  # labels per column, from which uncorrelated columns are nearly orthogonal


class Columns:
    """The intercept's column and the chosen ones, as rows.

    `singles` holds them in single precision, divided by `length` to keep them in its range.
    """

    def __init__(self, problem: Problem) -> None:
        n, p = problem.design.n_labels, problem.design.size
        self.design, self.free = problem.design, int(problem.intercept)
        # The copies, in both precisions, must stay well under the size of a large design.
        self.capacity = min(p, LARGEST_SET, max(p // 3, 2**22 // n), max(2**27 // n, 16))
        # Dense copies of a sparse design's columns soon cost more than passes over all of it.
        self.capacity = min(self.capacity, max(4 * problem.design.matrix().size // n, 300))
        self._rows = np.empty((self.capacity + self.free, n))
        self._singles = np.empty(self._rows.shape, np.float32)
        self._gram = np.empty((0, 0), np.float32)  # of the first rows
        self._squares = np.empty(0, np.float32)  # of their lengths
        self.singles, self.length = self._singles[:0], 0.0
        self.places = np.arange(p, p + self.free)  # of each row's coefficient in x
        self.are_correlated: bool | None = None
        if self.free:
            self._rows[0] = problem.constant

    def add(self, new: Indices) -> None:
        known, size = len(self.singles), len(self.places) + len(new)
        self.design.copy_columns(new, self._rows[len(self.places) : size])
        rows, self.singles = self._rows[known:size], self._singles[:size]
        self.length = self.length or float(rows[-1].dot(rows[-1])) ** 0.5 or 1.0
        np.multiply(rows, 1 / self.length, out=self.singles[known:], casting="same_kind")
        self.places = np.concatenate([self.places, new])

    def apply(self, x: Array) -> Array:
        return x @ self._rows[: len(x)]

    def hessian(self) -> tuple[Single, bool]:
        """Return the Gram matrix of `singles`, or only part of it, and whether it is whole.

        Nearly orthogonal columns keep only their diagonal, if the rest would cost many steps.
        """
        (size, n), known = self.singles.shape, len(self._gram)
        if n < TALL * size or size**2 - known**2 < 90 * size or self._test_correlation():
            self._extend_gram(size)
            return self._gram.copy(), True
        new = self.singles[len(self._squares) :]
        self._squares = np.concatenate([self._squares, np.vecdot(new, new)])
        known, hessian = len(self._gram), np.diag(self._squares)
        hessian[:known, :known] = self._gram
        return hessian, False

    def _test_correlation(self) -> bool:
        if self.are_correlated is None:
            self._extend_gram(max(len(self._gram), SAMPLE))
            lengths, known = np.sqrt(self._gram.diagonal()), len(self._gram)
            overlap = np.sum((self._gram / lengths / lengths[:, None]) ** 2) / known - 1
            self.are_correlated = not overlap < 1.5 * known / self.design.n_labels + 0.03
        return self.are_correlated

    def _extend_gram(self, size: int) -> None:
        known = len(self._gram)
        if size > known:
            gram, new = np.empty((size, size), np.float32), self.singles[known:size]
            gram[known:, known:] = new @ new.T
            if known:
                cross = new @ self.singles[:known].T
                gram[:known, :known] = self._gram
                gram[known:, :known], gram[:known, known:] = cross, cross.T
            self._gram = gram
