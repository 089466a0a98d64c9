"""`target_mcse`: how many replicates each cell needs, judged from those that it has."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sim.info import StudyInfo, summary_metrics
from sim.run.results import Counts
from sim.status import SUCCEEDED
from sim.study import Study

if TYPE_CHECKING:
    import pandas as pd

MARGIN = 1.1  # so that a cell just short of the target does not creep up on it
GROWTH = 4  # at most, since few replicates give a poor forecast
COCHRAN = 25  # times the squared skewness: the replicates that a mean's 95% interval needs


class Verdict(NamedTuple):
    counts: Counts  # wanted for each trial
    short: int  # cells that have not reached the target
    note: str


def first_count(study: Study) -> int:
    """A sample that has met no breakdown looks precise, so a small one is never trusted."""
    settings = study.settings
    least = min(settings.min_replicates, settings.max_replicates) if settings.target_mcse else 0
    return max(settings.replicates, least)


def judge(study: Study, fits: "pd.DataFrame", info: StudyInfo, counts: Counts) -> Verdict:
    """The methods of a cell get the same count, so that their comparisons stay paired."""
    settings = study.settings
    assert settings.target_mcse
    column, is_root = summary_metrics(info.metrics)[settings.target_metric]
    metric, is_share = info.metrics[column], fits[column].dtype == "boolean"
    is_natural = is_share or metric.statistic == "rate" or isinstance(metric.better, int | float)
    scale = settings.target_scale.replace("auto", "absolute" if is_natural else "relative")
    values = fits[column].astype(float).where(fits["status"].isin(SUCCEEDED)).to_numpy()
    _, cell = np.unique([trial.cell.identity for trial in study.plan.trials], return_inverse=True)
    worst = np.zeros(cell.max() + 1)
    starts = np.flatnonzero(fits["replicate"].to_numpy() == 0)
    for trial, own in zip(fits.index[starts], np.split(values, starts[1:]), strict=True):
        statistic = "root" if is_root else "share" if is_share else metric.statistic
        ratio = excess(own[~np.isnan(own)], statistic, scale == "relative", settings.target_mcse)
        worst[cell[trial]] = max(worst[cell[trial]], ratio)
    factor = np.where(worst > 1, np.minimum(worst * MARGIN, GROWTH), 1)[cell]
    wanted = np.minimum(np.ceil(counts * factor), settings.max_replicates).astype(np.int64)
    short = len(worst) if counts.max() < settings.min_replicates else int((worst > 1).sum())
    note = (
        f"Each cell got from {counts.min()} to {counts.max()} replicates, aiming at "
        f"a {'relative ' * (scale == 'relative')}standard error of {settings.target_mcse:g} "
        f"in every method's {settings.target_metric}, from at least {settings.min_replicates}. "
        f"{short} of {len(worst)} cells stopped short of it, at max_replicates = "
        f"{settings.max_replicates}."
    )
    return Verdict(wanted, short, note)


def excess(values: "np.ndarray", statistic: str, is_relative: bool, target: float) -> float:
    """How many times more replicates are needed. None help a method that always fails."""
    if (count := len(values)) < 2:
        return GROWTH * count
    if statistic in ("rms", "sd"):
        values = (values - values.mean() * (statistic == "sd")) ** 2
    centred, size = values - values.mean(), abs(values.mean())
    variance = max(centred @ centred / (count - 1), (statistic == "share") / count)
    if variance <= (1e-12 * size) ** 2:
        return 0.0
    # With rare breakdowns, this asks to see about 25 of them. A share has Wilson's interval.
    skewed = COCHRAN * np.mean((centred / variance**0.5) ** 3) ** 2 * (statistic != "share")
    if statistic in ("root", "rms", "sd"):  # the delta method
        variance, size = variance / (4 * size), np.sqrt(size)
    allowed = target * (size if is_relative else 1)
    return float(max(variance / allowed**2, skewed) / count) if allowed else GROWTH
