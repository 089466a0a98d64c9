"""scikit-learn estimators that find their own scale, outliers and penalty level."""

from solvers.estimators._base import ConvergenceWarning
from solvers.estimators.matrix.base import TraceRegressor
from solvers.estimators.matrix.estimators import MatrixCompleter, MatrixDecomposition
from solvers.estimators.regression.display import OutlierMapDisplay
from solvers.estimators.regression.estimator import SortedHuberRegressor

__all__ = [
    "ConvergenceWarning",
    "MatrixCompleter",
    "MatrixDecomposition",
    "OutlierMapDisplay",
    "SortedHuberRegressor",
    "TraceRegressor",
]
