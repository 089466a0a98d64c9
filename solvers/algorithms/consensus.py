"""The splitting's linear step: the projection of its copies onto a single x."""

from collections.abc import Callable
from itertools import accumulate, pairwise

import numpy as np

from solvers._arrays import Array
from solvers.core.problem import Problem
from solvers.designs import Identity
from solvers.terms import LossValue


def splits_residual(problem: Problem) -> bool:
    """Whether the residual needs a copy, since loss(y − Xx) has no prox in closed form."""
    is_identity = isinstance(problem.design, Identity) and not problem.intercept
    return not (problem.loss.is_quadratic or is_identity)


class Consensus:
    """The projection in the metric of the weights ρ, with all that follows from them alone.

    ρ has a column for each copy: that of the residual, which is empty unless `is_split`, and then
    that of each term's block. Without the first, the step is the prox of loss(y − Xx).
    """

    def __init__(self, problem: Problem, rho: Array, is_split: bool) -> None:
        self.problem, design = problem, problem.design
        sizes = [is_split * design.n_labels]
        sizes += [design.size] * len(problem.terms)
        self.copies = [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
        self.root, self.steps = np.sqrt(rho).repeat(sizes, axis=1), np.ascontiguousarray(1 / rho.T)
        # The terms of one block pull it to their weighted mean, and the blocks share the design.
        self._blocks, compliances = [], []
        for block in (problem.first, problem.last)[: problem.blocks]:
            own = [j for j, (at, _) in enumerate(problem.terms, 1) if at == block]
            total = rho[:, own].sum(axis=1, keepdims=True)
            self._blocks.append([(self.copies[j], rho[:, j, None] / total) for j in own])
            compliances.append(1 / total)
        compliance = np.sum(compliances, axis=0)
        self._first_share, self._weight = compliances[0] / compliance, rho[:, :1] * compliance
        if problem.intercept:
            ones = np.ones_like(problem.y)
            self._mimic = design.ridge(np.zeros((len(rho), design.size)), ones, self._weight)
            self._rest = 1 - design.apply(self._mimic)
            self._total = np.maximum(self._rest.sum(axis=1, keepdims=True), 1e-13 * design.n_labels)
        self._is_split = is_split
        self._loss_prox: Callable[[Array], Array] = self._identity_prox
        self._last_loss: LossValue | None = None
        if problem.loss.is_quadratic and not is_split:
            self._loss_prox = design.ridge_map(problem.y, self._weight)

    def project(self, targets: Array) -> tuple[Array, Array]:
        """Return the x whose copies lie nearest the targets, and its residual if that has one."""
        problem, u = self.problem, targets[:, self.copies[0]]
        means = [_weighted_mean(targets, block) for block in self._blocks]
        prior = means[0] + means[1] if problem.blocks == 2 else means[0]
        if self._is_split:
            labels = problem.y - u
            coef = problem.design.ridge(prior, labels, self._weight)
        else:
            labels, coef = problem.y, self._loss_prox(prior)
        intercept = []
        if problem.intercept or self._is_split:
            rest = labels - problem.design.apply(coef)
            if problem.intercept:
                level = rest.sum(axis=1, keepdims=True) / self._total
                coef, rest = coef - level * self._mimic, rest - level * self._rest
                intercept = [level / problem.constant]
            u = u + rest if self._is_split else u
        blocks = [coef]
        if problem.blocks == 2:
            first = means[0] + self._first_share * (coef - prior)
            blocks = [first, coef - first]
        return np.concatenate(blocks + intercept, axis=1), u

    def loss_gradient(self, x: Array) -> Array:
        """Return the loss's gradient at the x just projected, if the residual has no copy."""
        return self.problem.residual(x) if self._last_loss is None else self._last_loss.gradient

    def _identity_prox(self, prior: Array) -> Array:
        guess = self._last_loss.scale if self._last_loss else None
        self._last_loss = self.problem.loss(self.problem.y - prior, self._weight[:, 0], guess)
        coef: Array = prior + self._weight * self._last_loss.gradient
        return coef


def _weighted_mean(targets: Array, shares: list[tuple[slice, Array]]) -> Array:
    mean = first = targets[:, shares[0][0]]
    for copy, share in shares[1:]:
        mean = mean + share * (targets[:, copy] - first)
    return mean
