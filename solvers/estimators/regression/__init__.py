"""Sparse robust regression, one stage a module. docs/regressor.md describes the procedure."""
