"""What the algorithms and the certificate ask of a penalty's terms."""

from typing import Protocol, Self

from solvers._arrays import Array, Indices


class Term(Protocol):
    def take(self, rows: Indices) -> Self:
        """Return the term of these fits."""

    def prox(self, z: Array, steps: Array) -> tuple[Array, Array]:
        """Return the x that minimises ‖x − z‖²/2 + step·term(x), and the term there."""

    def envelope_hessian(self, z: Array, steps: Array) -> Array:
        """Return (I − the prox's Jacobian)/step, for a batch of one."""


class Norm(Term, Protocol):
    def is_zero(self, k: int) -> bool:
        """Whether fit k's level is zero."""

    def dual_scale(self, g: Array, k: int) -> float:
        """Return the largest factor, at most 1, that puts fit k's g into the dual unit ball."""
