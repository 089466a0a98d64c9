"""Finished fits, in Parquet shards that all runs share.

A run writes only shards of its own, each by an atomic rename, so runs need no lock.
"""

import contextlib
import os
import time
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sim.errors import ConfigError, RunError

FORMAT = 1
SCHEMA = pa.schema(
    {
        "key": pa.int64(),
        "code": pa.int64(),
        "replicate": pa.int64(),
        "status": pa.string(),
        "message": pa.string(),
        "gap": pa.float64(),
        "n_iter": pa.int64(),
        "seconds": pa.float64(),
        "values": pa.list_(pa.float64()),
    }
)
# A dictionary for the other columns would be slow to make, and save nothing.
REPETITIVE = ["key", "code", "replicate", "status", "message", "n_iter", "seconds"]
RETRIED = ("error", "timeout")
# The newest shard is rewritten until it is this large or old. That keeps files few, and bounds
# what the loss of one would cost.
SHARD_ROWS = 20_000
SHARD_SECONDS = 600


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
        """The rows with these keys, oldest first."""
        wanted = pa.array(keys, pa.int64())
        tables = [SCHEMA.empty_table()]
        for shard in sorted(self.folder.glob("*.parquet")):
            try:
                tables.append(_read_shard(shard, wanted))
            except FileNotFoundError:  # another run has just set it aside
                continue
            except (OSError, ValueError, pa.ArrowException) as error:
                reason = str(error).partition("\n")[0][:80]
                warn(f"{shard} is damaged ({reason}); its fits are recomputed as needed.")
                if repair and not isinstance(error, PermissionError):
                    with contextlib.suppress(OSError):
                        shard.replace(shard.with_suffix(".damaged"))
        return pa.concat_tables(tables)

    def append(self, rows: pa.Table) -> None:
        """Save all of the rows or none. Errors and time-outs are left out, to be tried again."""
        rows = rows.filter(pc.invert(pc.is_in(rows["status"], pa.array(RETRIED))))
        if not rows.num_rows:
            return
        age = time.monotonic() - self._opened
        if self._shard is None or self._rows.num_rows >= SHARD_ROWS or age > SHARD_SECONDS:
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


def _read_shard(shard: Path, keys: pa.Array) -> pa.Table:
    # Through one handle, since the run that writes the shard may replace it meanwhile.
    with pa.OSFile(str(shard)) as handle:
        file = pq.ParquetFile(handle, page_checksum_verification=True)
        if not file.schema_arrow.equals(SCHEMA):
            raise ValueError("unexpected columns")
        wanted = pc.is_in(file.read(["key"], use_threads=False)["key"], keys)
        if len(wanted) != file.metadata.num_rows:
            raise ValueError("rows are missing")
        if not pc.any(wanted).as_py():
            return SCHEMA.empty_table()
        table = file.read(use_threads=False)
        table.validate(full=True)
        return table.filter(wanted).cast(SCHEMA)
