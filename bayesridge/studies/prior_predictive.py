"""Responses simulated from the prior, at the rows' own columns, weights, trials and offset.

A flat prior has no draws. So the estimate stands in for the unpenalized slopes and for the fit at
the columns' means: the simulation shows the spread that the prior implies, and not the level.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np

from bayesridge.bayesian.hyperpriors import draw_dispersion, draw_half_t
from bayesridge.bayesian.likelihoods.base import cases_of
from bayesridge.bayesian.likelihoods.dispersed import Dispersed
from bayesridge.bayesian.pooling import groups as pooled
from bayesridge.bayesian.priors.base import centre_and_unit, scale_of_tau
from bayesridge.comparison.analysis import Analysis
from bayesridge.frequentist.families.problem import with_offset
from bayesridge.ground.arrays import Array
from bayesridge.ground.limits import require_memory
from bayesridge.ground.seeds import stream
from bayesridge.linear.rows import Selection
from bayesridge.linear.working import NEEDS_DENSE
from bayesridge.studies.residuals import MOST_COPIES

_QUANTILES = 200  # kept of each data set
_LARGEST_ETA = np.log(1e9)  # a vague prior implies counts too large to simulate


@dataclass(frozen=True)
class PriorPredictive:
    """Each data set is summarized by its quantiles at ``shares``."""

    shares: Array
    simulated: Array  # one row for each draw from the prior
    observed: Array
    what: str  # what they are quantiles of
    reference: str  # what ``observed`` is
    reads: str  # the kind of y
    held: list[str]  # what the estimate stands in for


def prior_predictive(analysis: Analysis, count: int) -> PriorPredictive:
    data, design, likelihood = analysis.data, analysis.data.design, analysis.likelihood
    rows, family = data.observations.in_memory("plot_prior_predictive"), analysis.request.family
    family.refuse_stacked("plot_prior_predictive", "sensitivity() shows what the prior does.")
    if rows.is_sparse:
        raise ValueError(f"plot_prior_predictive {NEEDS_DENSE}")
    shown: Selection = slice(0, None) if rows.counts is None else rows.repeated(MOST_COPIES)
    rows = rows[shown]
    require_memory(10 * count * _QUANTILES, f"{count:,} curves", "Lower draws.")
    rng = stream(analysis.request.chains.seed, "prior predictive")
    tau, scale = _scales(analysis, count, rng)
    (centre, unit), fit = centre_and_unit(design), analysis.line
    cases, size = cases_of(rows).column(slice(None)), min(len(rows), _QUANTILES)
    shares, trials = (np.arange(size) + 0.5) / size, 1 if rows.trials is None else rows.trials
    # Zeros and ones show only their mean, which the stand-in has settled.
    is_yes_or_no = family.reads == "labels" and np.all(trials == 1)

    def quantiles(values: Array) -> Array:
        return np.quantile(values, shares, method="inverted_cdf")

    def simulate(i: int) -> Array:
        slopes = fit.slopes.copy()
        slopes[design.penalized] = centre + unit * analysis.prior.draw(design, tau[[i]], rng)[0]
        eta = with_offset(rows, fit._replace(slopes=slopes).at(rows.X))
        if pooling := data.observations.pooling:
            effects = pooled.prior(data.problem, pooling, 1, rng)["pooled"][0]
            eta = eta + pooling.Z[shown].at(effects)
        if is_yes_or_no:
            return quantiles(likelihood.mean(eta))
        eta = np.minimum(eta, _LARGEST_ETA) if family.reads == "counts" else eta
        return quantiles(likelihood.draw(eta[:, None], scale[[i]], cases, rng)[:, 0] / trials)

    observed, reference = likelihood.observed(rows) / trials, "observed"
    what = "share of successes" if family.reads == "labels" else "y"
    if is_yes_or_no:
        eta = fit.at(rows.X) + analysis.level_effects(shown)
        observed = likelihood.mean(with_offset(rows, eta))
        what, reference = "probability of the event", "fitted by the estimate"
    held = ["the fit at the columns' means"] if data.terms.fit_intercept else []
    if len(design.free):
        held.append("the unpenalized slopes")
    simulated = np.array([simulate(i) for i in range(count)])
    return PriorPredictive(
        shares, simulated, quantiles(observed), what, reference, family.reads, held
    )


def _scales(analysis: Analysis, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """τ, and σ or the dispersion: from their priors where the model has them unknown."""
    problem, unknown = analysis.data.problem, analysis.unknown
    tau = np.full(count, analysis.tau)
    scale = np.full(count, analysis.fitted.dispersion or analysis.sigma)
    if "tau" in unknown:
        usual, df = analysis.likelihood.tau_scale(problem), analysis.likelihood.tau_df
        tau = draw_half_t(rng, scale_of_tau(analysis.prior, usual), count, df)
    if "sigma" in unknown:
        scale = draw_half_t(rng, problem.sigma_scale, count)
    if "dispersion" in unknown:
        scale = draw_dispersion(
            rng, cast(Dispersed, analysis.likelihood).prior_rate(analysis.data), count
        )
    return tau, scale
