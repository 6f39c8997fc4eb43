"""Each smooth's degrees of freedom, and the test that it is 0 (Wood 2013)."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bayesridge.frequentist.intervals.least_squares import least_squares, ols_weights
from bayesridge.frequentist.model import Fitted
from bayesridge.frequentist.pooling.intervals import MixedIntervals
from bayesridge.ground.arrays import Array
from bayesridge.linear.absorbed import marginal_problem
from bayesridge.linear.predictor import rebased
from bayesridge.linear.reduced import shortened
from bayesridge.linear.terms import Terms


class SmoothFit(NamedTuple):
    """The curve is known best along a few contrasts, which are independent and of variance 1."""

    df: float
    contrasts: Array  # a row for each, with weights on the line's slope and the basis coefficients
    estimates: Array  # of those


def line_columns(terms: Terms, smooths: int) -> list[Array]:
    """The positions of each smooth's straight line: one, or one for each class."""
    positions = np.array([terms.names.index(name) for name in terms.layout.lines])
    return [positions[first::smooths] for first in range(smooths)]


def smooth_fit(intervals: MixedIntervals, term: int, line: Array) -> SmoothFit:
    """In the fit with no penalty on the columns. ``line`` has the columns of its straight part.

    Where there is no such fit, the penalized columns are taken as known, and nothing is tested.
    """
    mixed, sigma = intervals.mixed, intervals.scales.sigma
    problem, design = mixed.problem, mixed.problem.reference.design
    span, z, basis = problem.Z.spans[term], intervals.absorbed.z, problem.Z.terms[term].values
    count, local = basis.shape[1], marginal_problem(problem.reference, intervals.absorbed)

    # The covariance of the line's slope and the z of the basis, over σ².
    k, straight = len(line), len(np.intersect1d(line, design.fitted))
    columns = np.zeros((k + count, z.shape[1] - 1))
    columns[np.arange(k), 1 + line] = 1
    targets = intervals.targets(columns, np.pad(z[span], ((k, 0), (0, 0))))
    targets = rebased(targets, design, local.design)
    weights = targets.free if intervals.scales.shrunk else ols_weights(local.design, targets)
    covariance = weights @ weights.T
    unit_vectors = np.eye(problem.Z.count, count, -span.start)
    covariance[k:, k:] += intervals.precision.solve(unit_vectors)[span]
    df = straight + count - np.trace(covariance[k:, k:])
    if intervals.scales.shrunk:
        return SmoothFit(float(df), np.empty((0, k + count)), np.empty(0))

    # The rank allows for the smoothing bias, as tr(2F − F²) does for the hat matrix F.
    rank = int(np.ceil(straight + count - (covariance[k:, k:] ** 2).sum() - 0.05))
    curve = np.column_stack([problem.rows.X[:, line], basis]) * np.sqrt(problem.rows.w)[:, None]
    if k > 1:  # only the differences between the classes' curves are known
        curve -= np.tile(curve.reshape(k, -1, k + count).mean(axis=0), (k, 1))
    R, to_effects = shortened(curve), np.r_[np.ones(k), np.diag(mixed.root.blocks[term])]
    values, vectors = np.linalg.eigh((R * to_effects) @ covariance @ (R * to_effects).T)
    contrasts = (vectors[:, -rank:] / (sigma * np.sqrt(values[-rank:]))).T @ R
    estimates = to_effects * targets.at(local, least_squares(local).theta)
    return SmoothFit(float(df), contrasts, contrasts @ estimates)


def lack_of_fit(fitted: Fitted, term: int, line: Array, df: float) -> float:
    """The p-value that the residuals follow a pattern in x that is finer than the basis.

    It is the F test of their means in bins of x, of which there are four times as many as knots.
    """
    mixed = fitted.model.mixed
    if mixed.problem.rows.plain:  # stacked rows have no one residual each
        return np.nan
    basis, eta = mixed.problem.Z.terms[term].values, mixed.eta(fitted.line.vector, fitted.z)
    own = basis.any(axis=1)
    weights, response = (each[own] for each in mixed.problem.working(eta))
    x, residuals = mixed.problem.rows.X[own, line[0]], response - eta[own]
    n = int(mixed.problem.rows.copies[own].sum())
    edges = np.quantile(x, np.linspace(0, 1, min(4 * basis.shape[1] + 8, n // 5 + 1))[1:-1])
    bins = np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
    totals = np.bincount(bins, weights)
    means = np.bincount(bins, weights * residuals) / totals
    between, within = len(means) - df - 1, n - len(means)
    if min(between, within) < 1:
        return np.nan
    noise = weights @ (residuals - means[bins]) ** 2 / within
    noise = noise if fitted.family.has_sigma else max(noise, 1.0)
    return float(special.fdtrc(between, within, totals @ means**2 / between / noise))
