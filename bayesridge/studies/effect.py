"""The effect of an exposure x given many controls, without the bias of shrinking the controls.

Shrinking a confounder leaves part of its effect in the slope of x. The remedy is to leave unshrunk
whatever in the controls predicts x:

- With rows to spare, x's ridge prediction from the controls joins the model as a free column
  (Hahn, Carvalho, Puelz and He 2018). The confidence interval is that of the full regression.
- Otherwise the controls that a lasso selects, for x or for y, are freed, and the confidence
  interval is that of the regression on them alone (Belloni, Chernozhukov and Hansen 2014).
- Other families need more rows for the full regression. Where least squares would have enough,
  they take both: the selected controls, and the ridge prediction for those that selection missed.
"""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy import special

from bayesridge.comparison.pipeline import Pipeline
from bayesridge.frequentist.families.debiasing import sparse_fit
from bayesridge.frequentist.families.linearization import linearize
from bayesridge.frequentist.families.problem import FamilyProblem
from bayesridge.frequentist.intervals import forward, sparsity
from bayesridge.frequentist.intervals.decorrelation import decorrelated, ways_of
from bayesridge.frequentist.intervals.least_squares import ols_serves, ols_variance
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.frequentist.penalties.base import solve
from bayesridge.frequentist.penalties.lasso import Lasso
from bayesridge.frequentist.penalties.ridge import Ridge
from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import counted, listed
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
    """``adjusted`` gives the posterior, and ``unshrunk`` the confidence interval."""

    naive: Pipeline
    adjusted: Pipeline
    unshrunk: Pipeline
    exposures: Array
    selected: Array | None  # the controls that were freed; None where all are in ``unshrunk``
    warnings: list[str]
    predicts: bool = True  # whether each exposure's ridge prediction is a free column
    corrected: Pipeline | None = None  # if the estimate needs another correction than the posterior

    @property
    def estimate(self) -> Array:
        analysis = self.corrected or self.adjusted
        return analysis.estimate[self.places(analysis)]

    def places(self, analysis: Pipeline) -> Array:
        """Of the exposures among its coefficients. A first class, being the reference, has none."""
        columns = analysis.data.stacked_columns(self.exposures)
        return 1 + columns[np.isin(columns, analysis.data.design.free)]


def adjust(naive: Pipeline, exposures: Array) -> Adjustment:
    """In ``naive`` the exposures are merely unpenalized."""
    data, design = naive.data.unstacked, naive.data.design.unstacked
    rows = data.observations.in_memory("effect")
    size = design.dof if rows.times is None else rows.y @ rows.copies  # a Cox model's events
    has_room = naive.request.is_quadratic or size >= _ROWS_PER_COLUMN * len(design.penalized)
    # Pooled levels are taken out first, so that the controls predict what is left of x.
    local = naive.fitter.model.mixed.linearize() if naive.pooling and data is naive.data else None
    reduced = local.reduced if local else data.reduced
    regressions = [_on_controls(reduced, data.terms, exposures, j) for j in exposures]
    is_tall = ols_serves(design)
    predicts = is_tall and not len(_unidentified(data, exposures))
    predicted = rows.X[:, :0]
    if predicts:
        predicted = np.column_stack([_ridge_prediction(rows, problem) for problem in regressions])
    if has_room and is_tall:
        _require_identified(data, exposures)
        adjusted = _analysis(naive, *_with_free(rows, data.terms, predicted))
        adjusted = replace(adjusted, judged=naive.variance)
        return Adjustment(naive, adjusted, naive, exposures, None, [])

    apart = cast(Rows, local.rows) if local else rows
    found, warnings = [_outcome_controls(naive, reduced, apart, exposures)], []
    for j, problem in zip(exposures, regressions, strict=True):
        problem = _independent(problem, replace(apart, y=apart.X[:, j]))
        columns, start = _selection(problem, _SPARE_FOR_X)
        found.append(columns)
        if not predicts and (doubt := sparsity.doubt(Nodewise(problem.design), start, None)):
            warnings.append(_not_sparse(data, j, doubt))
    selected = np.intersect1d(np.concatenate(found), design.penalized)
    if len(selected) > design.dof / 2:
        raise ValueError(
            f"{len(selected):,} controls predict y or the exposures, too many for {design.n:,} "
            "rows. Name fewer exposures at a time."
        )
    freed, terms = np.isin(np.arange(len(design.sd)), selected), data.terms
    kept = replace(rows, X=rows.X * (freed | (terms.penalty_factor == 0)))
    unshrunk = _analysis(naive, *_with_free(kept, terms, predicted))
    unshrunk = replace(unshrunk, request=replace(naive.request, lam=1.0, criterion=None))  # any λ
    _require_identified(unshrunk.data.unstacked, exposures)
    if len(selected) < len(design.penalized):
        factors, means = (np.where(freed, 0, a) for a in (terms.penalty_factor, terms.prior_mean))
        terms = replace(terms, penalty_factor=factors, prior_mean=means)
    adjusted, corrected = _without_bias(naive, unshrunk, *_with_free(rows, terms, predicted))
    naive, adjusted = with_fixed_tau(naive), replace(adjusted, judged=unshrunk.variance)
    return Adjustment(naive, adjusted, unshrunk, exposures, selected, warnings, predicts, corrected)


