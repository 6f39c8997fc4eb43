"""The regression with its prior, as an ordinary PyMC model."""

from typing import Any

import numpy as np
import scipy

from bayesridge.bayesian.compat import library
from bayesridge.bayesian.hyperpriors import NU
from bayesridge.bayesian.likelihoods.base import Cases, Likelihood, cases_of
from bayesridge.bayesian.likelihoods.gaussian import GAUSSIAN
from bayesridge.bayesian.pooling.priors import partial_shapes, sd_scales
from bayesridge.bayesian.priors.base import Prior, Tied, centre_and_unit, scale_of_tau
from bayesridge.ground.arrays import Array
from bayesridge.ground.limits import require_memory
from bayesridge.inputs.pooling import Pooling
from bayesridge.linear.reduced import ReducedRows
from bayesridge.linear.rows import Rows
from bayesridge.linear.stacking import StackedDesign
from bayesridge.linear.working import WorkingDesign, WorkingProblem

pm = library("pymc")
pt = library("pytensor.tensor")
Transform: Any = pm.distributions.transforms.Transform

# Columns whose means lie this many sds from zero tie the intercept too tightly to the slopes.
_OFF_CENTRE = 100


def row_model(
    prior: Prior,
    problem: WorkingProblem,
    rows: Rows,
    tau: float | None,
    sigma: float | None,
    likelihood: Likelihood = GAUSSIAN,
    settable: bool = True,
    pooling: Pooling | None = None,
) -> Any:
    """The model on the user's rows. A ``tau`` or ``sigma`` of None is a free variable.

    If ``settable``, the rows are ``pm.Data``: ``X`` and ``y_observed``, and ``weights``,
    ``counts``, ``trials``, ``offset``, ``row_level`` and ``row_values`` where there are any.
    Otherwise they are constants, which NUTS samples faster.
    """

    def held(name: str, values: Array | None, *dims: str) -> Any:
        if values is None or not settable:
            return values
        return pm.Data(name, values, dims=("row", *dims))

    design = problem.design
    require_memory(3 * rows.X.size, "A PyMC model on all the rows", "Fit fewer rows.")
    rows, plain = rows.plain or rows, design.unstacked
    X = rows.X if len(plain.fitted) == len(plain.sd) else rows.X[:, plain.fitted]
    is_partial = rows.times is not None  # its risk sets are of these very rows
    settable &= not (is_partial or rows.is_sparse)
    with pm.Model(coords={"row": np.arange(len(rows))}, model=None) as model:
        level, beta, noise = priors(model, likelihood, prior, problem, tau, sigma)
        cases = Cases(*(held(name, values) for name, values in cases_of(rows)._asdict().items()))
        effects = pooled_effects(model, problem, pooling) if pooling else None
        if isinstance(design, StackedDesign):
            model.add_coord("column", plain.terms.named(plain.fitted))
            leads, etas = _stacked(design, beta, held("X", X, "column"))
        elif rows.is_sparse:
            etas = [
                model.named_vars.get("intercept", 0)
                + library("pytensor.sparse").dot(scipy.sparse.csr_matrix(X), beta)
            ]
        else:
            etas = [level + pt.dot(held("X", X, "feature") - design.shift[design.fitted], beta)]
        if pooling:
            random = _at_rows(model, pooling.unstacked, _by_set(pooling, effects, len(etas)), held)
            etas = [eta + each for eta, each in zip(etas, random, strict=True)]
        etas = etas if cases.offset is None else [eta + cases.offset for eta in etas]
        observed = rows if is_partial else held("y_observed", likelihood.observed(rows))
        likelihood.variable(etas[0] if design is plain else (leads, etas), noise, observed, cases)
    return model


def _stacked(design: StackedDesign, beta: Any, X: Any) -> tuple[Any, list[Any]]:
    """The cutpoints or intercepts, and Xβ for each set of slopes. X is the user's own."""
    place = np.full(len(design.sd), len(design.fitted))
    place[design.fitted] = np.arange(len(design.fitted))
    padded, leads = pt.concatenate([beta, [0.0]]), design.stacking.leads  # 0 for one not fitted
    sets = design.stacking.positions[:, design.plain.fitted]
    etas = [pt.dot(X - design.shift[own], padded[place[own]]) for own in sets]
    return pt.specify_shape(padded[place[leads]], len(leads)), etas


