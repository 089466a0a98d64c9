"""Completes studies: reuses what is stored, computes the rest and writes the reports."""

import dataclasses
import importlib
import time
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from sim.info import StudyInfo
from sim.report.folder import check_destination
from sim.run.chunks import Chunker
from sim.run.display import Display, Failures
from sim.run.pool import Pool
from sim.run.precision import next_counts
from sim.run.resources import count_workers, size_text
from sim.run.results import Results
from sim.run.store import Store
from sim.study import Piece, Row, Study

if TYPE_CHECKING:
    import pandas as pd

    from sim.report.api import Report
    from sim.run.cluster import Cluster

OUTPUTS = Path("outputs")


class Runner:
    """Keeps its workers from one study to the next."""

    def __init__(self, display: Display, needs_every_kernel: bool = False) -> None:
        self.display, self._must_compile = display, needs_every_kernel
        self.store = Store(OUTPUTS / "store")
        self.pool = Pool(1)
        self._clusters: dict[str, Cluster] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.pool.close()
        for cluster in self._clusters.values():
            cluster.close()

    def run(self, jobs: Sequence[tuple[Study, Path]]) -> list["Report"]:
        """Refuses before any work if it must refuse any of the studies."""
        workers = [count_workers(study) for study, _ in jobs]
        for _, folder in jobs:
            check_destination(folder)
        self.store.check_writable()
        finished = []
        for (study, folder), count in zip(jobs, workers, strict=True):
            self.pool.size = count
            finished.append((*self.complete(study), folder))
        if len(finished) > 2 and max(workers) > 1:
            self.pool.size = max(workers)
            return self.pool.map(_write_report, finished)
        self.pool.close()
        return [_write_report(*each) for each in finished]

    def complete(self, study: Study) -> tuple["pd.DataFrame", StudyInfo]:
        settings, info = study.settings, study.info
        for notice in study.notices:
            self.display.warn(notice)
        results = Results(study, self.store, self.display.warn)
        chunker, failures = Chunker(study.plan), Failures(study, self.display)
        counts = np.full(len(study.plan.trials), settings.replicates)
        total, missing = 0, results.missing(counts)
        while True:
            wanted, total = int(counts.sum()) - total, int(counts.sum())
            self.display.say(f"{info.name}: {account(wanted, missing, results)}")
            if missing.any():
                self._compute(study, missing, results, chunker, failures)
            if settings.target_mcse is None:
                return results.frame(counts), info
            more, short, cells = next_counts(study, results, counts)
            if (more == counts).all():
                break
            counts, missing = more, results.missing(more)
        note = (
            f"Each cell got from {counts.min()} to {counts.max()} replicates, aiming at a relative "
            f"standard error of {settings.target_mcse:g} in every method's MSE. {short} of {cells} "
            f"cells stopped short of it, at max_replicates = {settings.max_replicates}."
        )
        (self.display.warn if short else self.display.say)(note)
        return results.frame(counts), dataclasses.replace(info, notes=[note])

    def _compute(
        self,
        study: Study,
        missing: NDArray[np.bool_],
        results: Results,
        chunker: Chunker,
        failures: Failures,
    ) -> None:
        executor = self._executor(study)
        start = time.monotonic()
        if executor is self.pool:
            self.pool.start(int(missing.any(axis=1).sum()))
            importlib.import_module("sim.report.api")  # as slow as their start, so done meanwhile
            if self._must_compile:
                self.pool.compile_kernels()
                self._must_compile = False
        with results.saving(), self.display.progress(int(missing.sum())) as advance:

            def deliver(piece: Piece, rows: list[Row], seconds: float) -> None:
                results.add(rows)
                chunker.record(piece, seconds)
                failures.notice(rows)
                advance(len(rows))

            executor.run(study.plan, chunker.chunks(missing, executor.chunk_seconds), deliver)
        self.display.say(f"  computed in {duration_text(time.monotonic() - start)}")

    def _executor(self, study: Study) -> "Pool | Cluster":
        if (address := study.settings.scheduler) is None:
            if self.pool.size < (study.settings.n_jobs or 0):
                needs = size_text(study.worker_bytes)
                self.display.warn(f"Memory allows {self.pool.size} workers; each needs {needs}.")
            return self.pool
        if address not in self._clusters:
            from sim.run.cluster import Cluster

            self._clusters[address] = Cluster(address)
        if not self._clusters[address].size:
            self.display.warn(f"{address} has no workers yet; waiting for them.")
        return self._clusters[address]


def _write_report(*arguments: Any) -> "Report":
    from sim.report.api import write_report

    return write_report(*arguments)


def account(wanted: int, missing: NDArray[np.bool_], results: Results) -> str:
    count, stale = int(missing.sum()), results.count_stale(missing)
    because = f" ({stale:,} stored but stale: the code has changed)" if stale else ""
    return f"{wanted:,} fits, {wanted - count:,} reused, {count:,} to compute{because}"


def duration_text(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.1f} s"


def update_index(folders: Sequence[Path]) -> Path | None:
    """Rewrite outputs/index.html, unless every report went elsewhere."""
    from sim.report.api import write_index

    outputs = OUTPUTS.resolve()
    if any(outputs in folder.resolve().parents for folder in folders):
        return write_index(OUTPUTS)
    return None
