"""The noise of a wild bootstrap: each row's or cluster's adjusted residuals times a N(0, 1) draw.

A fit sees that noise only through Zᵀ·noise (``row_basis.py``), which is then exactly normal with
the sandwich's meat as its covariance. So it is drawn from there, with no pass for each refit.
"""

import numpy as np
import scipy

from bayesridge.frequentist.intervals.sandwich import SandwichRows
from bayesridge.frequentist.solution import Solution
from bayesridge.ground.arrays import DEPENDENT, Array


def wild_root(rows: SandwichRows, solution: Solution, sigma: float) -> Array:
    """The symmetric square root of the covariance of Zᵀ·noise."""
    meat = rows.around(solution.theta, *_smoother(rows, solution)).meat
    # Where no residual shows the noise, the model's σ stands in.
    values, vectors = np.linalg.eigh(meat.matrix + sigma**2 * meat.blind.T @ meat.blind)
    values[values < 1e-13 * values[-1]] = 0  # rounding, or a two-way meat's negative part
    return (vectors * np.sqrt(values)) @ vectors.T


def _smoother(rows: SandwichRows, solution: Solution) -> tuple[Array, Array]:
    """For the leverages: ridge on the selected columns, with the fit's degrees of freedom.

    For the lasso that is least squares on them.
    """
    design = rows.problem.design
    U, s, _ = np.linalg.svd(design.A[:, solution.theta != 0], full_matrices=False)
    seen = s > DEPENDENT * s.max(initial=0)
    U, d, df = U[:, seen], s[seen] ** 2, solution.df - len(design.free)
    if df > len(d) - 1e-6:
        return U, np.ones(len(d))
    if df < 1e-6:
        return U, np.zeros(len(d))

    def excess(log_lam: float) -> float:
        return float((d / (d + np.exp(log_lam))).sum() - df)

    log_lam = scipy.optimize.brentq(excess, np.log(d[-1]) - 40, np.log(d[0]) + 40)
    return U, d / (d + np.exp(log_lam))
