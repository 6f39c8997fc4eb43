"""Starting points for refits on a wide design, each followed from the estimate.

Let G = AᵀA + diag(ridge), and call g = Aᵀy − Gθ the scores. Given its sign, a column has one
*known* number and one *unknown*:

    active:    gⱼ = bound·sign is known, and θⱼ is unknown;
    inactive:  θⱼ = 0 is known, and gⱼ is unknown.

Sweeping G on the active columns (Goodnight 1979) gives the *tableau* M for which
unknowns = base − M·knowns, where ``base`` is linear in y. All refits share it, on the columns that
some trial refits show to be near their bounds.

The exact solver checks and finishes each θ. Without these starts, the benchmark's lasso at
100 × 2,000 takes three times as long over its refits.
"""

from collections.abc import Callable

import numpy as np

from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.frequentist.solution import Solution
from bayesridge.ground.arrays import GRAM_CONDITION, Array, row_squares, slices
from bayesridge.ground.parallel import advance
from bayesridge.linear.working import WorkingProblem

_NEAR = 4.0  # standard deviations of a score, from its mean to its bound
_MOST_COLUMNS = 3000  # their tableau takes 72 MB
_SWEEPS = 6  # room for each column that ends on another side; going to and fro takes about half
_PASSES = 3  # over the active columns, for each change in a refit on its own


def homotopy_starts(
    problem: WorkingProblem, shape: Shape, solution: Solution, trials: Array, scores: Array
) -> Callable[[Array], Array] | None:
    """From responses to a θ for each. ``trials`` holds some refits' θs, and ``scores`` theirs.

    None if these stray so far that following would not pay, or if G is ill conditioned.
    """
    from bayesridge.frequentist.penalties.homotopy_kernel import Start, follow, new_room

    design, y, theta, lam = problem.design, problem.y, solution.theta, solution.lam
    spread = design.lengths * np.sqrt((scores / design.lengths).var(axis=0, ddof=1).mean())
    reach = np.abs(scores.mean(axis=0)) + _NEAR * spread
    near = np.flatnonzero((theta != 0) | (reach >= lam * shape.absolute))
    changes = (np.sign(trials) != np.sign(theta)).sum(axis=1).mean()
    # Here each change passes over the factors of all the sweeps before it.
    alone = _PASSES * np.count_nonzero(theta) * len(y)
    if len(near) > _MOST_COLUMNS or changes * len(near) > alone:
        return None
    # G gets a unit diagonal, so that units cost no digits.
    lengths = np.sqrt(design.lengths**2 + lam * shape.square)[near]
    A, x = design.A[:, near] / lengths, theta[near] * lengths
    G = A.T @ A + np.diag(lam * shape.square[near] / lengths**2)
    if np.linalg.cond(G[np.ix_(x != 0, x != 0)]) > 100 * GRAM_CONDITION:
        return None
    tableau, to_base = _swept(A, G, np.flatnonzero(x), np.flatnonzero(x == 0))
    unknowns = np.where(x == 0, (y - A @ x) @ A, x)
    start = Start(tableau, lam * shape.absolute / lengths, np.sign(x), unknowns)

    @np.errstate(over="ignore", invalid="ignore")
    def starts(ys: Array) -> Array:
        rates, room = (ys - y) @ to_base, new_room(len(near), int(_SWEEPS * changes) + 20)
        ends, thetas = np.empty_like(rates), np.zeros((len(ys), len(theta)))
        for rows in slices(len(ys), 16):
            follow(start, room, rates[rows], ends[rows])
            advance(0)
        thetas[:, near] = ends / lengths
        # A pivot of 0, as between twin columns, leaves nonsense.
        objectives = row_squares(ys - ends @ A.T) / 2 + lam * shape.value(thetas)
        thetas[~(objectives <= row_squares(ys - A @ x) / 2 + lam * shape.value(theta))] = theta
        return thetas

    return starts


def _swept(A: Array, G: Array, on: Array, off: Array) -> tuple[Array, Array]:
    """M with the active columns' signs turned, and the matrix that takes y to ``base``."""
    # Through the factor, since products with the inverse itself lose digits to its condition.
    root = np.linalg.inv(np.linalg.cholesky(G[np.ix_(on, on)]))
    shares, basis = root @ G[np.ix_(on, off)], A[:, on] @ root.T
    slopes = root.T @ shares  # of the inactive columns on the active ones
    M, to_base = np.empty_like(G), np.empty(A.shape)
    M[np.ix_(on, on)], M[np.ix_(on, off)], M[np.ix_(off, on)] = -root.T @ root, slopes, slopes.T
    M[np.ix_(off, off)] = G[np.ix_(off, off)] - shares.T @ shares
    to_base[:, on], to_base[:, off] = basis @ root, A[:, off] - basis @ shares
    return M, to_base
