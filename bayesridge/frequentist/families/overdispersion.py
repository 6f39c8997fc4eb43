"""Whether y varies around a fit more than the family allows, by Pearson's statistic."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.binomial import Binomial
from bayesridge.frequentist.families.gamma import Gamma
from bayesridge.frequentist.families.poisson import Poisson
from bayesridge.frequentist.families.problem import FamilyProblem, Point, with_offset
from bayesridge.ground.arrays import Array
from bayesridge.linear.predictor import Line
from bayesridge.linear.rows import Rows, add_up

_LEAST_DF = 5


class Overdispersion(NamedTuple):
    """Both are NaN with too few rows to tell."""

    p_value: float = np.nan
    ratio: float = np.nan  # the variance as a multiple of the family's


def overdispersion(problem: FamilyProblem, point: Point, residual_df: float) -> Overdispersion:
    """For Poisson counts, successes out of several trials, or a gamma y.

    Pass the maximum likelihood fit where there is one: what a penalty leaves unfitted counts too.
    """
    if residual_df < _LEAST_DF:
        return Overdispersion()
    return _TESTS[type(problem.family)](problem, point, residual_df / problem.design.n)


def _poisson(problem: FamilyProblem, point: Point, kept: float) -> Overdispersion:
    """A row's term has variance 2 + 1/μ, far above a χ²'s where μ is small.

    So the test takes away (y − μ)/μ, which has mean 0 and leaves a variance of 2 (Dean and Lawless
    1989), and weights each row by min(μ, 1), since that term still has a long tail where μ is tiny.
    """
    sums = partial(_poisson_sums, problem.family, problem.line(point))
    statistic, weight, excess, shares, squares, cubes = problem.rows.reduce(sums, add_up)
    if not squares:
        return Overdispersion()
    # A scaled χ² with the sum's mean, variance and skewness.
    z = (excess + shares * (1 - kept)) / np.sqrt(2 * squares * kept)
    dof = 8 * (2 * squares) ** 3 * kept / cubes**2
    p_value = special.chdtrc(dof, max(dof + z * np.sqrt(2 * dof), 0))
    return Overdispersion(float(p_value), float(statistic / weight / kept))


def _poisson_sums(family: Family, fit: Line, block: Rows) -> tuple[Array, ...]:
    y, w, copies = block.y, block.w, block.copies
    mean = np.maximum(family.mean(with_offset(block, fit.at(block.X))), 1e-100)
    pearson, share = (y - mean) ** 2 / mean, w * np.minimum(mean, 1)
    squares = share @ (share / copies)
    cubes = (share * (share / copies) ** 2) @ (8 + 4 / mean)  # the third cumulant
    return w @ pearson, w.sum(), share @ (pearson - y / mean), share.sum(), squares, cubes


def _binomial(problem: FamilyProblem, point: Point, kept: float) -> Overdispersion:
    sums = partial(_binomial_sums, problem.family, problem.line(point))
    statistic, weight, variance = problem.rows.reduce(sums, add_up)
    if not weight:
        return Overdispersion()
    ratio, dof = statistic / weight / kept, 2 * weight**2 / variance * kept
    return Overdispersion(float(special.chdtrc(dof, dof * ratio)), float(ratio))


def _binomial_sums(family: Family, fit: Line, block: Rows) -> tuple[Array, ...]:
    """Over the rows of several trials: Pearson's statistic, and its mean and variance."""
    trials = np.ones(len(block)) if block.trials is None else block.trials
    eta = with_offset(block, fit.at(block.X))
    spread = np.maximum(family.working_weights(eta), 1e-100)
    share = block.w / trials * (trials > 1) * np.minimum(trials * spread, 1)
    pearson = trials * family.score(block.y, eta) ** 2 / spread
    variance = (share**2 / block.copies) @ (2 + (1 / spread - 6) / trials)
    return share @ pearson, share.sum(), variance


def _gamma(problem: FamilyProblem, point: Point, kept: float) -> Overdispersion:
    """The likelihood reads the shape from log y, and so misses the variance of a long tail.

    A learned shape comes from the same residuals, so that the degrees of freedom cancel.
    """
    shape = problem.family.settled(partial(problem.total, point)).nuisance
    sums = partial(_gamma_sums, shape, problem.line(point))
    statistic, count, variance, information = problem.rows.reduce(sums, add_up)
    ratio, dof = statistic / count / kept, 2 * count**2 / variance * kept
    if problem.family.unknowns:  # the estimate takes a part of the statistic's variance with it
        ratio, dof = statistic / count, 2 * count**2 / (variance - count**2 / information)
    return Overdispersion(float(special.chdtrc(dof, dof * ratio)), float(ratio))


def _gamma_sums(shape: float, fit: Line, block: Rows) -> tuple[Array, ...]:
    own, copies = shape * block.p, block.copies
    pearson = own * np.expm1(np.log(block.y) - with_offset(block, fit.at(block.X))) ** 2
    capped = np.minimum(own, 1e4)  # beyond it the subtractions would cancel
    information = capped**2 * special.polygamma(1, capped) - capped
    return copies @ pearson, copies.sum(), copies @ (2 + 2 / capped), copies @ information


_TESTS = {Poisson: _poisson, Binomial: _binomial, Gamma: _gamma}
