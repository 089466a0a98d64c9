"""Random streams, keyed by seed, replicate and component and by nothing else."""

import random
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.random import SeedSequence

# A component's place in this list is part of its key: only append.
COMPONENTS = (
    *("design", "noise", "truth", "contamination", "method", "metric", "fixed truth", "folds"),
    *("population design", "population noise", "population contamination"),
    *("test design", "test noise"),
    *("validation design", "validation noise", "validation contamination"),
)
StreamKey = tuple[int, int, str]
# Compiled code has generators of its own. Seeding them publicly would take a compilation.
_NUMBA = import_module("numba._helperlib")


def stream(seed: int, replicate: int, component: str) -> np.random.Generator:
    """A generator at the start of its stream."""
    key = replicate, COMPONENTS.index(component)
    return np.random.default_rng(SeedSequence(seed, spawn_key=key))


def seed_globals(seed: int, replicate: int, component: str) -> None:
    """Make a user's calls of `np.random` and `random` reproducible, whatever ran before."""
    words = _global_seeds(seed, replicate, component)
    np.random.seed(words[:4])  # noqa: NPY002
    random.seed(int.from_bytes(words[4:8].astype(">u4").tobytes()))
    _NUMBA.rnd_seed(_NUMBA.rnd_get_np_state_ptr(), int(words[8]))
    _NUMBA.rnd_seed(_NUMBA.rnd_get_py_state_ptr(), int(words[9]))


@lru_cache(16)
def _global_seeds(seed: int, replicate: int, component: str) -> Any:
    # The last part of the key keeps this apart from every child of the component's own stream.
    key = replicate, COMPONENTS.index(component), 2**31
    return SeedSequence(seed, spawn_key=key).generate_state(10, np.uint32)
