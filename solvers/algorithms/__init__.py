"""Algorithms only propose points. `plan` says which of them run on a problem."""
