"""Debiased intervals for wide data: those of least squares, linearized at a fit on few columns.

The columns are chosen one at a time by their score test, and their number by extended BIC. Each
model is fitted by Firth's method, since a few columns of many may well separate the classes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesridge.frequentist.families.intervals import Rebased
from bayesridge.frequentist.families.jeffreys import Jeffreys
from bayesridge.frequentist.families.linearization import linearize
from bayesridge.frequentist.families.problem import FamilyProblem, Point, with_offset
from bayesridge.frequentist.families.unknowns import alternate
from bayesridge.frequentist.intervals.debiased import Debiased
from bayesridge.frequentist.intervals.forward import Selection, most_columns
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.ground.arrays import Array, column_squares
from bayesridge.ground.lazy import lazy
from bayesridge.linear.predictor import predictor

_PATIENCE = 4  # steps past the best model so far
_WORDING = (
    "debiased, so approximate. It covers the true, fixed coefficient in about {level} of samples, "
    "assuming that few coefficients are nonzero. Its p-values are approximate too."
)


class _Model(NamedTuple):
    point: Point
    chosen: list[int]


def debiased(problem: FamilyProblem) -> Rebased:
    settled, model = _select(problem)
    local = linearize(settled, model.point)
    inner = _FromModel(local.problem, Nodewise(local.problem.design), 1.0, model=model)
    return Rebased(inner, local, inner.label, _WORDING, approximate=True)


@dataclass(frozen=True, kw_only=True)
class _FromModel(Debiased):
    model: _Model

    @lazy
    def start(self) -> Selection:
        A, theta, chosen = self.problem.design.A, self.model.point.theta, self.model.chosen
        Q, R = np.linalg.qr(A[:, chosen])
        residual = self.problem.y - A @ theta
        return Selection(np.array(chosen, int), Q, R, theta - self._origin, residual)


def _select(problem: FamilyProblem) -> tuple[FamilyProblem, _Model]:
    design, rows = problem.design, problem.in_memory("Debiasing", "Choose another confidence")
    base, F, B = predictor(design, rows.X)
    # Sparsity is about β, whatever the prior mean.
    origin = -design.terms.prior_mean[design.penalized] / design.unit
    base, q, p = with_offset(rows, base + B @ origin), F.shape[1], B.shape[1]
    chosen: list[int] = []

    def fit(given: FamilyProblem) -> _Model:
        roots = np.sqrt(rows.w)[:, None]
        Q, R = np.linalg.qr(np.hstack([F, B[:, chosen]]) * roots)
        x, theta = np.zeros(0), origin.copy()
        if len(R):
            objective = Jeffreys(given.family, rows, base, Q / roots)
            x = np.linalg.solve(R, objective.lowest(objective.start(), 1e-11).x)
        theta[chosen] += x[q:]
        return _Model(Point(x[:q], theta), chosen.copy())

    found, scores = [], []
    while True:
        given, model, _ = alternate(problem, fit)
        family, k = given.family, len(chosen)
        eta = base + F @ model.point.phi + B @ (model.point.theta - origin)
        models = special.gammaln(p + 1) - special.gammaln(k + 1) - special.gammaln(p - k + 1)
        misfit = -2 * given.log_likelihood(rows.w @ family.deviance(rows.y, eta))
        found.append((given, model))
        scores.append(
            misfit + k * np.log(design.dof) + _EXTENDED * 2 * models * (p > design.dof / 2)
        )
        if k >= min(most_columns(design.dof, p), int(np.argmin(scores)) + _PATIENCE):
            break
        weights, row_scores = (
            rows.w * family.working_weights(eta),
            rows.w * family.score(rows.y, eta),
        )
        tests = _score_tests(np.hstack([F, B[:, chosen]]), B, weights, row_scores)
        if not tests.any():
            break
        chosen.append(int(tests.argmax()))
    return found[int(np.argmin(scores))]


_EXTENDED = 1.0


def _score_tests(Z: Array, B: Array, weights: Array, scores: Array) -> Array:
    """The χ² for adding each column of B to those of Z; 0 for one that adds no direction."""
    roots = np.sqrt(weights)[:, None]
    Q, whitened = np.linalg.qr(Z * roots)[0], B * roots
    rest = whitened - Q @ (Q.T @ whitened)
    left = column_squares(rest)
    usable = left > 1e-10 * column_squares(whitened)
    pulls = (scores / np.maximum(roots[:, 0], 1e-50)) @ rest
    return np.where(usable, pulls**2 / np.where(usable, left, 1), 0)
