"""Whether counts vary around a fit more than the family allows, by Pearson's statistic."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.problem import FamilyProblem, Point, with_offset
from bayesridge.ground.arrays import Array
from bayesridge.linear.predictor import Line
from bayesridge.linear.rows import Rows, add_up

_ALARM = 1e-3  # the p-value below which the user is told,
_MATERIAL = 1.2  # if the standard errors are also out by a tenth or so
_FEWEST = 5  # residual degrees of freedom


class Overdispersion(NamedTuple):
    statistic: float  # Σ w(y − μ)²/μ
    ratio: float  # the variance as a multiple of the Poisson's; NaN with too few rows to tell
    p_value: float

    @property
    def warnings(self) -> list[str]:
        if not (self.p_value < _ALARM and self.ratio > _MATERIAL):
            return []
        return [
            f"The counts are overdispersed: they vary {self.ratio:.3g} times as much around the "
            f"fit as Poisson counts would, so the intervals are about {np.sqrt(self.ratio):.2g} "
            'times too narrow. Use family="negative_binomial", or errors="robust".'
        ]


def overdispersion(problem: FamilyProblem, point: Point, spare: float) -> Overdispersion:
    """For a Poisson fit that leaves ``spare`` residual degrees of freedom. One pass.

    Pass the maximum likelihood fit where there is one: what a penalty leaves unfitted counts too.
    A row's term has variance 2 + 1/μ, far above a χ²'s where μ is small. So the test takes away
    (y − μ)/μ, which has mean 0 and leaves a variance of 2 (Dean and Lawless 1989), and weights
    each row by min(μ, 1), since that term still has a long tail where μ is tiny.
    """
    sums = partial(_sums, problem.family, problem.line(point))
    statistic, weight, excess, shares, squares, cubes = problem.rows.reduce(sums, add_up)
    if spare < _FEWEST or not squares:
        return Overdispersion(float(statistic), np.nan, np.nan)
    kept = spare / problem.design.n
    # A scaled χ² with the sum's mean, variance and skewness.
    z = (excess + shares * (1 - kept)) / np.sqrt(2 * squares * kept)
    dof = 8 * (2 * squares) ** 3 * kept / cubes**2
    p_value = special.chdtrc(dof, max(dof + z * np.sqrt(2 * dof), 0))
    return Overdispersion(float(statistic), float(statistic / weight / kept), float(p_value))


def _sums(family: Family, fit: Line, block: Rows) -> tuple[Array, ...]:
    y, w = block.y, block.w
    mean = np.maximum(family.mean(with_offset(block, fit.at(block.X))), 1e-100)
    pearson, share = (y - mean) ** 2 / mean, w * np.minimum(mean, 1)
    cubes = share**3 @ (8 + 4 / mean)  # the third cumulant
    return w @ pearson, w.sum(), share @ (pearson - y / mean), share.sum(), share @ share, cubes
