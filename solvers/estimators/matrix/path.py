"""A warm-started path of falling levels, followed for as long as the fits predict better.

Levels are in units of the labels' spread. The path runs on all labels, or on several training sets
side by side.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from solvers.estimators._types import Mask
from solvers.estimators.matrix.candidates import Candidate, Fitter, Solved
from solvers.estimators.matrix.residuals import CAP
from solvers.estimators.matrix.sample import WILD
from solvers.estimators.matrix.scores import Score

TIED_FLOOR = 0.3  # the least noise scale for tied labels, which a constant would fit exactly
MOST_STEPS = 40
FEW_LABELS = 300
LARGEST_DROP = 30.0  # of the scale in one step, so that a warm start stays useful
RATIO_STEP = 1.4  # the factor by which the ratio of level to knee falls to one
PATTERN_SHARE = 0.4  # of an error's sign that a pattern must explain for its label to stay


@dataclass(frozen=True)
class Step:
    knee: float
    level: float
    solved: list[Solved]  # on each training set

    def is_stiff(self) -> bool:
        """Once most residuals pass the knee, only the ratio of level to knee moves the fit."""
        return self.level > 1.1 * self.knee


class Choice(NamedTuple):
    step: Step
    fit: Candidate  # on the first training set
    score: Score


def walk(folds: Sequence[Fitter], alpha: float | None = None) -> list[Choice]:
    """Return the penalised fit and the refit of each step. With `alpha`, only the scale moves."""
    sample, floor = folds[0].sample, folds[0].floor
    n = len(sample.y)
    # A lower knee keeps many coefficients from fitting the outliers before those are found.
    balance = min(1 + sample.design.size / n, RATIO_STEP)
    balance, level = (balance, 1.0) if alpha is None else (1.0, alpha)
    step = Step(1 / balance, level, [_first_solve(fold, 1 / balance, level) for fold in folds])
    path: list[Choice] = []
    misses = 0
    while True:
        path += _choices(folds, step)
        leader, noise, last = best_of(path[-2:]).fit, best_of(path).score.scale, step.knee * balance
        if alpha is None:
            scale = max(leader.noise.scale * (1 - leader.leverage), last / LARGEST_DROP, floor)
            ratio = step.level / step.knee
            ratio = min(ratio, max(ratio / RATIO_STEP, 1.0))
            level = min(step.level / 2, ratio * scale / balance)
            has_arrived = last < 1.5 * noise and not step.is_stiff()
            done = noise <= floor < TIED_FLOOR or level < noise / 2000
            misses = misses + 1 if has_arrived and not _is_promising(path) else 0
            # Scores of few labels are noisy, so one miss is not enough there.
            done |= misses > (n < FEW_LABELS and path[-2].fit.leverage < 0.5)
        else:
            scale = max(leader.scale, last / LARGEST_DROP, floor)
            level, done = alpha * scale, abs(scale / last - 1) < 0.02
        if done or len(path) >= 2 * MOST_STEPS:
            return path
        solved = [
            fold.solved(scale / balance, level, trusted_rows(fold, each.penalised, step), each.fit)
            for fold, each in zip(folds, step.solved, strict=True)
        ]
        if solved[0].penalised.dof < (n / 10 if sample.is_entries else 1):
            return path  # it all but interpolates, so it cannot tell outliers from the rest
        step = Step(scale / balance, level, solved)


def best_of(choices: Sequence[Choice]) -> Choice:
    scale = min(each.score.scale for each in choices)
    return min(reversed(choices), key=lambda each: each.score.loss(scale))


def trusted_rows(fitter: Fitter, penalised: Candidate, step: Step) -> Mask:
    """Return the labels for the next solve: all but those that this one gave up on.

    A refit's verdict would not do. It may lack a rare feature that a lower level brings in, and a
    feature whose rows are all set aside never returns.
    """
    errors, gross = penalised.errors, penalised.noise.gross & fitter.refit
    if fitter.sample.is_entries:
        # A bright or rough region of a matrix looks gross to a stiff fit, and is worth keeping.
        spread = max(float(penalised.parts.std()), 1.0)
        gross &= np.abs(errors) > (WILD if step.is_stiff() else spread)
    elif gross.any():
        # Errors whose signs follow a pattern, such as a rare feature's, may be signal after all.
        signs = np.sign(errors) * (gross & (np.abs(errors) < WILD))
        gross &= signs * fitter.pattern(signs * fitter.training) < PATTERN_SHARE
    return ~gross


def _choices(folds: Sequence[Fitter], step: Step) -> list[Choice]:
    choices = []
    for fits in ([each.penalised for each in step.solved], [each.refitted for each in step.solved]):
        score = Score.left_out(fits[0]) if folds[0].test is None else Score.held_out(folds, fits)
        choices.append(Choice(step, fits[0], score))
    return choices


def _is_promising(path: list[Choice]) -> bool:
    """Whether the last step led, or the penalised fits improve fast enough to overtake the best."""
    if len(path) == 2:
        return True
    earlier, best = best_of(path[:-2]).score, best_of(path).score
    penalised, before = path[-2].score, path[-4].score
    return best.gain(earlier) > 1 or penalised.gain(before) + penalised.gain(best) > 1


def _first_solve(fitter: Fitter, knee: float, level: float) -> Solved:
    """Solve on all labels, unless that bends the fit to wild ones without good evidence."""
    sizes = np.abs(fitter.sample.y)
    wild = sizes > WILD
    solved = fitter.solved(knee, level, fitter.training, None)
    explained = np.count_nonzero(wild & (np.abs(solved.penalised.errors) < sizes / 2))
    if not (fitter.refit and explained and (fitter.training & ~wild).any()):
        return solved
    without = fitter.solved(knee, level, ~wild, None)
    # Where gross errors are about, a few of them may agree by chance.
    margin = (2 + explained / 4) * (2 * explained < np.count_nonzero(wild))
    near = [np.count_nonzero(np.abs(each.penalised.errors) < CAP) for each in (solved, without)]
    return solved if near[0] - near[1] > margin else without
