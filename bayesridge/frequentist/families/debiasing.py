"""Debiased intervals for wide data: those of least squares, linearized at a fit on few columns.

The columns are chosen one at a time by their score test, and their number by extended BIC. Each
model is fitted by Firth's method, or with a weak ridge if it is stacked, since a few columns of
many may well separate the classes.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.intervals import Rebased
from bayesridge.frequentist.families.jeffreys import Jeffreys
from bayesridge.frequentist.families.linearization import linearize
from bayesridge.frequentist.families.problem import FamilyProblem, Point, with_offset
from bayesridge.frequentist.families.stacked import whitened
from bayesridge.frequentist.families.unknowns import alternate
from bayesridge.frequentist.families.weak_ridge import null_fit, ridged
from bayesridge.frequentist.intervals.debiased import Debiased
from bayesridge.frequentist.intervals.errors import Errors
from bayesridge.frequentist.intervals.forward import Selection, most_columns, price
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.ground.arrays import Array, column_squares
from bayesridge.ground.lazy import lazy
from bayesridge.linear.predictor import predictor
from bayesridge.linear.rows import Rows

_PATIENCE = 4  # steps past the best model so far


class _Model(NamedTuple):
    point: Point
    chosen: list[int]


def debiased(problem: FamilyProblem, errors: Errors | None = None) -> Rebased:
    design = problem.design
    settled, model = _select(problem, len(design.penalized) > design.dof / 2)
    local = linearize(settled, model.point)
    nodewise, rows = Nodewise(local.problem.design), local.sandwich_rows(errors)
    inner = _FromModel(local.problem, nodewise, 1.0, rows, model=model)
    return Rebased(inner, local, inner.label, inner.promise("{level}"), approximate=True)


def sparse_fit(problem: FamilyProblem) -> tuple[Array, FamilyProblem, Point]:
    """The positions in X of the few columns that predict y, the settled problem, and their fit.

    Hardly any is there by chance.
    """
    settled, model = _select(problem, extended=True)
    return problem.design.penalized[np.array(model.chosen, int)], settled, model.point


@dataclass(frozen=True, kw_only=True)
class _FromModel(Debiased):
    model: _Model

    @lazy
    def start(self) -> Selection:
        A, theta, chosen = self.problem.design.A, self.model.point.theta, self.model.chosen
        Q, R = np.linalg.qr(A[:, chosen])
        residual = self.problem.y - A @ theta
        return Selection(np.array(chosen, int), Q, R, theta - self._origin, residual)


def _select(problem: FamilyProblem, extended: bool) -> tuple[FamilyProblem, _Model]:
    """The best model on the forward path, and the problem with the dispersion of that model."""
    design, rows = problem.design, problem.in_memory("Debiasing", "Choose another confidence")
    base, F, B = predictor(design, rows.X)
    # Sparsity is about β, whatever the prior mean.
    origin = -design.terms.prior_mean[design.penalized] / design.unit
    base, q, p = with_offset(rows, base + B @ origin), F.shape[1], B.shape[1]
    chosen: list[int] = []
    null = null_fit(problem).phi if rows.plain else np.zeros(q)

    def fit(given: FamilyProblem) -> _Model:
        roots = np.sqrt(rows.w)[:, None]
        Q, R = np.linalg.qr(np.hstack([F, B[:, chosen]]) * roots)
        x, theta = np.zeros(0), origin.copy()
        if len(R) and rows.plain:
            lengths = np.r_[np.ones(q), design.norms[chosen]]
            weak = ridged(given, np.hstack([F, B[:, chosen]]) / lengths, base, null)
            x = weak.minimum(weak.start()).x / lengths
        elif len(R):
            in_basis = replace(rows, X=Q / roots, offset=base)
            objective = Jeffreys(given.family, in_basis, design.weight)
            x = np.linalg.solve(R, objective.minimum(objective.start()).x)
        theta[chosen] += x[q:]
        return _Model(Point(x[:q], theta), chosen.copy())

    found, ebics = [], []
    while True:
        given, model, _ = alternate(problem, fit)
        eta = base + F @ model.point.phi + B @ (model.point.theta - origin)
        misfit = -2 * given.log_likelihood(rows.w @ given.family.deviance(rows.y, eta))
        found.append((given, model))
        ebics.append(misfit + price(len(chosen), p, design.dof, extended))
        best = int(np.argmin(ebics))
        tests = _score_tests(given.family, rows, eta, np.hstack([F, B[:, chosen]]), B)
        if len(chosen) >= min(most_columns(design.dof, p), best + _PATIENCE) or not tests.any():
            return found[best]
        chosen.append(int(tests.argmax()))


def _score_tests(family: Family, rows: Rows, eta: Array, Z: Array, B: Array) -> Array:
    """The χ² for adding each column of B to those of Z; 0 for one that adds no direction."""
    matrix, residuals = whitened(family, rows, eta, np.hstack([Z, B]))
    Q, others = np.linalg.qr(matrix[:, : Z.shape[1]])[0], matrix[:, Z.shape[1] :]
    rest = others - Q @ (Q.T @ others)
    left = column_squares(rest)
    usable = left > 1e-10 * column_squares(others)
    return np.where(usable, (residuals @ rest) ** 2 / np.where(usable, left, 1), 0)
