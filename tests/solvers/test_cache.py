"""numba's cache is a convenience, which may be out of reach."""

import pytest
from numba.core import caching

from solvers._jit import compiled


def refuse(*arguments):
    raise PermissionError


@pytest.mark.parametrize(
    ("owner", "step"),
    [(caching._CacheLocator, "ensure_cache_path"), (caching.IndexDataCacheFile, "save")],
)
def test_a_kernel_runs_where_the_cache_cannot_be_written(monkeypatch, owner, step):
    def double(x):
        return 2 * x

    monkeypatch.setattr(owner, step, refuse)
    assert compiled(double)(4) == 8
