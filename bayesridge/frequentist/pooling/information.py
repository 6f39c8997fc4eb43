"""The observed information of a family's marginal likelihood, as a least-squares problem.

On a link's scale the slopes grow with the levels' sd, so the doubt about the scales adds to their
variance. At the maximum likelihood fit, the variance here is the coefficients' block of the
inverse Hessian over coefficients and scales together.
"""

from dataclasses import replace

import numpy as np

from bayesridge.frequentist.families.linearization import Linearization
from bayesridge.frequentist.pooling.estimate import Mixed
from bayesridge.frequentist.pooling.marginal import Marginal
from bayesridge.frequentist.pooling.problem import PooledProblem
from bayesridge.frequentist.pooling.reml import STEP, Scales
from bayesridge.ground.arrays import DEPENDENT, Array
from bayesridge.linear.absorbed import absorb
from bayesridge.linear.random_terms import Root

_MOVE = 1e-3  # the largest change in η, for derivatives by differences


def with_observed_information(
    mixed: Mixed, scales: Scales, coefficients: Array, z: Array
) -> Linearization:
    """The fit's linearization with this information in place of its own, and the same score."""
    problem, design = mixed.problem, mixed.problem.reference.design
    columns, working = mixed.columns(problem.rows.X), mixed.working(coefficients, z)
    absorbed = absorb(mixed.stacked(working), mixed.root)
    fixed, matrix = columns @ coefficients, absorbed.matrix.copy()

    # Along these directions of η, the working problem's information is the identity.
    used = np.r_[np.zeros(int(design.terms.fit_intercept), int), 1 + design.fitted]
    lengths = np.linalg.norm(matrix[:, used], axis=0)
    U, s, Vt = np.linalg.svd(matrix[:, used] / lengths, full_matrices=False)
    seen = s > DEPENDENT * s.max(initial=0)
    U, directions = U[:, seen], (columns[:, used] / lengths) @ (Vt[seen].T / s[seen])

    def score(model: PooledProblem, root: Root, eta: Array) -> Array:
        return Marginal(model, root, eta, z).scores() @ directions

    information = np.empty((seen.sum(),) * 2)
    for j, direction in enumerate(directions.T):
        h = _MOVE / np.abs(direction).max()
        below, above = (score(problem, mixed.root, fixed + m * direction) for m in (-h, h))
        information[j] = (below - above) / (2 * h)
    variance = np.linalg.inv((information + information.T) / 2)

    near = [score(replace(problem, family=n.family), n.root, fixed) for n in scales.neighbours]
    above, below = np.reshape(near, (2, len(near) // 2, len(variance)))
    by_scales = (above - below) / (2 * STEP) @ variance  # how far the estimate moves with each t
    values, vectors = np.linalg.eigh(variance + by_scales.T @ scales.covariance @ by_scales)
    sds = np.sqrt(np.abs(values))

    inside = U.T @ matrix
    rows = vectors.T @ inside / sds[:, None]
    residual = inside[:, -1] - inside[:, :-1] @ coefficients
    rows[:, -1] = rows[:, :-1] @ coefficients + sds * (vectors.T @ residual)
    matrix += U @ (vectors @ rows - inside)
    return mixed.linearization(working, replace(absorbed, matrix=matrix))
