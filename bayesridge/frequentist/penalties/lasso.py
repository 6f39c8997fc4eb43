"""Lasso solutions along λ, and refits to perturbed responses."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bayesridge.ground.arrays import DEPENDENT, Array, slices
from bayesridge.ground.parallel import advance, run
from bayesridge.ground.seeds import stream
from bayesridge.linear.working import WorkingProblem

STALLED = (
    "The lasso solver stalled before it met the KKT conditions, so its numbers are not exact. "
    "Columns may be nearly collinear: raise the penalty or drop some."
)


@dataclass(frozen=True)
class LassoPath:
    """One column or entry for each λ."""

    thetas: Array
    rss: Array
    rank: Array  # of the nonzero columns
    converged: bool


def largest_lam(problem: WorkingProblem) -> float:
    """The smallest λ at which every θ is zero."""
    return float(np.abs(problem.y @ problem.design.A).max(initial=0))


def solve(problem: WorkingProblem, lams: Array) -> LassoPath:
    """Solve from the largest λ down, each from the one before."""
    from bayesridge.frequentist.penalties import lasso_kernel

    design = problem.design
    m, p = design.A.shape
    state, residual = lasso_kernel.new_state(p, m), np.empty(m)
    thetas, rss, rank = np.zeros((len(lams), p)), np.empty(len(lams)), np.empty(len(lams))
    converged = True
    for i in np.argsort(-lams):
        converged &= lasso_kernel.solve(
            design.columns, design.norms, problem.y, lams[i], state, -1, residual
        )
        lasso_kernel.scatter(state, thetas[i])
        rss[i], rank[i] = residual @ residual, state[5][0]
        advance(0)
    return LassoPath(thetas.T, rss, rank, converged)


def is_unique(problem: WorkingProblem, theta: Array, lam: float) -> bool:
    """Whether the columns at the bound |a_jᵀr| = λ are independent, which makes θ unique."""
    A = problem.design.A
    tied = (theta != 0) | (np.abs((problem.y - A @ theta) @ A) >= lam * (1 - 1e-9))
    if tied.sum() == np.count_nonzero(theta):
        return True
    columns = A[:, tied] / problem.design.lengths[tied]
    return bool(np.linalg.matrix_rank(columns, rtol=DEPENDENT) == tied.sum())


def refits(
    problem: WorkingProblem, lam: float, sigma: float, count: int, seed: int
) -> tuple[sparse.csc_array, Array, bool]:
    """Solutions for y + σε as columns, the noise in the free columns, and whether all converged."""
    from bayesridge.frequentist.penalties import lasso_kernel

    design = problem.design
    m, p = design.A.shape
    start = lasso_kernel.new_state(p, m)
    lasso_kernel.solve(design.columns, design.norms, problem.y, lam, start, -1, np.empty(m))
    # A triangle is fixed only up to rotation. Noise drawn through its polar factor gives the
    # same refits for a seed, however the rows were split.
    basis = None if design.is_wide else design.balanced.V @ design.balanced.U.T

    def work(part: slice) -> tuple[sparse.csr_array, bool]:
        noise = stream(seed, "refits", part.start).normal(
            0, sigma, (part.stop - part.start, min(m, p))
        )
        ys = problem.y + (noise if basis is None else noise @ basis)
        thetas, converged = lasso_kernel.refit(design.columns, design.norms, ys, lam, start)
        return sparse.csr_array(thetas), converged

    parts = run(work, slices(count, min(500, 4e6 / (m * p))), "Refitting the lasso")
    free = stream(seed, "free refits").normal(0, sigma, (len(design.R), count))
    return sparse.vstack([thetas for thetas, _ in parts]).T, free, all(ok for _, ok in parts)
