"""Nodewise lassos with large active sets: begun together, then each finished exactly.

``columns`` is Aᵀ with rows of length 1, or 0 for an empty column, and ``norms`` says which.
"""

from dataclasses import dataclass

import numpy as np

from bayesridge.frequentist.penalties import elastic_net_kernel, lasso_kernel
from bayesridge.frequentist.penalties.active_kernel import SOLVED
from bayesridge.frequentist.penalties.elastic_net_kernel import Objective
from bayesridge.frequentist.penalties.splitting import Splitting
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.parallel import run

_ROUNDS = 24
_MOST_PRODUCTS = 6000  # columns whose cross-products are all kept, in 0.3 GB
_INDEPENDENT = 1e-8  # the least share of its squared length that an active column must add


@dataclass(frozen=True)
class Together:
    objective: Objective
    splitting: Splitting
    threshold: float  # λ over the stiffness
    products: Array | None  # AᵀA
    few: float

    def residuals(self, positions: Array) -> tuple[Array, Array]:
        """Of these columns, each regressed on all the others, and a mask of those that stand.

        The rest have active columns that are few or dependent, and need the lasso's own solver.
        """
        p, m = self.objective.columns.shape
        ys, state = (
            self.objective.columns[positions],
            elastic_net_kernel.new_state(p, m, self.products),
        )
        guesses = self._guesses(ys, positions)
        fits = elastic_net_kernel.solve(self.objective, ys, guesses, state, positions)
        many = np.count_nonzero(fits.thetas, axis=1) > self.few
        return fits.residuals, (fits.outcomes == SOLVED) & many & (fits.independence > _INDEPENDENT)

    def _guesses(self, ys: Array, skips: Array) -> Array:
        """A few dozen rounds in single precision find nearly the right active sets."""
        z = np.zeros((len(ys), len(self.objective.norms)), np.float32)
        taken, skipped = np.empty_like(z), (np.arange(len(ys)), skips)

        def cut(z: Array) -> Array:
            np.clip(z, -self.threshold, self.threshold, out=taken)
            taken[skipped] = z[skipped]
            return taken

        self.splitting.proceed(ys, z, cut, _ROUNDS)
        return z - cut(z)


def plan(columns: Array, norms: Array, lam: float, few: float, large: int) -> Together | None:
    """None if the middle one of three trial lassos has at most ``large`` active columns."""
    p, m = columns.shape

    def trial(j: int) -> Array:
        state = lasso_kernel.new_state(p, m, j)
        return lasso_kernel.solve(columns, norms, columns[j][None], lam, state)[0][0]

    trials = run(trial, [p // 6, p // 2, 5 * p // 6], "Planning the debiasing")
    typical = sorted(trials, key=np.count_nonzero)[1]
    if np.count_nonzero(typical) <= max(large, few):
        return None
    products = None
    if p <= _MOST_PRODUCTS:
        products = np.empty((p, p))
        run(lambda part: np.matmul(columns[part], columns.T, out=products[part]), slices(p, 512))
    # The rounds converge fastest with a threshold near the size of an active coefficient.
    threshold = float(np.abs(typical[typical != 0]).mean())
    splitting = Splitting(columns, lam / threshold, 1.9, np.float32)
    return Together(
        Objective(columns, norms, lam, np.zeros(p)), splitting, threshold, products, few
    )
