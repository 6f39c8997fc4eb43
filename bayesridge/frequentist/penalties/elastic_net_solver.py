"""The elastic net by whichever exact method suits the size of its active set."""

from dataclasses import dataclass

import numpy as np

from bayesridge.frequentist.penalties import elastic_net_kernel, lasso_kernel
from bayesridge.frequentist.penalties.active_kernel import FULL, SOLVED
from bayesridge.frequentist.penalties.dual import Dual
from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.linear.working import WorkingDesign

_SMALL = 150  # with so few active columns, the compiled solver is the faster whatever m is


@dataclass(frozen=True)
class Solver:
    """It keeps cross-products from call to call, so each thread needs its own."""

    design: WorkingDesign
    shape: Shape

    @lazy
    def _state(self) -> elastic_net_kernel.State:
        m, p = self.design.A.shape
        return elastic_net_kernel.new_state(p, min(p, max(2 * m, _SMALL)))

    @lazy
    def _dual(self) -> Dual:
        return Dual(self.design.columns, self.design.norms, self.shape.square)

    def solve(self, ys: Array, lam: float, guess: Array) -> tuple[Array, Array, bool]:
        """θ and the residual for each row of ``ys``, and whether all converged."""
        columns, norms, bound = self.design.columns, self.design.norms, lam * self.shape.absolute
        if lam == 0:  # least squares, which without cross-products keeps all its digits
            state = lasso_kernel.new_state(*columns.shape)
            thetas, converged = lasso_kernel.solve(columns, norms, ys, lam, state)
            return thetas, ys - thetas @ columns, converged
        objective = elastic_net_kernel.Objective(columns, norms, bound, lam * self.shape.square)
        fits = elastic_net_kernel.solve(objective, ys, guess, self._state)
        solved = fits.outcomes == SOLVED
        for i in np.flatnonzero(fits.outcomes == FULL):
            fits.thetas[i], solved[i] = self._dual.solve(ys[i], bound, lam, fits.thetas[i])
            fits.residuals[i] = ys[i] - fits.thetas[i] @ columns
        return fits.thetas, fits.residuals, bool(solved.all())