def _without_bias(
    naive: Pipeline, unshrunk: Pipeline, rows: Rows, terms: Terms
) -> tuple[Pipeline, Pipeline | None]:
    """The analysis for the posterior, and for a binomial y another for the estimate.

    Free columns bias a logistic fit's mode away from 0, and its posterior mean twice as far. To
    first order, Firth's adjustment removes the first bias: it adds h/2 successes and h/2 failures
    to a row of leverage h. So the posterior takes h of each. The rows keep their weights, since
    the added outcomes are no information.
    """
    fitter = unshrunk.fitter
    if naive.pooling or naive.data.stacking or np.isinf(fitter.family.largest):
        return with_fixed_tau(_analysis(naive, rows, terms)), None
    h = fitter.unpenalized.firth.leverages(unshrunk.data.observations.in_memory("effect"))
    for_mean, for_mode = (
        _analysis(naive, replace(rows, y=(rows.y + added) / (1 + 2 * added)), terms)
        for added in (h, h / 2)
    )
    for_mean = with_fixed_tau(for_mean)
    return for_mean, replace(for_mode, request=for_mean.request)


def _unidentified(data: Dataset, exposures: Array) -> Array:
    return exposures[np.isnan(ols_variance(data.design, data.coefficients[1 + exposures]))]


def _require_identified(data: Dataset, exposures: Array) -> None:
    if not len(lost := _unidentified(data, exposures)):
        return
    names, rows = listed(data.terms.named(lost)), data.observations.in_memory("effect")
    controls = np.setdiff1d(np.r_[data.design.fitted, data.design.redundant], exposures)
    for way in ways_of(rows):
        constant, clusters = way.holds_constant(rows.X), len(way.weights)
        count = constant[controls].sum()
        if constant[lost].all() and count + len(lost) + data.terms.fit_intercept > clusters:
            raise ValueError(
                f"{names} and {counted(count, 'control')} vary only between clusters, and there "
                f"are only {clusters:,} clusters. So many cluster-level controls reproduce any "
                "cluster-level exposure, however many rows there are. Keep far fewer of them than "
                "clusters, or add clusters."
            )
    raise ValueError(
        f"The controls reproduce {names}, so the data cannot tell its effect from theirs. Drop any "
        "control that copies it. In of, name a whole factor rather than a level, and name an "
        "exposure's interactions with it."
    )


def _not_sparse(data: Dataset, exposure: int, doubt: str) -> str:
    units = "clusters" if data.observations.clustered else "rows"
    return (
        f"No sparse set of controls explains the exposure {data.terms.names[exposure]!r}: {doubt}. "
        f"With this few {units} such confounding cannot be removed, and both intervals may miss "
        f"the effect by far. Only more {units} or fewer controls help."
    )


def _analysis(like: Pipeline, rows: Rows, terms: Terms) -> Pipeline:
    reduced, observations = reduce_rows(rows), replace(like.data.unstacked.observations, rows=rows)
    data = Dataset(observations, reduced, make_problem(reduced, terms), [])
    return Pipeline(like.request.family.adapted(data), like.request, like.progressbar)


def _with_free(rows: Rows, terms: Terms, columns: Array) -> tuple[Rows, Terms]:
    zeros = np.zeros(columns.shape[1])
    names = [*terms.names, *(f"the exposure's prediction {i + 1}" for i in range(len(zeros)))]
    terms = replace(
        terms,
        layout=replace(terms.layout, names=names),
        penalty_factor=np.r_[terms.penalty_factor, zeros],
        prior_mean=np.r_[terms.prior_mean, zeros],
    )
    return replace(rows, X=np.hstack([rows.X, columns])), terms


def _on_controls(
    reduced: ReducedRows, terms: Terms, exposures: Array, response: int
) -> WorkingProblem:
    """The regression of one column of [X, y] on the standardized columns, less ``exposures``."""
    matrix, shift = reduced.matrix.copy(), reduced.shift.copy()
    matrix[:, -1], shift[-1] = matrix[:, 1:][:, response], shift[response]
    matrix[:, 1 + exposures], shift[exposures] = 0, 0
    factors, means = np.sign(terms.penalty_factor), np.zeros(len(shift) - 1)
    terms = replace(terms, penalty_factor=factors, prior_mean=means, standardize=True)
    return make_problem(replace(reduced, held=matrix, shift=shift), terms)


def _independent(problem: WorkingProblem, rows: Rows) -> WorkingProblem:
    return problem if rows.clusters is None else decorrelated(problem, rows)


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


def _outcome_controls(naive: Pipeline, reduced: ReducedRows, rows: Rows, exposures: Array) -> Array:
    data, family = naive.data, naive.request.family.family
    if data.stacking:
        columns = naive.fitter.unpenalized.sparse_fit[0]
        return np.flatnonzero(np.isin(data.stacking.positions, columns).any(axis=0))
    if family.is_quadratic or naive.pooling:
        problem = _on_controls(reduced, data.terms, exposures, -1)
        return _selection(_independent(problem, rows), _SPARE_FOR_Y)[0]
    columns, settled, point = sparse_fit(FamilyProblem(data.design, rows, family))
    if rows.clusters is None:
        return columns
    local = linearize(settled, point)
    assert isinstance(local.rows, Rows)
    problem = _on_controls(local.reduced, data.terms, exposures[:0], -1)
    return _selection(decorrelated(problem, local.rows), _SPARE_FOR_Y)[0]
