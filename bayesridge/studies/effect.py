"""The effect of an exposure x given many controls, without the bias of shrinking the controls.

Shrinking a confounder leaves part of its effect in the slope of x. The remedy is to leave unshrunk
whatever in the controls predicts x:

- With rows to spare, x's ridge prediction from the controls joins the model as a free column
  (Hahn, Carvalho, Puelz and He 2018). The confidence interval is that of the full regression.
- Otherwise the controls that a lasso selects, for x or for y, are freed, and the confidence
  interval is that of the regression on them alone (Belloni, Chernozhukov and Hansen 2014).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.confidence import method_for
from bayesridge.frequentist.families.debiasing import selected_columns
from bayesridge.frequentist.families.problem import FamilyProblem
from bayesridge.frequentist.intervals import forward, sparsity
from bayesridge.frequentist.intervals.least_squares import ols_variance
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.frequentist.penalties.base import solve
from bayesridge.frequentist.penalties.lasso import Lasso
from bayesridge.frequentist.penalties.ridge import Ridge
from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import listed
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.reduced import ReducedRows, reduce_rows
from bayesridge.linear.rows import Rows
from bayesridge.linear.terms import Terms
from bayesridge.linear.working import WorkingProblem, make_problem
from bayesridge.studies.fixed_tau import with_fixed_tau

_ROWS_PER_COLUMN = 5  # with fewer, maximum likelihood is biased away from 0

# A needless predictor of x only widens the interval. One of y makes σ look too small.
_SPARE_FOR_X, _SPARE_FOR_Y = 2.0, 0.02


@dataclass(frozen=True)
class Adjustment:
    """``adjusted`` gives the estimate and the posterior; ``unshrunk`` the confidence interval."""

    naive: Analysis
    adjusted: Analysis
    unshrunk: Analysis
    exposures: Array
    selected: Array | None  # the controls that were freed; None where all are in ``unshrunk``
    warnings: list[str]


def adjust(naive: Analysis, exposures: Array) -> Adjustment:
    """In ``naive`` the exposures are merely unpenalized."""
    data, design = naive.data, naive.data.design
    rows = data.observations.in_memory("effect")
    has_room = naive.request.is_gaussian or design.dof >= _ROWS_PER_COLUMN * len(design.penalized)
    regressions = [_on_controls(data, exposures, j) for j in exposures]
    if has_room and method_for(design, "auto") == "ols":
        _require_identified(data, exposures)
        predicted = np.column_stack([_ridge_prediction(rows, problem) for problem in regressions])
        return Adjustment(naive, _with_free(naive, rows, predicted), naive, exposures, None, [])

    found, warnings = [_outcome_controls(naive, exposures)], []
    for j, problem in zip(exposures, regressions, strict=True):
        columns, start = _selection(problem, _SPARE_FOR_X)
        found.append(columns)
        if doubt := sparsity.doubt(Nodewise(problem.design), start, None):
            warnings.append(_not_sparse(data, j, doubt))
    selected = np.intersect1d(np.concatenate(found), design.penalized)
    if len(selected) > design.dof / 2:
        raise ValueError(
            f"{len(selected):,} controls predict y or the exposures, too many for {design.n:,} "
            "rows. Name fewer exposures at a time."
        )
    freed = np.isin(np.arange(len(design.sd)), selected)
    factors, means = (
        np.where(freed, 0, a) for a in (data.terms.penalty_factor, data.terms.prior_mean)
    )
    terms = replace(data.terms, penalty_factor=factors, prior_mean=means)
    adjusted = _analysis(naive, rows, terms) if len(selected) < len(design.penalized) else naive
    kept = freed | (data.terms.penalty_factor == 0)
    unshrunk = _analysis(naive, replace(rows, X=rows.X * kept), data.terms)
    _require_identified(unshrunk.data, exposures)
    naive, adjusted = with_fixed_tau(naive), with_fixed_tau(adjusted)
    return Adjustment(naive, adjusted, unshrunk, exposures, selected, warnings)


def _require_identified(data: Dataset, exposures: Array) -> None:
    lost = np.isnan(ols_variance(data.design, data.coefficients[1 + exposures]))
    if lost.any():
        raise ValueError(
            f"The controls reproduce {listed(data.terms.named(exposures[lost]))}, so the data "
            "cannot tell its effect from theirs. Drop any control that copies it. In of, name a "
            "whole factor rather than a level, and name an exposure's interactions with it."
        )


def _not_sparse(data: Dataset, exposure: int, doubt: str) -> str:
    name = data.terms.names[exposure]
    if data.observations.clustered:
        return (
            f"No sparse set of controls seems to explain the exposure {name!r}: {doubt}. But the "
            "selection and this test take the rows as independent, so the clusters may be the "
            "cause. Either way the estimate may be biased. More clusters or fewer controls help."
        )
    return (
        f"No sparse set of controls explains the exposure {name!r}: {doubt}. With this few rows "
        "such confounding cannot be removed, and both intervals may miss the effect by far. Only "
        "more rows or fewer controls help."
    )


def _analysis(like: Analysis, rows: Rows, terms: Terms) -> Analysis:
    reduced, observations = reduce_rows(rows), replace(like.data.observations, rows=rows)
    data = Dataset(observations, reduced, make_problem(reduced, terms), [])
    return Analysis(like.request.family.adapted(data), like.request, like.progressbar)


def _with_free(naive: Analysis, rows: Rows, columns: Array) -> Analysis:
    terms, zeros = naive.data.terms, np.zeros(columns.shape[1])
    names = [*terms.names, *(f"the exposure's prediction {i + 1}" for i in range(len(zeros)))]
    terms = replace(
        terms,
        layout=replace(terms.layout, names=names),
        penalty_factor=np.r_[terms.penalty_factor, zeros],
        prior_mean=np.r_[terms.prior_mean, zeros],
    )
    return _analysis(naive, replace(rows, X=np.hstack([rows.X, columns])), terms)


def _on_controls(data: Dataset, exposures: Array, response: int) -> WorkingProblem:
    """The regression of one column of [X, y] on the standardized controls."""
    matrix, shift = data.reduced.matrix.copy(), data.reduced.shift.copy()
    matrix[:, -1], shift[-1] = matrix[:, 1:][:, response], shift[response]
    matrix[:, 1 + exposures], shift[exposures] = 0, 0
    reduced: ReducedRows = replace(data.reduced, held=matrix, shift=shift)
    factors, means = np.sign(data.terms.penalty_factor), np.zeros(len(shift) - 1)
    terms = replace(data.terms, penalty_factor=factors, prior_mean=means, standardize=True)
    return make_problem(reduced, terms)


def _ridge_prediction(rows: Rows, problem: WorkingProblem) -> Array:
    """At the λ of greatest marginal likelihood. The free controls' part is in the model already."""
    design, lams = problem.design, Ridge().grid(problem)
    lam = lams[np.nanargmax(Ridge().log_evidence(problem, lams, None))]
    slopes = design.unit * solve(Ridge(), problem, lam).theta
    return (rows.X[:, design.penalized] - design.shift[design.penalized]) @ slopes


def _selection(problem: WorkingProblem, by_chance: float) -> tuple[Array, forward.Selection]:
    """Forward selection's columns, and a lasso's at the λ that lets in so many ``by_chance``."""
    design = problem.design
    start = forward.select(design.A, problem.y, design.dof, None)
    sigma = np.linalg.norm(start.residual) / np.sqrt(design.dof - len(start.chosen))
    bound = -special.ndtri(by_chance / 2 / max(len(design.penalized), 20))
    balanced = replace(design, A=design.A / design.lengths, norms=np.sign(design.norms))
    lam = max(bound * sigma, 1e-6 * np.linalg.norm(problem.y))
    theta = solve(Lasso(), replace(problem, design=balanced), float(lam)).theta
    return design.penalized[np.union1d(np.flatnonzero(theta), start.chosen)], start


def _outcome_controls(naive: Analysis, exposures: Array) -> Array:
    data, family = naive.data, naive.request.family.family
    if family is None:
        return _selection(_on_controls(data, exposures, -1), _SPARE_FOR_Y)[0]
    return selected_columns(FamilyProblem(data.design, data.observations.rows, family))
