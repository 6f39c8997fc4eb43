"""The two routes to a penalized fit: the compiled one where it applies, and IRLS elsewhere."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.families.irls import SMALL, empty_fit, penalized
from bayesridge.frequentist.families.maximum import maximum_likelihood
from bayesridge.frequentist.families.problem import FamilyProblem, Point, with_offset
from bayesridge.frequentist.families.screening import TIGHT, Descent
from bayesridge.frequentist.families.stacked import whitened
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.ground.arrays import Array
from bayesridge.ground.parallel import tracked
from bayesridge.linear.predictor import predictor
from bayesridge.linear.rows import Rows


class Found(NamedTuple):
    """A fit whose deviance and df are computed only if they are wanted."""

    point: Point
    deviance: Callable[[], float]
    df: Callable[[], float]
    converged: bool


class Solver:
    """Takes the compiled route as far as that goes, and IRLS from there."""

    def __init__(self, penalty: Penalty, problem: FamilyProblem) -> None:
        self.penalty, self.problem = penalty, problem
        shape, rows = penalty.shape(problem.design), problem.rows
        self.descent: Descent | None = None
        if (
            isinstance(shape, Shape)
            and shape.is_plain
            and isinstance(rows, Rows)
            and not rows.is_sparse
        ):
            self.descent = Descent(problem, rows, shape)
        self.last = self.descent.point() if self.descent else empty_fit(problem).point

    def along(self, lams: Array, tolerance: float) -> list[Found]:
        problem, found = self.problem, []
        if descent := self.descent:
            descent.family = problem.family
            points = descent.along(lams[lams > 0], tolerance)
            for lam, point in zip(tracked(lams, rising=True), points, strict=False):
                deviance = partial(problem.total, point, problem.family.deviance)
                df = partial(_df, problem, descent.rows, descent.shape, point, lam)
                found.append(Found(point, deviance, df, True))
                self.last = point
        small = SMALL if tolerance <= TIGHT else tolerance**0.5
        for lam in tracked(lams[len(found) :]):
            fit = penalized(self.penalty, problem, float(lam), self._start(lams, found), small)
            deviance, df = partial(float, fit.deviance), partial(float, fit.df)
            found.append(Found(fit.point, deviance, df, fit.converged))
            self.last, self.descent = fit.point, None
        return found

    def _start(self, lams: Array, found: list[Found]) -> Point:
        """For the next λ. Going on as the last two fits went saves one Newton step in three."""
        if not (lam := lams[len(found)]):
            return maximum_likelihood(self.problem).required("lam=0", "Pass a lam above 0.")
        if len(found) < 2:
            return self.last
        before, last = lams[len(found) - 2 : len(found)]
        if not last < before <= 2 * last:
            return self.last
        share = min(np.log(last / lam) / np.log(before / last), 1)
        pairs = zip(self.last, found[-2].point, strict=True)
        return Point(*(now + share * (now - then) for now, then in pairs))


def _df(problem: FamilyProblem, rows: Rows, shape: Shape, point: Point, lam: float) -> float:
    """The linearized problem's df, from its active columns alone."""
    design = problem.design
    active = (point.theta != 0) | (shape.absolute == 0)
    if not (active.any() and shape.square[active].any()):
        return float(len(design.free) + active.sum())
    _, F, B = predictor(design, rows.X)
    eta = with_offset(rows, problem.line(point).at(rows.X))
    columns = np.hstack([F, B[:, active] / np.sqrt(shape.square[active])])
    matrix = whitened(problem.family, rows, eta, columns, observed=True)[0]
    Q, B = np.linalg.qr(matrix[:, : F.shape[1]])[0], matrix[:, F.shape[1] :]
    B -= Q @ (Q.T @ B)
    d = np.maximum(np.linalg.eigvalsh(B.T @ B if len(B) > B.shape[1] else B @ B.T), 0)
    return float(len(design.free) + (d / (d + lam)).sum())
