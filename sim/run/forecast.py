"""The dry run: a study's grid, what is stored, and the time that the rest should take."""

import threading
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sim.errors import RunError
from sim.run.chunks import Chunker
from sim.run.display import Display
from sim.run.pool import Pool
from sim.run.precision import first_count
from sim.run.resources import count_workers, size_text
from sim.run.results import Results
from sim.run.runner import OUTPUTS, duration_text
from sim.run.store import Store
from sim.study import Piece, Row, Study

PILOT_SECONDS = 10
PILOT_REPLICATES = 3


def forecast(study: Study, folder: Path, display: Display) -> None:
    """Writes nothing."""
    info, settings, workers = study.info, study.settings, count_workers(study)
    results = Results(study, Store(OUTPUTS / "store"), display.warn)
    counts = np.full(len(study.plan.trials), first_count(study))
    missing = results.missing(counts)
    display.say(f"{info.name}: {results.account(int(counts.sum()), missing)}")
    for name, levels in (info.swept | {"method": list(info.methods)}).items():
        display.say(f"  {name}: {', '.join(map(str, levels))}")
    display.say(f"  fixed: {', '.join(f'{name}={level}' for name, level in info.fixed.items())}")
    more = f", then up to {settings.max_replicates} as needed" if settings.target_mcse else ""
    display.say(f"  replicates: {counts[0]}{more}")
    display.say(f"  memory: about {size_text(max(study.worker_bytes, 10**6))} of data a worker")
    display.say(f"  report: {folder}")
    if missing.any():
        seconds, complete = _pilot(study, results, missing, workers)
        workers = min(workers, int(missing.sum()))
        display.say(
            f"  expected time: {'about' if complete else 'more than'} "
            f"{duration_text(seconds / workers)} with n_jobs={workers}, plus start-up and report"
        )


def _pilot(
    study: Study, results: Results, missing: NDArray[np.bool_], workers: int
) -> tuple[float, bool]:
    """The seconds for all missing fits, from timing a few, and whether each kind was timed."""
    pace = np.full(missing.shape[1], np.inf)
    sample = missing & (missing.cumsum(axis=0) <= PILOT_REPLICATES)
    pool, spent = Pool(workers), [0.0]
    timer = threading.Timer(PILOT_SECONDS, pool.close)

    def deliver(piece: Piece, rows: list[Row], seconds: float) -> None:
        trials = list(piece.trials)
        pace[trials] = np.minimum(pace[trials], seconds / len(trials))  # the first runs cold
        spent[0] += seconds

    try:
        if any(trial.solver for trial in study.plan.trials):
            pool.compile_kernels()
        pool.size = 1
        pool.run(study.plan, [[]], deliver)  # start-up and compilation are not on the clock
        timer.start()
        groups = Chunker(study.plan).pieces(sample)
        pool.run(study.plan, ([*map(results.with_estimates, each)] for each in groups), deliver)
    except RunError:
        if not pool.closed:
            raise
    finally:
        timer.cancel()
        pool.close()
    counts = missing.sum(axis=0)
    timed = np.isfinite(pace)
    untimed = counts[~timed & (counts > 0)]
    # The fit that was cut off took at least the rest of the pilot's time.
    at_least = max(PILOT_SECONDS - spent[0], 0) * untimed.min() if len(untimed) else 0
    return float(pace[timed] @ counts[timed] + at_least), not len(untimed)
