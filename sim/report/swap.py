"""Replaces a set of files in a folder, whole or not at all, and leaves its other files alone.

The old files move aside before any new one moves in. The manifest is the first to go and the last
to come, and until it has come the swap can be undone: at once after an error, and by the next
holder of the lock after a kill.
"""

import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

MANIFEST, LOCK, STAGE = "manifest.json", ".huberlab-lock", ".huberlab-swap"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait until no other process is writing to the folder, and keep it so."""
    from filelock import FileLock  # slow to import

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / LOCK):
        _settle(folder)
        yield


def replace_files(folder: Path, old: Collection[str], new: Mapping[str, bytes]) -> None:
    """Needs the lock. `new` holds the manifest, whose `files` lists the others."""
    incoming, outgoing = folder / STAGE / "new", folder / STAGE / "old"
    try:
        incoming.mkdir(parents=True)
        for name, content in new.items():
            write(incoming / name, content)
        outgoing.mkdir()
        for path in sorted(folder.iterdir(), key=lambda path: path.name != MANIFEST):
            if path.name in old and path.is_file():
                path.replace(outgoing / path.name)
        for name in sorted(new, key=lambda name: name == MANIFEST):
            (incoming / name).replace(folder / name)
    finally:
        _settle(folder)


def _settle(folder: Path) -> None:
    """Undo an unfinished swap, and clear away any swap's remains."""
    incoming, outgoing = folder / STAGE / "new", folder / STAGE / "old"
    if outgoing.is_dir() and (incoming / MANIFEST).exists():
        names = json.loads((incoming / MANIFEST).read_bytes())["files"]
        for path in list(folder.iterdir()):
            if path.name in names and not (incoming / path.name).exists():
                path.replace(incoming / path.name)
        for path in sorted(outgoing.iterdir(), key=lambda path: path.name == MANIFEST):
            path.replace(folder / path.name)
        outgoing.rmdir()
    shutil.rmtree(folder / STAGE, ignore_errors=True)


def write(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
