"""The state of the product, of installed packages and of files, as short stamps."""

import hashlib
import importlib.util
import os
import re
import stat
import sys
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path

from sim.study import digest

PRODUCT = ("sim", "solvers")
LIBRARIES = ("numpy", "scipy", "numba")
MAKES_NUMBERS = ("estimate.py", "laws", "methods", "metrics", "run/replicate")  # within sim
PACKAGE = "package "  # begins the name of an input that is no file


def product_folder(package: str) -> Path:
    spec = importlib.util.find_spec(package)
    assert spec and spec.origin
    return Path(spec.origin).parent


def product() -> int:
    """Our own code that makes numbers, and the libraries under it."""
    sim, solvers = map(product_folder, PRODUCT)
    places = [solvers, *(sim / place for place in MAKES_NUMBERS)]
    files = [file for place in places for file in sorted(place.rglob("*.py")) or [place]]
    texts = [file.read_text(encoding="utf-8") for file in files]
    return digest(texts, [metadata.version(name) for name in LIBRARIES], sys.version_info[:2])


def versions(packages: Iterable[str]) -> dict[str, str | None]:
    """The versions of these packages' distributions, and of all that those require."""
    todo = [name for package in packages for name in _distributions().get(package, ())]
    found: dict[str, str | None] = {}
    while todo:
        if (name := re.sub(r"[-_.]+", "-", todo.pop()).lower()) not in found:
            found[name] = version(name)
            required = (metadata.requires(name) if found[name] else None) or []
            todo += [re.split(r"[^\w.-]", line)[0] for line in required if ";" not in line]
    return found


def version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


_distributions = cache(metadata.packages_distributions)


def stamp(name: str) -> str | None:
    """A package's version or a file's hash. None if there is none."""
    if name.startswith(PACKAGE):
        return version(name.removeprefix(PACKAGE))
    try:
        info = os.stat(name)  # noqa: PTH116
        state = info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns
        return _hash_file(name, state) if stat.S_ISREG(info.st_mode) else None
    except (OSError, ValueError):
        return None


def stamp_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


@lru_cache(4096)
def _hash_file(name: str, state: tuple[int, ...]) -> str:
    with Path(name).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]
