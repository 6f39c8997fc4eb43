"""Wald tests that several coefficients are all 0."""

from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import null_space

from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.frequentist.intervals.sandwich import Sandwich
from bayesridge.ground.arrays import DEPENDENT, Array
from bayesridge.ground.messages import listed
from bayesridge.linear.targets import Targets, combinations
from bayesridge.linear.working import WorkingProblem


class JointTest(NamedTuple):
    """``statistic`` is F. With an infinite ``df_denominator`` it is a χ² divided by ``df``."""

    statistic: float
    df: int
    df_denominator: float
    p_value: float


def beyond_others(problem: WorkingProblem, columns: Array) -> tuple[Array, Array]:
    """y's coordinates along what these columns of X add to all the others, and their weights.

    The weights are orthonormal, in the basis of ``row_basis.py``. A factor with an indicator for
    every level adds one direction fewer than it has levels.
    """
    design, U = problem.design, problem.design.balanced.U
    free = np.vstack([design.R, np.zeros((U.shape[1], len(design.R)))])
    penalized = np.vstack([design.C, U.T @ design.A])
    prior_theta = design.terms.prior_mean[design.penalized] / design.unit
    y = np.r_[problem.free_y, problem.y @ U] + penalized @ prior_theta
    positions = np.r_[np.full(int(design.terms.fit_intercept), -1), design.free, design.penalized]
    others = np.hstack([free, penalized])[:, ~np.isin(positions, columns)]
    others = others / np.linalg.norm(others, axis=0)
    weights = null_space(others.T, rcond=DEPENDENT).T if others.size else np.eye(len(y))
    if not len(weights):
        raise ValueError(
            f"The other columns reproduce {listed(design.terms.named(columns))}, so there is "
            "nothing to test. Name a whole factor, and name its interactions with it."
        )
    return weights @ y, weights


def identified_slopes(nodewise: Nodewise, columns: Array) -> Targets:
    """For debiasing: each slope, but for a whole factor its levels' differences from the first."""
    design = nodewise.design
    if len(columns) > design.dof / 2:
        raise ValueError(
            f"A debiased test of {len(columns):,} columns needs over twice as many rows, and there "
            f"are {design.n:,}. Test fewer terms at once."
        )
    weights = np.zeros((len(columns), len(design.sd)))
    weights[np.arange(len(columns)), columns] = 1

    def targets() -> Targets:
        return combinations(design, np.zeros(len(weights)), weights)

    def unidentified() -> Array:
        return np.isnan(nodewise.scores(targets())[:, 0])

    tangled = unidentified()
    for factor in design.terms.layout.factors:
        levels = np.intersect1d(factor, design.fitted)
        if (rows := np.isin(columns, levels) & tangled).sum() == len(levels) > 1:
            weights[rows, levels[0]] -= 1
    weights = weights[weights.any(axis=1)]
    if (tangled := unidentified()).any():
        names = design.terms.named(weights[tangled].argmax(axis=1))
        raise ValueError(
            f"Other columns reproduce {listed(names)}, so there is nothing to test. Name a whole "
            "factor, or drop the duplicates."
        )
    return targets()


def wald(estimate: Array, covariance: Array, df: float, factor: float = 1.0) -> JointTest:
    """F = factor·estimateᵀ·covariance⁻¹·estimate/q, for q estimates."""
    q, variance = len(estimate), np.diag(covariance)
    sd = np.sqrt(np.where(variance > 0, variance, 1))
    values, vectors = np.linalg.eigh(covariance / np.outer(sd, sd))
    if values[0] < 1e-10 or df <= 0:
        raise ValueError(
            f"The residuals cannot estimate the covariance of {q:,} coefficients: they have too "
            "few independent clusters or rows for that. Test fewer terms at once."
        )
    statistic = factor * float((((estimate / sd) @ vectors) ** 2 / values).sum()) / q
    p = special.chdtrc(q, q * statistic) if np.isinf(df) else special.fdtrc(q, df, statistic)
    return JointTest(statistic, q, float(df), float(p))


def sandwich_test(
    estimate: Array, weights: Array, sandwich: Sandwich, extra: Array | float = 0.0
) -> JointTest:
    """``extra`` is added to the sandwich's covariance."""
    if sandwich.is_blind(weights).any():
        unit = "cluster" if sandwich.errors.clustered else "row"
        raise ValueError(
            f"These terms rest on a {unit} with a leverage of 1, whose noise no residual shows, so "
            f"{sandwich.errors.kind} errors cannot test them. Leave out any term that singles out "
            f"one {unit}."
        )
    covariance = weights @ sandwich.meat.matrix @ weights.T + extra
    return wald(estimate, covariance, *sandwich.meat.joint_df(weights))
