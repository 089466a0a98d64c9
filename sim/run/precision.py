"""`target_mcse`: how many replicates each cell needs, judged from those that it has."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sim.run.results import Counts, Results
from sim.status import SUCCEEDED
from sim.study import Study

MARGIN = 1.1  # so that a cell just short of the target does not creep up on it
GROWTH = 4  # at most, since few replicates give a poor forecast


def next_counts(study: Study, results: Results, counts: Counts) -> tuple[Counts, int, int]:
    """The replicates wanted for each trial, the cells still short of the target, and all cells.

    The methods of a cell get the same count, so that their comparisons stay paired.
    """
    settings, columns = study.settings, results.columns(counts)
    assert settings.target_mcse
    good = pc.is_in(columns["table"]["status"], pa.array(SUCCEEDED)).to_numpy()
    trial, errors = columns["trial"][good], columns["squared_error"][good]
    used = np.bincount(trial, minlength=len(counts))
    with np.errstate(all="ignore"):
        mean = np.bincount(trial, errors, len(counts)) / used
        variance = np.bincount(trial, (errors - mean[trial]) ** 2, len(counts)) / (used - 1)
        # More replicates cannot help a method that always fails, or one that is always exact.
        excess = np.nan_to_num(variance / used / (mean * settings.target_mcse) ** 2, posinf=GROWTH)
    excess[used == 1] = GROWTH
    _, cell = np.unique([each.cell.key for each in study.plan.trials], return_inverse=True)
    worst = np.zeros(cell.max() + 1)
    np.maximum.at(worst, cell, excess)
    factor = np.where(worst > 1, np.minimum(worst * MARGIN, GROWTH), 1)[cell]
    wanted = np.minimum(np.ceil(counts * factor), settings.max_replicates).astype(np.int64)
    return wanted, int((worst > 1).sum()), len(worst)
