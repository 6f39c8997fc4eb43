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

    @property
    def _room(self) -> int:
        """The most active columns for which the compiled solver is preferred."""
        m, p = self.design.A.shape
        return min(p, max(2 * m, _SMALL))

    @lazy
    def _state(self) -> elastic_net_kernel.State:
        return elastic_net_kernel.new_state(len(self.design.norms), self._room)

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
            theta, solved[i] = self._dual.solve(ys[i], bound, lam, fits.thetas[i])
            if not solved[i]:
                theta, solved[i] = self._with_more_room(objective, ys[i], fits.thetas[i])
            fits.thetas[i], fits.residuals[i] = theta, ys[i] - theta @ columns
        return fits.thetas, fits.residuals, bool(solved.all())

    def _with_more_room(
        self, objective: elastic_net_kernel.Objective, y: Array, theta: Array
    ) -> tuple[Array, bool]:
        """The dual fails where many columns tie and the ridge is slight. Cholesky does not."""
        p, room, outcome = len(theta), self._room, FULL
        while outcome == FULL:
            room = min(2 * room, p)
            state = elastic_net_kernel.new_state(p, room)
            fits = elastic_net_kernel.solve(objective, y[None], theta, state)
            theta, outcome = fits.thetas[0], fits.outcomes[0]
        return theta, outcome == SOLVED
