"""Six published studies, and how our numbers compare with those that docs/gallery.md cites."""

from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent
STUDIES = {file.stem: file for file in sorted(FOLDER.glob("*/*.yaml"))}
LIMIT = 4  # joint standard errors


def compare(study, fits, summary):
    """Each published number whose cell was run, with ours and whether the two agree."""
    published = pd.read_csv(FOLDER / "published.csv").query("study == @study")
    rows = []
    for row in published.itertuples():
        found = summary.query(f"({row.where}) and metric == @row.metric")
        if found.empty:
            continue
        if row.statistic == "boundary":
            ours, mcse = _boundary(fits.query(row.where))
        else:
            error = "mcse" if row.statistic == "value" else f"{row.statistic}_mcse"
            ((ours, mcse),) = found[[row.statistic, error]].to_numpy(float)
        excess = ours - row.published if row.claim == "at most" else abs(ours - row.published)
        agrees = excess <= LIMIT * np.hypot(row.se, np.nan_to_num(mcse))
        rows.append((row.where, row.metric, row.claim, row.published, ours, mcse, agrees))
    columns = ["where", "metric", "claim", "published", "ours", "mcse", "agrees"]
    return pd.DataFrame(rows, columns=columns)


def _boundary(fits):
    """Midway between the last success and the first failure, on an evenly spaced grid of ε."""
    levels = np.unique(fits["epsilon"])
    step = levels[1] - levels[0]
    successes = (fits["relative_error"] < 1e-3).groupby(fits["replicate"]).sum()
    ends = levels[0] + step * (successes - 0.5)
    return ends.mean(), np.hypot(ends.sem(), step / 12**0.5)
