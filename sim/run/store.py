"""Finished fits, in Parquet shards that all runs share.

A run writes only shards of its own, each by an atomic rename, so runs need no lock.
"""

import contextlib
import functools
import os
import time
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sim.errors import ConfigError, RunError, explain
from sim.status import RETRIED

FORMAT = 2
SCHEMA = pa.schema(
    {
        "key": pa.int64(),
        "code": pa.int64(),
        "kept": pa.bool_(),
        "replicate": pa.int64(),
        "status": pa.string(),
        "message": pa.string(),
        "gap": pa.float64(),
        "n_iter": pa.int64(),
        "seconds": pa.float64(),
        "own": pa.string(),
        "inputs": pa.large_string(),
        "scoring": pa.large_string(),
        "values": pa.list_(pa.float64()),
        "remark": pa.string(),
        "estimate": pa.large_binary(),
    }
)
# What a row of format 1 lacks. Its `code` is that of an older huberlab, so it counts as stale.
ADDED = {"kept": False, "own": None, "inputs": "{}", "scoring": None, "remark": ""}
LIGHT = SCHEMA.remove(SCHEMA.get_field_index("estimate"))
# A dictionary for the other columns would be slow to make, and save nothing.
REPETITIVE = [name for name in LIGHT.names if name not in ("gap", "values")]
# The newest shard is rewritten until it is this large or old. That keeps files few, and bounds
# what the loss of one would cost.
SHARD_BYTES = 4 * 10**6
SHARD_SECONDS = 600
READ_ERRORS = OSError, ValueError, MemoryError, pa.ArrowException


class Store:
    def __init__(self, root: Path) -> None:
        self.folder = root / f"v{FORMAT}"
        self._shard: Path | None = None
        self._rows = SCHEMA.empty_table()
        self._opened = 0.0

    def check_writable(self) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ConfigError(f"cannot keep fits in {self.folder}: {error.strerror}") from None
        if not os.access(self.folder, os.W_OK):
            raise ConfigError(f"cannot keep fits in {self.folder}: it is read-only")

    def read(self, keys: Sequence[int], warn: Callable[[str], None], repair: bool) -> pa.Table:
        """The rows with these keys, oldest first. `shard` and `place` stand for their estimates."""
        wanted = pa.array(keys, pa.int64())
        shards = sorted(self.folder.parent.glob(f"v[1-{FORMAT}]/*.parquet"))
        self.estimates = functools.lru_cache(16)(
            lambda shard: _guarded(shards[shard], _estimates, warn, repair)
        )
        tables = [_placed(LIGHT.empty_table(), 0)]
        for number, shard in enumerate(shards):
            read = functools.partial(_rows, keys=wanted, number=number)
            if (table := _guarded(shard, read, warn, repair)) is not None:
                tables.append(table)
        return pa.concat_tables(tables)

    def append(self, rows: pa.Table) -> None:
        """Save all of the rows or none. Errors and time-outs are left out, to be tried again."""
        rows = rows.filter(pc.invert(pc.is_in(rows["status"], pa.array(RETRIED))))
        if not rows.num_rows:
            return
        age = time.monotonic() - self._opened
        if self._shard is None or self._rows.nbytes >= SHARD_BYTES or age > SHARD_SECONDS:
            name = f"{time.time_ns():020d}-{uuid.uuid4().hex[:12]}.parquet"
            self._shard, self._rows = self.folder / name, SCHEMA.empty_table()
            self._opened = time.monotonic()
        table = pa.concat_tables([self._rows, rows]).combine_chunks()
        temporary = self._shard.with_suffix(".tmp")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with temporary.open("wb") as file:
                pq.write_table(table, file, use_dictionary=REPETITIVE, write_page_checksum=True)
                file.flush()
                os.fsync(file.fileno())
            try:
                temporary.replace(self._shard)
            except PermissionError:  # on Windows, while another run reads the shard
                self._shard = self._shard.with_stem(f"{self._shard.stem}+")
                temporary.replace(self._shard)
        except OSError as error:
            with contextlib.suppress(OSError):
                temporary.unlink()
            raise RunError(
                f"cannot save fits in {self.folder}: {error.strerror or error}"
            ) from None
        self._rows = table


def _guarded(
    shard: Path, read: Callable[[pq.ParquetFile], Any], warn: Callable[[str], None], repair: bool
) -> Any:
    """None if the shard cannot be read. Only one whose bytes are wrong is set aside."""

    def parse(source: Any) -> Any:
        return read(pq.ParquetFile(source, page_checksum_verification=True))

    # Through one handle, since the run that writes the shard may replace it meanwhile.
    with contextlib.suppress(*READ_ERRORS), pa.OSFile(str(shard)) as file:
        return parse(file)
    try:
        content = shard.read_bytes()
    except FileNotFoundError:  # another run has just set it aside
        return None
    except (OSError, MemoryError) as error:
        warn(f"{shard} cannot be read now ({explain(error)}); its fits are recomputed as needed.")
        return None
    try:
        return parse(pa.BufferReader(content))
    except READ_ERRORS as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise RunError(f"cannot read {shard}: {explain(error)}") from None
        reason = str(error).partition("\n")[0][:80]
        warn(f"{shard} is damaged ({reason}); its fits are recomputed as needed.")
        if repair:
            with contextlib.suppress(OSError):
                shard.replace(shard.with_suffix(".damaged"))
        return None


def _rows(file: pq.ParquetFile, keys: pa.Array, number: int) -> pa.Table:
    first_format = [field for field in LIGHT if field.name not in ADDED]
    if not any(file.schema_arrow.equals(pa.schema(each)) for each in (SCHEMA, first_format)):
        raise ValueError("unexpected columns")
    wanted = pc.is_in(file.read(["key"], use_threads=False)["key"], keys)
    if len(wanted) != file.metadata.num_rows:
        raise ValueError("rows are missing")
    if not pc.any(wanted).as_py():
        return None
    table = file.read([n for n in LIGHT.names if n in file.schema_arrow.names], use_threads=False)
    table.validate(full=True)
    for name in ADDED.keys() - table.column_names:
        filler = pa.scalar(ADDED[name], LIGHT.field(name).type)
        table = table.append_column(name, pa.repeat(filler, table.num_rows))
    return _placed(table.select(LIGHT.names).cast(LIGHT), number).filter(wanted)


def _placed(table: pa.Table, shard: int) -> pa.Table:
    table = table.append_column("shard", pa.array(np.full(table.num_rows, shard, np.int64)))
    return table.append_column("place", pa.array(np.arange(table.num_rows, dtype=np.int64)))


def _estimates(file: pq.ParquetFile) -> pa.ChunkedArray:
    return file.read(["estimate"], use_threads=False)["estimate"]
