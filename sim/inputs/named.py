"""The files that options, commands and scripts name. Other programs read these unseen."""

import os
import re
import shutil
from collections.abc import Iterable
from os.path import isfile
from pathlib import Path
from typing import Any

SCRIPT = re.compile(r".+\.(py|r|sh|jl|m)", re.IGNORECASE)
# Compiled readers raise no event, so a text that names such a file counts as reading it.
NATIVE = re.compile(r".*\.(parquet|feather|arrow|h5|hdf5|nc|db|sqlite)", re.IGNORECASE)
NAMED = re.compile(
    rf"{SCRIPT.pattern}|{NATIVE.pattern}|.+\.(csv|tsv|mat|rds|rda|rdata)", re.IGNORECASE
)
DEPTH = 3  # of the folders that are searched


def files_ending(texts: Iterable[str]) -> list[str]:
    """The files that a name could be if it is put together, as f"data/{name}.parquet" is."""
    ends = tuple(Path(text).name for text in texts if NATIVE.fullmatch(text))
    found: list[str] = []
    for folder, inner, files in os.walk(os.curdir) if ends else ():
        is_made = {"manifest.json", "pyvenv.cfg"} & {*files}  # a report, or an environment
        deeper = not is_made and len(Path(folder).parts) < DEPTH
        inner[:] = [name for name in inner if deeper and name[0] != "." and name != "outputs"]
        found += [str(Path(folder, name)) for name in files if name.endswith(ends) and not is_made]
    return found


def words_of(command: Any) -> list[str]:
    parts = command if isinstance(command, list | tuple) else [command or ""]
    texts = [os.fsdecode(part) for part in parts]
    words = [word for text in texts for word in re.findall(r"""[^\s"'=<>;|(),]+""", text)]
    quoted = [word for text in texts for word in _quoted(text)]
    return [*texts, *words, *quoted, *filter(None, map(shutil.which, words[:1]))]


def _quoted(text: str) -> list[str]:
    return re.findall(r"""(?<=["'])[^"'\n]+(?=["'])""", text)


def texts_in(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in texts_in(item)]
    return [value] if isinstance(value, str) else []


def files_named(texts: Iterable[str]) -> list[str]:
    """The files that these texts name, and those that the scripts among them name or import."""
    found, todo = [], list(texts)
    while todo:
        name = todo.pop()
        if name in found or not isfile(name) or not Path(name).stat().st_size:  # noqa: PTH113
            continue
        found.append(name)
        if SCRIPT.fullmatch(name):
            text = Path(name).read_text(encoding="utf-8", errors="replace")
            imported = re.findall(r"^\s*(?:from|import) +([\w.]+)", text, re.MULTILINE)
            todo += filter(NAMED.fullmatch, words_of(text))
            todo += [str(Path(name).parent / f"{m.replace('.', '/')}.py") for m in imported]
    return found
