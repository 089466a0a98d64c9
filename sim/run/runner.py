"""Completes studies: reuses what is stored and computes the rest."""

import dataclasses
import time
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self

import numpy as np

from sim.info import StudyInfo
from sim.run.chunks import Chunker
from sim.run.display import Display, Failures
from sim.run.pool import Pool
from sim.run.precision import first_count, judge
from sim.run.resources import size_text
from sim.run.results import Counts, Mask, Results
from sim.run.store import Store
from sim.study import Piece, Row, Study

if TYPE_CHECKING:
    import pandas as pd

    from sim.run.cluster import Cluster

OUTPUTS = Path("outputs")


class Runner:
    """Keeps its workers from one study to the next. `meanwhile` is called while they start."""

    def __init__(
        self,
        display: Display,
        needs_every_kernel: bool = False,
        meanwhile: Callable[[], object] = lambda: None,
    ) -> None:
        self.display, self._must_compile, self._meanwhile = display, needs_every_kernel, meanwhile
        self.store = Store(OUTPUTS / "store")
        self.pool = Pool(1)
        self._clusters: dict[str, Cluster] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.pool.close()
        for cluster in self._clusters.values():
            cluster.close()

    def complete(self, study: Study) -> tuple["pd.DataFrame", StudyInfo]:
        for notice in study.notices:
            self.display.warn(notice)
        results = Results(study, self.store, self.display.warn)
        chunker, failures = (
            Chunker(study.plan, results.with_estimates),
            Failures(study, self.display),
        )

        def reach(counts: Counts) -> tuple["pd.DataFrame", StudyInfo]:
            if (missing := results.missing(counts)).any():
                self._compute(study, missing, results, chunker, failures)
            from sim.run.frame import tabulate

            return tabulate(study, results.fits(counts), counts)

        counts, total = np.full(len(study.plan.trials), first_count(study)), 0
        while True:
            account = results.account(int(counts.sum()) - total, missing := results.missing(counts))
            self.display.say(f"{study.info.name}: {account}")
            start = time.monotonic()
            if study.awaited and not total:  # one replicate shows a misspelt name
                reach(np.ones_like(counts))
            fits, info = reach(counts)
            if missing.any():
                self.display.say(f"  computed in {duration_text(time.monotonic() - start)}")
            verdict = judge(study, fits, info, counts) if study.settings.target_mcse else None
            if verdict is None or (verdict.counts == counts).all():
                break
            counts, total = verdict.counts, int(counts.sum())
        for note in info.notes:
            self.display.warn(note)
        if verdict:
            (self.display.warn if verdict.short else self.display.say)(verdict.note)
            info = dataclasses.replace(info, notes=[*info.notes, verdict.note])
        return fits.reset_index(drop=True), info

    def _compute(
        self, study: Study, missing: Mask, results: Results, chunker: Chunker, failures: Failures
    ) -> None:
        executor = self._executor(study)
        if executor is self.pool:
            self.pool.start(int(missing.any(axis=1).sum()))
            self._meanwhile()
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


def duration_text(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.1f} s"
