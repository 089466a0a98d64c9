"""Reads a real design from a CSV, Parquet or .npy file, and says what is wrong with a bad one."""

import codecs
import io
import re
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sim.declare import Array
from sim.inputs.versions import stamp

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 2 * 10**9


def read_table(path: str, header: bool | None, drop: list[str] | None, standardise: bool) -> Array:
    """`header` None means that a first line of text is one. The result is read-only."""
    if not Path(path).is_file():
        raise ValueError(f"there is no file {path}")
    if Path(path).stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_BYTES / 1e9:g} GB")
    try:
        return _read(path, stamp(path), header, tuple(drop or ()), standardise)
    except (ValueError, OSError, EOFError) as error:
        raise ValueError(f"{path}: {' '.join(str(error).split())}") from None


@lru_cache(4)
def _read(
    path: str, version: str | None, header: bool | None, drop: tuple[str, ...], standardise: bool
) -> Array:
    import pandas as pd

    suffix = Path(path).suffix.lower()
    if suffix == ".npy":
        frame = pd.DataFrame(np.load(path)).rename(columns=lambda place: place + 1)
    elif suffix in (".parquet", ".pq"):
        frame = pd.read_parquet(path)
    elif suffix in (".csv", ".tsv", ".txt", ".dat"):
        frame = _read_text(Path(path).read_bytes(), header)
    else:
        raise ValueError("expected a .csv, .tsv, .txt, .parquet or .npy file")
    frame.columns = frame.columns.map(str)
    if absent := [name for name in drop if name not in frame]:
        raise ValueError(f"there is no column {absent[0]!r} to drop")
    frame = frame.drop(columns=list(drop))
    if frame.empty:
        raise ValueError("it has no numbers")
    table = np.column_stack([_numbers(str(name), column) for name, column in frame.items()])
    if standardise:
        if len(constant := frame.columns[np.ptp(table, axis=0) == 0]):
            raise ValueError(f"the column {constant[0]!r} is constant; name it in design.drop")
        table = (table - table.mean(axis=0)) / table.std(axis=0)
    table.setflags(write=False)
    return table


def _read_text(content: bytes, header: bool | None) -> Any:
    import pandas as pd

    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_wide else "utf-8-sig", "replace")
    text = re.sub(r"\A(# .*\n)+", "", text)  # as NumPy writes comments
    line = re.sub('"[^"]*"', "x", text.strip().partition("\n")[0].partition("\r")[0])
    separator = next((mark for mark in "\t;," if mark in line), r"\s+")
    try:
        cells = pd.read_csv(
            io.StringIO(text), sep=separator, header=None, dtype=str, na_filter=False
        )
    except pd.errors.ParserError as error:
        cause = str(error).rpartition(": ")[2].strip()
        raise ValueError(
            f"{cause}. The first line must be the header, with a heading for each column"
        ) from None
    cells = cells.fillna("").apply(lambda column: column.str.strip())
    cells = cells.loc[(cells != "").any(axis=1), (cells != "").any(axis=0)]
    if separator == ";" and not cells.iloc[1:].stack().str.contains(".", regex=False).any():
        cells = cells.replace(r"^([-+]?\d*),(\d)", r"\1.\2", regex=True)  # as by R's write.csv2
    first = cells.iloc[0]
    numbers = pd.to_numeric(first.str.replace(",", "."), errors="coerce")
    if header is None:
        is_word = numbers.isna() & ~first.str.lower().isin(
            ["", "na", "nan", "null", "true", "false"]
        )
        header = bool(is_word.any())
        counts = numbers.dropna().diff().iloc[1:]
        if (header and numbers.notna().any()) or (len(counts) and (counts == 1).all()):
            raise ValueError("is its first line a header? Set design.header to true or false")
    if not header:
        return cells.rename(columns=lambda place: place + 1)
    # R and pandas write the rows' names under an empty heading.
    return cells.set_axis(list(first), axis=1).iloc[1:, int(first.iloc[0] == "") :]


def _numbers(name: str, column: "pd.Series") -> Array:
    import pandas as pd

    try:
        if column.dtype.kind in "cmM" or isinstance(column.dtype, pd.CategoricalDtype):
            raise ValueError
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    except (ValueError, TypeError):
        values = pd.to_numeric(column.astype(str), errors="coerce").to_numpy(dtype=np.float64)
        if np.isfinite(values).all():
            raise ValueError(
                f"the column {name!r} is of type {column.dtype}, not numbers"
            ) from None
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        found = column.iloc[bad[0]]
        has_comma = re.fullmatch(r"[-+]?[\d.]+,[\d,]+", str(found))
        advice = "write 1234.5, with no comma" if has_comma else "design.drop leaves out a column"
        advice += ", and only the header may stand above the numbers" * int(bad[0] == 0)
        raise ValueError(
            f"the column {name!r} has {str(found)!r} in data row {bad[0] + 1}; {advice}"
        )
    return values
