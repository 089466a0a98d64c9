"""Runs studies and writes their reports."""

import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sim.report.folder import check_destination
from sim.run.display import Display
from sim.run.resources import count_workers
from sim.run.runner import OUTPUTS, Runner
from sim.run.worker import keeping_start_method
from sim.study import Study

if TYPE_CHECKING:
    from sim.report.api import Report


def run_and_report(
    jobs: Sequence[tuple[Study, Path]], display: Display, needs_every_kernel: bool = False
) -> list["Report"]:
    """Refuses before any work if it must refuse any of the studies."""
    workers = [count_workers(study) for study, _ in jobs]
    for _, folder in jobs:
        check_destination(folder)
    with keeping_start_method(), Runner(display, needs_every_kernel, meanwhile=_reports) as runner:
        runner.store.check_writable()
        finished = []
        for (study, folder), count in zip(jobs, workers, strict=True):
            runner.pool.size = count
            finished.append((*runner.complete(study), folder))
        if len(finished) > 2 and max(workers) > 1:
            runner.pool.size = max(workers)
            return runner.pool.map(_write_report, finished)
    return [_write_report(*each) for each in finished]


def update_index(folders: Sequence[Path]) -> Path | None:
    """Rewrite outputs/index.html, unless every report went elsewhere."""
    from sim.report.api import write_index

    outputs = OUTPUTS.resolve()
    if any(outputs in folder.resolve().parents for folder in folders):
        return write_index(OUTPUTS)
    return None


def _reports() -> None:
    importlib.import_module("sim.report.api")  # as slow as the workers' start


def _write_report(*arguments: Any) -> "Report":
    from sim.report.api import write_report

    return write_report(*arguments)
