"""Posterior draws, and the groups that go with them, as ArviZ's container."""

from typing import Any

import numpy as np

from bayesridge.bayesian.compat import container
from bayesridge.bayesian.draws import Draws
from bayesridge.bayesian.hyperpriors import draw_half_t, tau_scale
from bayesridge.bayesian.priors.base import Prior, centre_and_unit
from bayesridge.ground.arrays import Array
from bayesridge.ground.limits import require_memory
from bayesridge.ground.seeds import stream
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.rows import Rows
from bayesridge.linear.targets import predictions

Group = dict[str, Array]


def to_container(
    data: Dataset,
    prior: Prior,
    draws: Draws,
    unknown: tuple[str, ...],
    extras: list[str],
    seed: int,
) -> Any:
    """``unknown`` names which of sigma and tau are variables; ``extras`` names further groups."""
    design, rows = data.design, data.observations.rows
    values = draws.of(data.coefficients[np.r_[0, 1 + design.fitted]])
    posterior = {"beta": values[1:].T} | (
        {"intercept": values[0]} if data.terms.fit_intercept else {}
    )
    groups = {"posterior": posterior | _scales(prior, unknown, draws.sigma, draws.tau)}
    if pointwise := [name for name in extras if name != "prior"]:
        flags = " and ".join(f"{name}=False" for name in pointwise)
        rows = data.observations.in_memory(f"Without {flags}, to_arviz")
        require_memory(
            (len(pointwise) + 1) * len(rows) * len(draws.sigma),
            f"{len(draws.sigma):,} draws for each of {len(rows):,} rows",
            f"Pass {flags}, or use fewer draws.",
        )
        groups |= _pointwise(data, rows, draws, values[1:], pointwise, seed)
    groups = {name: _chained(group, draws.chains) for name, group in groups.items()}
    if "prior" in extras:
        groups["prior"] = _chained(_prior(data, prior, draws, unknown, seed), 1)
    if draws.stats:
        groups["sample_stats"] = draws.stats
    coords: dict[str, Any] = {"feature": data.terms.named(design.fitted)}
    if isinstance(rows, Rows):
        groups["observed_data"], coords["row"] = {"y": rows.y.copy()}, np.arange(len(rows))
    return container(groups, coords, {"beta": ["feature"], "y": ["row"]})


def _chained(group: Group, chains: int) -> Group:
    return {name: array.reshape(chains, -1, *array.shape[1:]) for name, array in group.items()}


def _scales(prior: Prior, unknown: tuple[str, ...], sigma: Array, tau: Array) -> Group:
    group = {"sigma": sigma.copy()} if "sigma" in unknown else {}
    if "tau" in unknown:
        group |= {"tau": tau.copy(), "lam": sigma**2 / prior.tie(tau)}
    return group


def _pointwise(
    data: Dataset, rows: Rows, draws: Draws, beta: Array, names: list[str], seed: int
) -> dict[str, Group]:
    design = data.design
    level = draws.of(predictions(design, design.shift[None]))
    mean = beta.T @ (rows.X - design.shift)[:, design.fitted].T
    mean += level.T
    sigma, root = draws.sigma[:, None], np.sqrt(rows.w)
    groups = {}
    if "posterior_predictive" in names:
        new = stream(seed, "predictive").standard_normal(mean.shape)
        new *= sigma / root
        new += mean
        groups["posterior_predictive"] = {"y": new}
    if "log_likelihood" in names:
        mean -= rows.y
        mean *= root / sigma
        groups["log_likelihood"] = {"y": np.log(root / sigma / np.sqrt(2 * np.pi)) - mean**2 / 2}
    return groups


def _prior(data: Dataset, prior: Prior, draws: Draws, unknown: tuple[str, ...], seed: int) -> Group:
    """Flat priors have no draws: the intercept is absent, and unpenalized slopes are NaN."""
    design, count, rng = data.design, len(draws.sigma), stream(seed, "prior")
    sigma = draw_half_t(rng, data.problem.sigma_scale, count) if "sigma" in unknown else draws.sigma
    tau = draw_half_t(rng, tau_scale(data.problem), count) if "tau" in unknown else draws.tau
    beta = np.full((count, len(design.fitted)), np.nan)
    centre, unit = centre_and_unit(design)
    beta[:, np.isin(design.fitted, design.penalized)] = centre + unit * prior.draw(design, tau, rng)
    return {"beta": beta} | _scales(prior, unknown, sigma, tau)
