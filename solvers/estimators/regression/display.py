"""The diagnostic plot."""

from typing import Any, Self

import numpy as np

from solvers.estimators._types import Array, Mask
from solvers.estimators.regression.estimator import SortedHuberRegressor

LINEAR_RANGE = 3.0
MOST_NAMES = 8


class OutlierMapDisplay:
    """Each label's standardised residual against its row's leverage, with the flags.

    Make one by `from_estimator`. `plot` sets `ax_`, `figure_`, and the two scatters `kept_` and
    `flagged_`. The vertical axis is linear within ±3 and logarithmic beyond.
    """

    def __init__(
        self, *, leverage: Array, residuals: Array, flagged: Mask, names: Any = None
    ) -> None:
        self.leverage = leverage
        self.residuals = residuals
        self.flagged = flagged
        self.names = names

    @classmethod
    def from_estimator(
        cls, estimator: SortedHuberRegressor, X: Any, y: Any, *, ax: Any = None
    ) -> Self:
        """Plot a fitted regressor on the data that it saw. A data frame's index names the rows."""
        return cls(
            leverage=estimator.leverage(X, y),
            residuals=estimator.standardised_residuals_,
            flagged=estimator.outlier_mask_,
            names=X.index if hasattr(X, "iloc") else None,
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        from matplotlib import pyplot, ticker

        if ax is None:
            ax = pyplot.subplots(layout="constrained")[1]
        x, y, flagged = self.leverage, self.residuals, self.flagged
        ax.set_yscale("symlog", linthresh=LINEAR_RANGE)
        heights = np.r_[LINEAR_RANGE, 10.0 ** np.arange(1, np.log10(np.nanmax(np.abs(y)) + 1) + 1)]
        ax.yaxis.set_major_locator(ticker.FixedLocator([*-heights[::-1], 0, *heights], nbins=12))
        ax.yaxis.set_major_formatter(lambda value, _: f"{value:g}".replace("-", "−"))
        ax.xaxis.set_major_locator(ticker.MaxNLocator(5))
        for height in (-LINEAR_RANGE, LINEAR_RANGE):
            ax.axhline(height, color="0.6", linestyle=":", linewidth=1)
        self.kept_ = ax.scatter(x[~flagged], y[~flagged], s=16, color="#0072B2", label="kept")
        self.flagged_ = ax.scatter(
            x[flagged], y[flagged], s=30, color="#D55E00", marker="x", label="flagged"
        )
        if np.count_nonzero(flagged) <= MOST_NAMES:
            for row in np.flatnonzero(flagged):
                name = str(row if self.names is None else self.names[row])
                style = {"textcoords": "offset points", "fontsize": "small", "parse_math": False}
                ax.annotate(name, (x[row], y[row]), (4, 3), **style)
        ax.set(xlabel="Leverage among the kept rows", ylabel="Standardised residual")
        ax.legend()
        self.ax_, self.figure_ = ax, ax.figure
        return self
