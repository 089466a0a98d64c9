"""The terms of an objective, each for a batch of fits with one row a fit. None has any state."""

from solvers.terms.base import Norm, Term
from solvers.terms.box import Box
from solvers.terms.loss import LossValue, SortedLoss
from solvers.terms.nuclear import NuclearNorm
from solvers.terms.sorted_l1 import SortedL1

__all__ = ["Box", "LossValue", "Norm", "NuclearNorm", "SortedL1", "SortedLoss", "Term"]
