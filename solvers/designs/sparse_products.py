"""Products of thin factors with a list of entries, which never form the matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from solvers._arrays import Array
from solvers._jit import compiled

Positions = NDArray[np.uint32]
LANES = 4  # numbers in a vector register


@dataclass(frozen=True)
class SparseMatrix:
    """The sum of these values at these places."""

    rows: Positions
    cols: Positions
    values: Array
    shape: tuple[int, ...]

    @property
    def T(self) -> "SparseMatrix":
        return SparseMatrix(self.cols, self.rows, self.values, self.shape[::-1])

    def __matmul__(self, right: Array) -> Array:
        if right.ndim == 1:
            result = np.zeros(self.shape[0])
            _times_vector(self.rows, self.cols, self.values, np.ascontiguousarray(right), result)
            return result
        product = _times_matrix(self.rows, self.cols, self.values, _padded(right), self.shape[0])
        return product[:, : right.shape[1]]

    def gram(self) -> Array:
        """Return the dense MᵀM, from a few rows at a time."""
        from scipy import sparse

        places: Any = self.rows, self.cols
        matrix: Any = sparse.csr_array((self.values, places), (self.shape[0], self.shape[1]))
        gram, height = np.zeros((self.shape[1],) * 2), 2**20 // self.shape[1] + 1
        for top in range(0, self.shape[0], height):
            block = matrix[top : top + height].toarray()
            gram += block.T @ block
        return gram


def sampled_product(rows: Positions, cols: Positions, left: Array, right: Array) -> Array:
    """Return these entries of left·rightᵀ."""
    result = np.empty(len(rows))
    _sample(rows, cols, _padded(left), _padded(right), result)
    return result


def _padded(factor: Array) -> Array:
    padded = _aligned_zeros(len(factor), -(-factor.shape[1] // LANES) * LANES)
    padded[:, : factor.shape[1]] = factor
    return padded


@compiled
def _aligned_zeros(height: int, width: int) -> Array:
    return np.zeros((height, width))  # unlike NumPy's, numba's arrays start on a whole vector


@compiled
def _times_vector(rows: Positions, cols: Positions, values: Array, x: Array, out: Array) -> None:
    for k in range(values.size):
        out[rows[k]] += values[k] * x[cols[k]]


@compiled
def _times_matrix(rows: Positions, cols: Positions, values: Array, x: Array, height: int) -> Array:
    out = _aligned_zeros(height, x.shape[1])
    for k in range(values.size):
        _add_row(out, rows[k], x, cols[k], values[k])
    return out


@compiled
def _sample(rows: Positions, cols: Positions, left: Array, right: Array, out: Array) -> None:
    for k in range(out.size):
        out[k] = _dot_rows(left, rows[k], right, cols[k])


# numba leaves loops as short as a factor's row unvectorised, so these two spell out their vectors.
_VECTOR, _FAST = ir.VectorType(ir.DoubleType(), LANES), ("contract",)


def _rows(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any, Any]:
    """For arguments (A, i, B, j), return pointers to both rows, and how many vectors each holds."""
    pointers = []
    for at in (0, 2):
        matrix = context.make_array(signature.args[at])(context, builder, arguments[at])
        width = builder.extract_value(matrix.shape, 1)
        top = builder.gep(
            matrix.data, [builder.mul(builder.zext(arguments[at + 1], width.type), width)]
        )
        pointers.append(builder.bitcast(top, _VECTOR.as_pointer()))
    return pointers[0], pointers[1], builder.udiv(width, width.type(LANES))


def _dot_rows_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    first, second, count = _rows(context, builder, signature, arguments)
    total = cgutils.alloca_once_value(builder, _VECTOR([0.0] * LANES))
    with cgutils.for_range(builder, count) as loop:
        a, b = (builder.load(builder.gep(row, [loop.index]), align=8) for row in (first, second))
        builder.store(
            builder.fadd(builder.load(total), builder.fmul(a, b, flags=_FAST), flags=_FAST), total
        )
    a, b, c, d = (
        builder.extract_element(builder.load(total), ir.IntType(32)(i)) for i in range(LANES)
    )
    return builder.fadd(builder.fadd(a, c), builder.fadd(b, d))


def _add_row_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    target, source, count = _rows(context, builder, signature, arguments)
    weight = _VECTOR(ir.Undefined)
    for i in range(LANES):
        weight = builder.insert_element(weight, arguments[4], ir.IntType(32)(i))
    with cgutils.for_range(builder, count) as loop:
        place = builder.gep(target, [loop.index])
        term = builder.fmul(
            weight, builder.load(builder.gep(source, [loop.index]), align=8), flags=_FAST
        )
        builder.store(builder.fadd(builder.load(place, align=8), term, flags=_FAST), place, align=8)
    return context.get_dummy_value()


_dot_rows: Any = intrinsic(lambda _, A, i, B, j: (types.float64(A, i, B, j), _dot_rows_code))
_add_row: Any = intrinsic(
    lambda _, A, i, B, j, weight: (types.none(A, i, B, j, weight), _add_row_code)
)
