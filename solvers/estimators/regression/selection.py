"""Selection: the level by its prediction error, then the penalised fit there against two refits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from solvers.estimators._types import Array, Mask
from solvers.estimators.regression import control
from solvers.estimators.regression.least_squares import Subspace, bar, can_refit
from solvers.estimators.regression.penalised import Penalised, Problem


@dataclass(frozen=True)
class Candidate:
    alpha: float
    fit: Penalised | Subspace  # a subspace stands for its refit
    errors: Array  # each label's residual had it been left out, approximately
    used: float  # degrees of freedom

    @property
    def is_refit(self) -> bool:
        return isinstance(self.fit, Subspace)


@dataclass(frozen=True)
class Training:
    """The candidates that some rows give."""

    problem: Problem
    weights: Array  # of a refit; zero off the rows, and adding up to their number
    knee: float
    scale: float
    known: Mask  # the start's features
    test: Array | None = None  # the weights of held-out labels

    def penalised(self, alphas: Sequence[float]) -> list[Candidate]:
        fits = self.problem.path(self.knee, [alpha * self.scale for alpha in alphas])
        return [
            Candidate(a, fit, fit.errors, fit.used) for a, fit in zip(alphas, fits, strict=True)
        ]

    def refit(self, penalised: Candidate) -> Candidate | None:
        """Refit what stands clear of the noise among this fit's features, or among the start's."""
        assert isinstance(penalised.fit, Penalised)
        supports = [penalised.fit.leading] + [self.known] * (
            penalised.alpha <= control.LEVELS[0][0]
        )
        spaces = [space for support in supports if (space := self._span(support))]
        if not spaces:
            return None
        pruned = [(space.eliminate(self.weights), space) for space in spaces]
        (support, gains, _), space = min(pruned, key=lambda pair: pair[0].length)
        return self._scored(penalised.alpha, space.restricted(support, self.weights), gains)

    def unpenalised(self) -> Candidate | None:
        """Refit every feature: a contrast of collinear ones can hide from any penalty."""
        space = self._span(self.problem.factors > 0)
        return self._scored(0.0, space, None) if space else None

    def _span(self, support: Mask) -> Subspace | None:
        if not can_refit(self.problem.sample, support, self.weights.sum()):
            return None
        return Subspace(self.problem.sample, support, self.weights)

    def _scored(self, alpha: float, space: Subspace, gains: Array | None) -> Candidate:
        residuals, n = space.solve(self.weights).residuals, float(self.weights.sum())
        used = space.dimension + (0 if gains is None else self._search(space, gains, residuals))
        used = min(used, n - 0.5)
        return Candidate(alpha, space, residuals / (1 - (self.weights > 0) * used / n), used)

    def _search(self, space: Subspace, gains: Array, residuals: Array) -> float:
        """Stein's degrees of freedom of a threshold: its height times the density beside it."""
        problem, p = self.problem, len(space.support)
        variance = self.weights @ residuals**2 / max(self.weights.sum() - space.dimension, 1)
        scale = max(math.sqrt(variance), problem.sample.floor)
        pulls = problem.design.correlate(problem.roots * residuals[problem.rows])[:p]
        left_out = np.abs(pulls[~space.support]) / math.sqrt(problem.n)
        statistics = np.r_[np.sqrt(gains[: space.support.sum()]), left_out] / scale
        margins = (statistics - bar(p)) / control.BANDWIDTH
        density = np.exp(-(margins**2) / 2).sum() / (control.BANDWIDTH * math.sqrt(2 * math.pi))
        return bar(p) * float(density)


class Entry(NamedTuple):
    """One kind of candidate, on each training set."""

    candidates: Sequence[Candidate]
    error: float  # the root mean square
    score: float  # the lower the better


def select(
    whole: Training, folds: Sequence[Training], alpha: float | None, refit: bool
) -> tuple[Candidate, Penalised, list[Entry]]:
    """Return the choice, the penalised fit at the chosen level, and all that was compared."""
    sets = folds or [whole]
    path = _path(sets, control.LEVELS if alpha is None else [[alpha]], refit)
    leader = _best(path)
    offers = []
    if refit and alpha != 0:
        offers.append([s.refit(each) for s, each in zip(sets, leader.candidates, strict=True)])
    if refit and not alpha:
        offers.append([s.unpenalised() for s in sets])
    refits = [_entry(sets, [c for c in each if c]) for each in offers if all(each)]
    choice = _best(refits if refits and alpha == 0 else [*refits, leader]).candidates[0]
    penalised = leader.candidates[0]
    if folds:
        (penalised,) = whole.penalised([penalised.alpha])
        again = choice.is_refit and (
            whole.refit(penalised) if choice.alpha else whole.unpenalised()
        )
        choice = again or penalised
    assert isinstance(penalised.fit, Penalised)
    return choice, penalised.fit, path + refits


def _path(sets: Sequence[Training], blocks: Sequence[Sequence[float]], refit: bool) -> list[Entry]:
    """Solve one block of levels after another, for as long as the last fits are the best."""
    # As a fit nears interpolation, estimates of its error become erratic.
    n, p = sets[0].problem.n, len(sets[0].known)
    most = control.RELIABLE * n if p >= n else p + 1
    path: list[Entry] = []
    for levels in blocks:
        fits = zip(*(each.penalised(levels) for each in sets), strict=True)
        found = [_entry(sets, each) for each in fits]
        usable = [entry for entry in found if entry.candidates[0].used <= most]
        path += usable or found[: not path]
        has_turned = min(entry.score for entry in path[-2:]) > _best(path).score + 1e-9
        is_whole = refit and path[-1].candidates[0].used >= p + sets[0].problem.sample.intercept
        if has_turned or is_whole or len(usable) < len(found):
            break
    return path


def _best(entries: Sequence[Entry]) -> Entry:
    """Return the first of those that tie but for rounding."""
    least = min(entry.score for entry in entries)
    return next(entry for entry in entries if entry.score <= least + 1e-9)


def _entry(sets: Sequence[Training], candidates: Sequence[Candidate]) -> Entry:
    weights = np.concatenate([s.weights if s.test is None else s.test for s in sets])
    errors, n = np.concatenate([each.errors for each in candidates]), float(weights.sum())
    error = max(math.sqrt(weights @ errors**2 / n), sets[0].problem.sample.floor)
    used = candidates[0].used
    score = 2 * math.log(error) - control.REFIT_BONUS * candidates[0].is_refit / n
    if sets[0].test is None:  # approximate errors flatter a complex fit now and then
        score += math.log1p(math.sqrt(2 / max(n - used, 0.5))) + control.LUCK * math.sqrt(used) / n
    return Entry(candidates, error, score)
