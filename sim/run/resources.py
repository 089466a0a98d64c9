"""How many workers this machine can hold."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import psutil
from joblib import cpu_count

from sim.errors import ConfigError
from sim.study import Study

PROCESS_BYTES = 200 * 10**6  # Python, NumPy and numba
FIT_BYTES = 800  # of one row, while the report is made
CGROUP_V1 = (
    *("sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes"),
    *("memory.stat", "total_inactive_file"),
)
CGROUP_V2 = "sys/fs/cgroup", "memory.max", "memory.current", "memory.stat", "inactive_file"


def count_workers(study: Study) -> int:
    """As many as asked for and as fit in memory. Refuses a study for which not even one does."""
    settings, available = study.settings, available_bytes()
    fits = len(study.labels) * settings.replicates
    if fits * FIT_BYTES > available:
        raise ConfigError(
            f"replicates: the results of {fits:,} fits need about {size_text(fits * FIT_BYTES)} "
            f"of memory, and {size_text(available)} is available"
        )
    wanted = cpu_count() if settings.n_jobs in (None, -1) else settings.n_jobs
    if settings.scheduler:
        return int(wanted)
    if (each := study.worker_bytes + PROCESS_BYTES) > available:
        factors = study.info.fixed | study.info.swept
        sizes = ", ".join(name for name in ("n", "p", "d1", "d2") if name in factors)
        raise ConfigError(
            f"{sizes}: one replicate needs about {size_text(each)} of "
            f"memory, and {size_text(available)} is available"
        )
    return int(max(1, min(wanted, available // each)))


def available_bytes() -> int:
    """Free memory, within the limit of a container or a batch job."""
    return min([psutil.virtual_memory().available, *cgroup_room(Path("/"))])


def cgroup_room(root: Path) -> Iterator[int]:
    """What each control group above this process has left. Idle file caches can be reclaimed."""
    lines = []
    with contextlib.suppress(OSError):
        lines = (root / "proc/self/cgroup").read_text(encoding="utf-8").splitlines()
    for line in lines:
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, *files, idle = CGROUP_V1 if controllers else CGROUP_V2
        for level in (Path(group), *Path(group).parents):
            folder = root / f"{mount}{level}"
            with contextlib.suppress(OSError, ValueError):  # absent, or "max"
                limit, used, stat = ((folder / name).read_text(encoding="utf-8") for name in files)
                caches = dict(each.split() for each in stat.splitlines())
                yield max(int(limit) - int(used) + int(caches.get(idle, 0)), 0)


def size_text(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"
