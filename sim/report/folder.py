"""The report folder on disk: its manifest, and replacing it without touching other files."""

import json
import math
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from sim.config.figures import FigureSpec, RateSpec, ReportError
from sim.info import LawInfo, MethodInfo, MetricInfo, StudyInfo

FORMAT = "huberlab-report"
VERSION = 1
MANIFEST, FITS, PAGE = "manifest.json", "fits.parquet", "index.html"
SUMMARY, DIFFERENCES = "summary.csv", "differences.csv"
_FIXED_NAMES = (MANIFEST, FITS, PAGE, SUMMARY, DIFFERENCES)
_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ReportError(
            f"{folder} is not a report folder: {MANIFEST}: {error.strerror}"
        ) from None
    except ValueError as error:
        raise ReportError(f"{path} is damaged: {error}") from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise ReportError(f"{path} is not the manifest of a huberlab report")
    if manifest.get("version") != VERSION:
        raise ReportError(
            f"{folder} has report format {manifest.get('version')}, and this huberlab reads "
            f"format {VERSION}; upgrade huberlab"
        )
    return manifest


def read_study(folder: Path) -> StudyInfo:
    manifest = read_manifest(folder)
    try:
        study = manifest["study"]
        parts = {
            "config": manifest["config"],
            "laws": {name: LawInfo(**law) for name, law in study["laws"].items()},
            "methods": {name: MethodInfo(**method) for name, method in study["methods"].items()},
            "metrics": {
                name: MetricInfo(metric) if isinstance(metric, str) else MetricInfo(**metric)
                for name, metric in study["metrics"].items()
            },
            "figures": {
                name: FigureSpec(**figure | {"rates": [RateSpec(**r) for r in figure["rates"]]})
                for name, figure in study["figures"].items()
            },
        }
        return StudyInfo(**study | parts)
    except (KeyError, TypeError, AttributeError) as error:
        raise ReportError(f"{folder / MANIFEST} is damaged: {error!r}") from None


def _owned(folder: Path) -> set[str]:
    """The files that the report in this folder wrote."""
    try:
        return {MANIFEST, *read_manifest(folder).get("files", [])}
    except ReportError:
        return set()


def foreign_files(folder: Path) -> set[str]:
    """The names that a report must leave alone, in lower case as some file systems compare them."""
    # Listed before the manifest is read, since another run announces its files there first.
    present = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
    return {name.casefold() for name in present - _owned(folder)}


def check_destination(out: Path) -> None:
    """Refuse a folder that cannot take a report, or only at the cost of someone else's files."""
    try:
        nearest = next(path for path in (out, *out.absolute().parents) if path.exists())
        if not nearest.is_dir():
            raise ReportError(f"out: {nearest} is a file, not a folder")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise ReportError(f"out: {nearest} is not writable")
        clashes = sorted(foreign_files(out).intersection(_FIXED_NAMES))
    except OSError as error:
        raise ReportError(f"out: {out}: {error.strerror}") from None
    if clashes:
        raise ReportError(
            f"out: {out} holds {', '.join(clashes)}, which no report that this huberlab can read "
            "accounts for; move them or choose another folder"
        )


def free_stem(name: str, taken: Collection[str]) -> str:
    """A portable file name, without its suffix, that clashes with none of the `taken` files."""
    stem = re.sub(r"[^\w-]+", "_", name).strip("_-")[:50] or "figure"
    stem += "_" * bool(_WINDOWS_DEVICES.fullmatch(stem))
    used = {Path(file).stem.casefold() for file in (*taken, *_FIXED_NAMES)}
    choices = [stem, *(f"{stem}-{count}" for count in range(2, len(used) + 2))]
    return next(choice for choice in choices if choice.casefold() not in used)


def publish(out: Path, files: Mapping[str, bytes], manifest: dict[str, Any]) -> None:
    """Replace the folder's report. An earlier one stays whole until the new one is on disk."""
    check_destination(out)
    out.mkdir(parents=True, exist_ok=True)
    obsolete = _owned(out) - {MANIFEST, *files}

    def listing(names: Collection[str]) -> bytes:
        content = {"format": FORMAT, "version": VERSION, **manifest, "files": sorted(names)}
        words = json.dumps(_finite(content), indent=1, ensure_ascii=False, default=str)
        return f"{words}\n".encode(errors="backslashreplace")

    # The manifest goes first and lists old and new, so an interruption leaves no file disowned.
    write_together(out, {MANIFEST: listing({*files, *obsolete}), **files})
    for path in out.iterdir():
        if path.name in obsolete and path.is_file() and not _is_among(path, files):
            path.unlink(missing_ok=True)
    write_together(out, {MANIFEST: listing(files)})


def _is_among(path: Path, names: Collection[str]) -> bool:
    """Whether a file system that ignores case takes this file for one of those."""
    twins = [name for name in names if name.casefold() == path.name.casefold()]
    return any(path.samefile(path.with_name(name)) for name in twins)


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so these are written as text."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def write_together(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write every file under a temporary name, and only then rename them all."""
    drafts = {name: folder / f".{name}.{os.getpid()}.tmp" for name in files}
    try:
        for name, draft in drafts.items():
            with draft.open("wb") as file:
                file.write(files[name])
                file.flush()
                os.fsync(file.fileno())
        for name, draft in drafts.items():
            draft.replace(folder / name)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
