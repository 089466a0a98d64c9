"""Designs: linear maps X from a parameter to N labels."""

from solvers.designs.base import Design
from solvers.designs.entries import Entries
from solvers.designs.explicit import Explicit, as_design, centred, unchecked_design
from solvers.designs.identity import Identity
from solvers.designs.multitask import MultiTask

__all__ = [
    "Design",
    "Entries",
    "Explicit",
    "Identity",
    "MultiTask",
    "as_design",
    "centred",
    "unchecked_design",
]
