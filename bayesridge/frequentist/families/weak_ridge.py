"""A finite fit for a stacked model whose likelihood has no maximum.

The penalty is that of a normal prior under which any one direction of the slopes gives η an sd of
``_SD``. It depends neither on the columns' units nor on their coding. Beside data that bound a
coefficient it is negligible, and its profile gives a separating column the one limit that the data
do set. This takes the place of Firth's fit, whose machinery it shares.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from bayesridge.frequentist.families.firth import Firth
from bayesridge.frequentist.families.jeffreys import Height, Jeffreys
from bayesridge.frequentist.families.linearization import Linearization, linearize
from bayesridge.frequentist.families.problem import FamilyProblem, Point, with_offset
from bayesridge.frequentist.families.profile import Profile
from bayesridge.frequentist.families.routes import Solver
from bayesridge.frequentist.families.stacked import whitened
from bayesridge.frequentist.intervals.least_squares import least_squares
from bayesridge.frequentist.penalties.ridge import Ridge
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.linear.predictor import line, predictor
from bayesridge.linear.rows import Rows

_SD = 2.5


@dataclass(frozen=True)
class Ridged(Jeffreys):
    """The loss plus that penalty. The columns of Z have a length of about 1."""

    rows: Rows
    is_held: Array  # which coefficients have the prior: all but the cutpoints or intercepts
    origin: Array  # a fit from which to start

    def start(self) -> Array:
        return self.origin

    def heights(self, xs: Array) -> list[Height]:
        return [self._height(x) for x in xs]

    def _height(self, x: Array) -> Height:
        rows, precision = self.rows, self.is_held / (self.weight * _SD**2)
        eta = with_offset(rows, rows.X @ x)
        matrix, residuals = whitened(self.family, rows, eta, rows.X)
        factor, failed = lapack.dpotrf(matrix.T @ matrix + np.diag(precision))
        value = rows.w @ self.family.deviance(rows.y, eta) / 2 + precision @ x**2 / 2
        score = residuals @ matrix - precision * x
        return Height(x, np.inf if failed else float(value), score, lapack.dtrtri(factor)[0])


def ridged(problem: FamilyProblem, columns: Array, base: Array, origin: Array) -> Ridged:
    """``columns`` start with the design's free ones, whose coefficients ``origin`` gives."""
    design, extra = problem.design, columns.shape[1] - len(origin)
    rows = replace(problem.in_memory("This fit", "Pass lam"), X=columns, offset=base)
    is_lead = np.isin(design.terms.named(design.free), design.terms.layout.leads)
    is_held, origin = np.r_[~is_lead, np.ones(extra)], np.r_[origin, np.zeros(extra)]
    return Ridged(problem.family, rows, design.weight, is_held, origin)


def null_fit(problem: FamilyProblem) -> Point:
    return Solver(Ridge(), problem).last


class WeakRidge(Firth):
    label = "weak ridge"
    source = "the likelihood with a weak ridge penalty"

    @lazy
    def linearization(self) -> Linearization:
        """With the response moved, so that least squares gives this estimate."""
        local, (phi, theta) = linearize(self.problem, self.point), self.point
        design = local.problem.design
        gamma = line(self.problem.design, phi, theta).slopes[design.free]
        y = local.problem.y + design.A @ (theta - least_squares(local.problem).theta)
        free_y = design.R @ gamma + design.C @ theta
        return replace(local, problem=replace(local.problem, y=y, free_y=free_y))

    @property
    def warnings(self) -> list[str]:
        *others, cause = super().warnings
        return [*others, f"{cause} Such a column's outer limit is set by that, not by the data."]


def weak_ridge(problem: FamilyProblem, cause: str | None) -> WeakRidge:
    design, rows = problem.design, problem.in_memory("This fit", "Pass lam")
    (base, F, B), spectrum = predictor(design, rows.X), design.balanced
    columns = np.hstack([F, B @ (spectrum.V / spectrum.s / design.lengths[:, None])])
    objective = ridged(problem, columns, with_offset(rows, base), null_fit(problem).phi)
    return WeakRidge(problem, Profile(objective, objective.minimum(objective.start())), cause)
