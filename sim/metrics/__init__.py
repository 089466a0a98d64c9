"""Metrics. Each returns a number, a bool for a share, or None where it does not apply."""

from sim.declare import measure
from sim.metrics.error import (
    model_error,
    prediction_error,
    relative_error,
    root_test_error,
    squared_error,
    squared_error_low_rank,
    squared_error_scaled,
    squared_error_sparse,
    test_error,
)
from sim.metrics.inference import (
    bias,
    coverage,
    empirical_se,
    interval_length,
    model_se,
    rejection_rate,
)
from sim.metrics.selection import (
    estimated_rank,
    estimated_sparsity,
    false_discovery_rate,
    false_negative_rate,
    false_positive_rate,
    outlier_precision,
    outlier_recall,
    support_precision,
    support_recall,
)

__all__ = [
    "bias",
    "coverage",
    "empirical_se",
    "estimated_rank",
    "estimated_sparsity",
    "false_discovery_rate",
    "false_negative_rate",
    "false_positive_rate",
    "interval_length",
    "model_error",
    "model_se",
    "outlier_precision",
    "outlier_recall",
    "prediction_error",
    "rejection_rate",
    "relative_error",
    "root_test_error",
    "seconds",
    "squared_error",
    "squared_error_low_rank",
    "squared_error_scaled",
    "squared_error_sparse",
    "support_precision",
    "support_recall",
    "test_error",
]


@measure("lower")
def seconds(seconds: float) -> float:
    """The time of one fit on its own, in seconds, tuning included."""
    return seconds