def _by_set(pooling: Pooling, effects: Any, count: int) -> list[Any]:
    """The effects that go with each set of slopes."""
    if count == 1:
        return [effects]
    positions = (np.arange(span.start, span.stop) for span in pooling.Z.spans)
    parts = [
        each.reshape(count, -1) if term.is_smooth else each.reshape(-1, count).T
        for term, each in zip(pooling.Z.terms, positions, strict=True)
    ]
    return [effects[own] for own in np.hstack(parts)]


def reduced_model(
    prior: Prior,
    problem: WorkingProblem,
    reduced: ReducedRows,
    tau: float | None,
    sigma: float | None,
) -> Any:
    """The same posterior from the triangular factor's few rows, which have the same RSS."""
    design = problem.design
    matrix = reduced.shifted(np.r_[design.shift, problem.y_shift])
    with pm.Model(coords={"reduced_row": np.arange(len(matrix))}, model=None) as model:
        level, beta, noise = priors(model, GAUSSIAN, prior, problem, tau, sigma)
        mean = matrix[:, 0] * (level - problem.y_shift) + pt.dot(matrix[:, 1 + design.fitted], beta)
        pm.Normal("reduced_y", mean, noise, observed=matrix[:, -1], dims="reduced_row")
        others = (reduced.n - len(matrix)) * (pt.log(noise) + np.log(2 * np.pi) / 2)
        pm.Potential("other_rows", reduced.log_weight / 2 - others)
    return model


def quadratic_model(
    prior: Prior, local: WorkingProblem, tau: float | None, likelihood: Likelihood
) -> Any:
    """The model with the likelihood replaced by that of a linearized problem, where σ is 1."""
    design = local.design
    centre, unit = centre_and_unit(design)
    count = len(local.free_y) + len(local.y)
    with pm.Model(coords={"reduced_row": np.arange(count)}, model=None) as model:
        level, beta, noise = priors(model, likelihood, prior, local, tau, 1.0)
        theta = (beta[np.searchsorted(design.fitted, design.penalized)] - centre) / unit
        mean = pt.dot(np.vstack([design.C, design.A]), theta)
        on_free, first = np.pad(design.R, ((0, len(local.y)), (0, 0))), 0
        if design.terms.fit_intercept:
            mean, first = mean + on_free[:, 0] * level, 1
        if len(design.free):
            mean += pt.dot(on_free[:, first:], model["beta_unpenalized"])
        observed = np.r_[local.free_y, local.y]
        pm.Normal("reduced_y", mean, noise, observed=observed, dims="reduced_row")
    return model


def pooled_effects(model: Any, problem: WorkingProblem, pooling: Pooling) -> Any:
    """They are made from standard normals, a form that allows an sd of 0."""
    model.add_coords(pooling.coords)
    scales, partials = sd_scales(pooling, problem.y_sd), None
    tau = pm.HalfStudentT("pooled_tau", nu=np.float64(NU), sigma=scales, dims="factor")
    if len(shapes := partial_shapes(pooling.Z)):
        share = pm.Beta("pooled_share", shapes, shapes, dims="pair")
        partials = pm.Deterministic("pooled_partial", 2 * share - 1, dims="pair")
    z = pm.Normal("pooled_z", np.float64(0), np.float64(1), dims="level")
    effects = pooling.Z.effects(z, tau, partials, pt.concatenate)
    return pm.Deterministic("pooled", effects, dims="level")


def _at_rows(model: Any, pooling: Pooling, sets: list[Any], held: Any) -> list[Any]:
    """Zu, for each of several u. A column of ones is left out of ``row_values``."""
    Z = pooling.Z
    varies = [(term.values != 1).any(axis=0) | term.is_smooth for term in Z.terms]
    columns = np.hstack([term.values[:, own] for term, own in zip(Z.terms, varies, strict=True)])
    values = held("row_values", columns, "random_column") if columns.size else columns
    if pooling.factors:
        model.add_coord("pooled_factor", pooling.names)
        codes = held("row_level", Z.row_levels, "pooled_factor")

    def at(effects: Any) -> Any:
        parts, used = [], 0
        for f, (term, span) in enumerate(zip(Z.terms, Z.spans, strict=True)):
            if term.is_smooth:
                parts.append(pt.dot(values[:, used : (used := used + term.width)], effects[span]))
                continue
            for a in range(term.width):
                parts.append(effects[pt.as_tensor(codes[:, f] + a * term.size)])
                if varies[f][a]:
                    parts[-1], used = parts[-1] * values[:, used], used + 1
        return sum(parts)

    return list(map(at, sets))


