"""The self-tuning estimators of a low-rank matrix."""
