"""Posterior draws, and the groups that go with them, as ArviZ's container."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from bayesridge.bayesian import prior_density
from bayesridge.bayesian.compat import container, versions
from bayesridge.bayesian.draws import Draws
from bayesridge.bayesian.hyperpriors import (
    DISPERSION_SHAPE,
    NU,
    draw_dispersion,
    draw_half_t,
)
from bayesridge.bayesian.likelihoods.base import Likelihood, cases_of
from bayesridge.bayesian.likelihoods.gaussian import GAUSSIAN
from bayesridge.bayesian.pooling import groups as pooled
from bayesridge.bayesian.pooling.draws import PooledDraws
from bayesridge.bayesian.predictions import Predictions
from bayesridge.bayesian.priors.base import Hierarchical, Prior, Tied, centre_and_unit, scale_of_tau
from bayesridge.ground.arrays import Array
from bayesridge.ground.limits import require_memory
from bayesridge.ground.seeds import stream
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.rows import Rows, Selection
from bayesridge.linear.targets import predictions

Group = dict[str, Array]


def to_container(
    data: Dataset,
    prior: Prior,
    draws: Draws,
    unknown: tuple[str, ...],
    extras: list[str],
    seed: int,
    likelihood: Likelihood = GAUSSIAN,
) -> Any:
    """``unknown`` names which of sigma and tau are variables; ``extras`` names further groups.

    The posterior holds every free variable of the PyMC model, so that PyMC can work from it.
    With a pointwise group, each copy of a row with a count is a row, as ArviZ's checks assume.
    """
    design, rows = data.design, data.unstacked.observations.rows
    values = draws.of(data.coefficients[np.r_[0, 1 + design.fitted]])
    posterior = {"beta": values[1:].T}
    coords: dict[str, Any] = {"feature": data.terms.named(design.fitted)}
    dims = {"beta": ["feature"], "y": ["row"]}
    if len(design.free) and len(design.penalized):
        for name, columns in (("penalized", design.penalized), ("unpenalized", design.free)):
            posterior[f"beta_{name}"] = posterior["beta"][
                :, np.searchsorted(design.fitted, columns)
            ]
            coords[name], dims[f"beta_{name}"] = data.terms.named(columns), [name]
    if isinstance(prior, Hierarchical):
        for name, latent in prior.latent_variables(draws).items():
            posterior[name], dims[name] = latent.T, ["penalized" if len(design.free) else "feature"]
    if data.terms.fit_intercept:
        posterior["intercept"] = values[0]
    groups = {"posterior": posterior | _scales(prior, unknown, draws)}
    if pointwise := [name for name in extras if name not in ("prior", "log_prior")]:
        rows, by_row = _pointwise(data, likelihood, draws, pointwise, seed)
        groups |= by_row
    if "log_prior" in extras:
        groups["log_prior"] = _log_prior(data, likelihood, prior, draws, unknown)
    if "prior" in extras:
        groups["prior"] = _prior(data, likelihood, prior, draws, unknown, seed)
    if (pooling := data.observations.pooling) and isinstance(draws, PooledDraws):
        coords |= pooling.coords
        dims |= pooled.DIMS
        groups["posterior"] |= pooled.posterior(draws, pooling)
        if "log_prior" in extras:
            groups["log_prior"] |= pooled.log_prior(draws, pooling)
        if "prior" in extras:
            rng = stream(seed, "pooled prior")
            groups["prior"] |= pooled.prior(draws.problem, pooling, len(draws.sigma), rng)
    groups = {
        name: _chained(group, 1 if name == "prior" else draws.chains)
        for name, group in groups.items()
    }
    if draws.stats:
        groups["sample_stats"] = draws.stats
    if isinstance(rows, Rows):
        groups["observed_data"] = {"y": likelihood.observed(rows)}
        coords["row"] = np.arange(len(rows))
    return container(groups, coords, dims, _attributes(seed))


def _attributes(seed: int) -> dict[str, Any]:
    """netCDF holds no integer beyond 64 bits, so a larger seed is text."""
    return {
        "inference_library": "bayesridge",
        "inference_library_version": versions()["bayesridge"],
        **{f"{name}_version": number for name, number in versions().items()},
        "random_seed": seed if seed < 2**63 else str(seed),
    }


def _chained(group: Group, chains: int) -> Group:
    return {
        name: array.reshape(chains, len(array) // chains, *array.shape[1:])
        for name, array in group.items()
    }


def _scales(prior: Prior, unknown: tuple[str, ...], draws: Draws) -> Group:
    group = {"sigma": draws.sigma.copy()} if "sigma" in unknown else {}
    if "tau" in unknown:
        group["tau"] = draws.tau.copy()
    if "tau" in unknown and isinstance(prior, Tied):
        group["lam"] = draws.sigma**2 / prior.tie(draws.tau)
    if draws.dispersion is not None:
        group["dispersion"] = draws.dispersion.copy()
    return group


def _pointwise(
    data: Dataset, likelihood: Likelihood, draws: Draws, names: list[str], seed: int
) -> tuple[Rows, dict[str, Group]]:
    """The groups, and the rows that they are of."""
    flags = " and ".join(f"{name}=False" for name in names)
    rows = data.unstacked.observations.in_memory(f"Without {flags}, to_arviz")
    count = int(rows.copies.sum())
    require_memory(
        (len(names) + 1) * count * len(draws.sigma),
        f"{len(draws.sigma):,} draws for each of {count:,} rows",
        f"Pass {flags}, or use fewer draws.",
    )
    which: Selection = slice(0, None) if rows.counts is None else rows.repeated()
    rows = rows[which]
    stacking = data.stacking
    targets = predictions(data.design, stacking.predictors(rows.X) if stacking else rows.X)
    if (pooling := data.unstacked.observations.pooling) and isinstance(draws, PooledDraws):
        Z = stacking.random_predictors(pooling.Z[which]) if stacking else pooling.Z[which]
        draws, targets = draws.with_levels(targets, Z, None, seed)
    blocks = len(targets) // len(rows) if stacking else None
    fitted = Predictions(likelihood, draws, targets, cases_of(rows), blocks)
    groups = {}
    if "posterior_predictive" in names:
        groups["posterior_predictive"] = {"y": fitted.responses(seed)}
    if "log_likelihood" in names:
        groups["log_likelihood"] = {"y": fitted.log_likelihood(likelihood.observed(rows))}
    return rows, groups


def _log_prior(
    data: Dataset, likelihood: Any, prior: Prior, draws: Draws, unknown: tuple[str, ...]
) -> Group:
    """The terms add up to the model's log prior, with no Jacobian. A flat prior has no term."""

    def half_t(values: Array, scale: float, df: float = NU) -> Array:
        return np.log(2) + scipy.stats.t.logpdf(values, df, scale=scale)

    problem = draws.problem
    group = prior_density.at_draws(prior, draws) if len(problem.design.penalized) else {}
    if "sigma" in unknown:
        group["sigma"] = half_t(draws.sigma, problem.sigma_scale)
    if "tau" in unknown:
        scale = scale_of_tau(prior, likelihood.tau_scale(problem))
        group["tau"] = half_t(draws.tau, scale, likelihood.tau_df)
    if draws.dispersion is not None:
        inverse_gamma = scipy.stats.invgamma(DISPERSION_SHAPE, scale=likelihood.prior_rate(data))
        group["dispersion"] = inverse_gamma.logpdf(draws.dispersion)
    return group


def _prior(
    data: Dataset, likelihood: Any, prior: Prior, draws: Draws, unknown: tuple[str, ...], seed: int
) -> Group:
    """Flat priors have no draws: the intercept is absent, and unpenalized slopes are NaN."""
    problem, count, rng = draws.problem, len(draws.sigma), stream(seed, "prior")
    if "sigma" in unknown:
        draws = replace(draws, sigma=draw_half_t(rng, problem.sigma_scale, count))
    if "tau" in unknown:
        scale = scale_of_tau(prior, likelihood.tau_scale(problem))
        draws = replace(draws, tau=draw_half_t(rng, scale, count, likelihood.tau_df))
    if draws.dispersion is not None:
        draws = replace(draws, dispersion=draw_dispersion(rng, likelihood.prior_rate(data), count))
    design = problem.design
    beta = np.full((count, len(design.fitted)), np.nan)
    centre, unit = centre_and_unit(design)
    slopes = centre + unit * prior.draw(design, draws.tau, rng)
    beta[:, np.isin(design.fitted, design.penalized)] = slopes
    return {"beta": beta} | _scales(prior, unknown, draws)
