"""Is the estimate optimal on the user's own rows?

Both wings work from the same reduction of the rows, so a fault there would escape the mode check.
This is one gradient pass over the rows. It takes nothing from the reduction but a point to measure
from, so the means and sds are found afresh.
"""

from functools import partial
from typing import Any

import numpy as np

from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.problem import with_offset
from bayesridge.frequentist.model import Fitted
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.frequentist.pooling.marginal import Marginal
from bayesridge.ground.arrays import EPS, Array
from bayesridge.linear.absorbed import Precision
from bayesridge.linear.mixed_rows import MixedRows
from bayesridge.linear.predictor import Line
from bayesridge.linear.rows import Rows, add_up
from bayesridge.linear.sparse import partly_centred
from bayesridge.linear.stacking import StackedDesign

Scores = tuple[Array, Array]  # for each row, w·score and w·curvature


def intercept_rounding(fitted: Fitted, estimate: Array) -> float:
    """Far from the origin the intercept is a difference of large numbers, and is only so exact."""
    return 8 * EPS * (abs(estimate[0]) + np.abs(estimate[1:]) @ np.abs(fitted.model.design.shift))


def _line(fitted: Fitted, estimate: Array) -> Line:
    """The columns' part of η, less ``y_shift``.

    Where the intercept agrees with the solver's own level, that supplies the digits it has lost.
    """
    problem, own = fitted.model.problem, fitted.line.level
    level = float(estimate[0] - problem.y_shift + problem.design.shift @ estimate[1:])
    is_rounding = abs(own - level) <= intercept_rounding(fitted, estimate)
    return Line(problem.design.shift, own if is_rounding else level, estimate[1:])


def _scores(family: Family, rows: Rows, eta: Array) -> Scores:
    eta = with_offset(rows, eta)
    return rows.w * family.score(rows.y, eta), rows.w * family.curvature(rows.y, eta)


def row_scores(fitted: Fitted, estimate: Array) -> Scores:
    """At the estimate, with its effects."""
    rows = fitted.conditional.rows
    assert isinstance(rows, Rows)
    return _scores(fitted.family, rows, _line(fitted, estimate).at(rows.X))


def gaps_of_effects(fitted: Fitted, estimate: Array) -> Array:
    """How far each effect is from its optimum, by a Newton step for one term at a time."""
    (score, information), mixed, steps = row_scores(fitted, estimate), fitted.model.mixed, []
    gradient = mixed.root.T @ (Z := mixed.problem.Z).totals(score) - fitted.z
    for f, span in enumerate(Z.spans):
        precision = Precision(MixedRows.of_weights(Z.only([f]), information), mixed.root.only([f]))
        steps.append(precision.solve(gradient[span]))
    return mixed.root @ (fitted.z + np.concatenate(steps)) - fitted.effects


def distance_on_rows(fitted: Fitted, penalty: Penalty, estimate: Array) -> tuple[float, float]:
    """How far any one slope (times its sd), and the intercept, are from their optimum."""
    model, lam, beta = fitted.model, fitted.solution.lam, estimate[1:]
    design, terms, fit, scores = model.design, model.design.terms, _line(fitted, estimate), None
    if model.is_marginal:
        problem = model.mixed.problem
        marginal = Marginal(problem, model.mixed.root, fit.at(problem.rows.X), fitted.z)
        scores = marginal.scores(), marginal.weights
    elif model.family.is_coupled:
        scores = row_scores(fitted, estimate)
    found = fitted.conditional.rows.reduce(partial(_sums, model.family, fit, scores), add_up)
    weight, residual, totals, squares, pull, firmness, curvature = found
    if terms.fit_intercept:
        squares, pull = squares - totals**2 / weight, pull - totals * residual / weight
    sd = np.sqrt(np.maximum(squares, 0) / weight)
    if isinstance(design, StackedDesign):
        sd = design.stacking.spread(_plain_sd(model.rows, design.plain.terms.fit_intercept), 1)

    held, shape = design.penalized, penalty.shape(design)
    per_theta = (terms.scales(sd) * terms.penalty_factor ** (1 / terms.degree))[held]
    theta = (beta - terms.prior_mean)[held] * per_theta
    gap = np.abs(pull)
    gap[held] = shape.gap(pull[held] / per_theta, theta, lam) * per_theta
    curvature[held] += lam * shape.square * per_theta**2

    varies = (sd > 8 * EPS * np.abs(design.shift)) & (curvature > 0)
    varies[design.constant] &= design is design.unstacked
    distance = np.max(gap[varies] / curvature[varies] * sd[varies], initial=0)
    return float(distance), float(abs(residual / firmness)) if terms.fit_intercept else 0.0


def _plain_sd(stacked: Any, is_centred: bool) -> Array:
    X, shares = stacked.plain.X, stacked.plain.w / stacked.plain.w.sum()
    return np.sqrt(shares @ (X - is_centred * (shares @ X)) ** 2)


def _sums(family: Family, fit: Line, scores: Scores | None, block: Rows) -> tuple[Array, ...]:
    """Σw and Σwr; Σwx, Σwx² and Σwxr for each column x; then Σwh and Σwhx².

    r is a row's score and h its curvature: for least squares, the residual and 1. ``scores`` are
    for rows that a marginal likelihood couples.
    """
    if block.is_sparse:
        return _sparse_sums(family, fit, block)
    parts: list[tuple[Array, ...]] = []
    for strip in block.strips():
        X, w = strip.X - fit.shift, strip.w
        if scores is None:
            weighted, firm = _scores(family, strip, fit.level + X @ fit.slopes)
        else:
            weighted, firm = (values[strip.start :][: len(strip)] for values in scores)
        totals, pull = w @ X, weighted @ X
        squares, curvature = np.array([w, firm]) @ np.square(X, out=X)
        parts.append((w.sum(), weighted.sum(), totals, squares, pull, firm.sum(), curvature))
    return add_up(parts)


def _sparse_sums(family: Family, fit: Line, rows: Rows) -> tuple[Array, ...]:
    X, shift = partly_centred(rows.X, fit.shift)
    weights = np.array([rows.w, *_scores(family, rows, fit.at(rows.X))])
    sums, firsts, seconds = weights.sum(axis=1, keepdims=True), weights @ X, weights @ X**2
    squares, totals = seconds - shift * (2 * firsts - sums * shift), firsts - sums * shift
    return sums[0, 0], sums[1, 0], totals[0], squares[0], totals[1], sums[2, 0], squares[2]