def priors(
    model: Any, likelihood: Likelihood, prior: Prior, problem: WorkingProblem, tau: Any, sigma: Any
) -> tuple[Any, Any, Any]:
    """The linear predictor at the columns' means, the slopes, and σ."""
    design, terms = problem.design, problem.design.terms
    model.add_coord("feature", terms.named(design.fitted))
    if sigma is None:
        sigma = pm.HalfStudentT("sigma", nu=np.float64(NU), sigma=np.float64(problem.sigma_scale))
    else:
        sigma = pt.constant(sigma, dtype="float64")
    if tau is None:
        scale = np.float64(scale_of_tau(prior, likelihood.tau_scale(problem)))
        tau = pm.HalfStudentT("tau", nu=np.float64(likelihood.tau_df), sigma=scale)
        if isinstance(prior, Tied):
            pm.Deterministic("lam", sigma**2 / prior.tie(tau))
    else:
        tau = pt.constant(tau, dtype="float64")
    if not len(design.penalized):
        beta = _flat("beta", design, "feature")
    elif len(design.free):
        model.add_coord("penalized", terms.named(design.penalized))
        model.add_coord("unpenalized", terms.named(design.free))
        parts = [
            prior.variable("beta_penalized", design, tau, dims="penalized"),
            _flat("beta_unpenalized", design, "unpenalized"),
        ]
        order = np.argsort(np.r_[design.penalized, design.free])
        beta = pm.Deterministic("beta", pt.concatenate(parts)[order], dims="feature")
    else:
        beta = prior.variable("beta", design, tau, dims="feature")
    if not terms.fit_intercept:
        return 0.0, beta, sigma
    at_means = pt.dot(design.shift[design.fitted], beta)
    return _intercept(design, at_means, problem.y_shift) + at_means, beta, sigma


def _flat(name: str, design: WorkingDesign, dim: str) -> Any:
    """The free columns' coefficients. Any cutpoints come first, and are kept in order."""
    count = len(design.stacking.cutpoints) if isinstance(design, StackedDesign) else 0
    if not count:
        return pm.Flat(name, dims=dim)
    start = np.zeros(len(design.free))
    start[:count] = np.arange(count) - (count - 1) / 2
    return pm.CustomDist(
        name,
        start,
        logp=lambda value, _: pt.zeros_like(value),
        support_point=lambda rv, size, start: start,
        default_transform=_Ordered(count),
        dims=dim,
    )


class _Ordered(Transform):
    """PyMC's ordered transform, of the first ``count`` entries."""

    name = "ordered"

    def __init__(self, count: int) -> None:
        self.count = count

    def forward(self, value: Any, *inputs: Any) -> Any:
        gaps = pt.log(pt.diff(value[..., : self.count]))
        return pt.set_subtensor(value[..., 1 : self.count], gaps)

    def backward(self, value: Any, *inputs: Any) -> Any:
        later = value[..., 0, None] + pt.cumsum(pt.exp(value[..., 1 : self.count]), axis=-1)
        return pt.set_subtensor(value[..., 1 : self.count], later)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.set_subtensor(
            pt.zeros_like(value)[..., 1 : self.count], value[..., 1 : self.count]
        )


class _Centred(Transform):
    """Samplers move intercept + at_means, which the slopes leave alone. The Jacobian is 1."""

    name = "centred"

    def forward(self, value: Any, *inputs: Any) -> Any:
        return value + inputs[-2]

    def backward(self, value: Any, *inputs: Any) -> Any:
        return value - inputs[-2]

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.zeros_like(value)


def _intercept(design: WorkingDesign, at_means: Any, y_mean: float) -> Any:
    """A flat prior either way; far from the centre, its density is given other coordinates."""
    distance: Array = design.shift[design.fitted] / design.sd[design.fitted]
    start = np.float64(y_mean)
    if np.linalg.norm(distance) <= _OFF_CENTRE or design.is_sparse:
        return pm.Flat("intercept")
    return pm.CustomDist(
        "intercept",
        at_means,
        start,
        logp=lambda value, *_: pt.zeros_like(value),
        support_point=lambda rv, size, at_means, start: start - at_means,
        default_transform=_Centred(),
    )
