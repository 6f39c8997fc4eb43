"""How the data update the prior of one slope.

The prior, the likelihood and the posterior are *slices*: the slope moves, the other slopes and
the scales stay at the estimate, and the intercept is refitted. On a slice the posterior is the
product of the other two however the columns correlate, and the joint mode is its peak. Neither is
true of marginals. The price is that a slice's likelihood need not peak at OLS, which frees every
slope.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.bayesian import compat, prior_density
from bayesridge.bayesian.samplers.exact import Exact
from bayesridge.comparison.analysis import Analysis
from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import listed
from bayesridge.linear.targets import Targets
from bayesridge.studies.slope_likelihood import slope_likelihood

_REACH = np.linspace(-4, 4, 121)  # standard errors either side of a peak


@dataclass(frozen=True)
class Update:
    """The curves are log densities on ``grid``, each up to a constant."""

    term: str
    grid: Array
    prior: Array
    likelihood: Array
    marginal: tuple[Array, Array]  # the marginal posterior's own grid, and its density
    centre: float  # the prior's; NaN if it is flat
    estimate: float
    mode: float  # NaN if no penalty matches the prior
    unpenalized: float  # the confidence interval's estimate, or NaN
    method: str  # its name
    has_pole: bool  # whether the prior is infinite at its centre
    refits_intercept: bool  # beyond centring, which is all that least squares needs


def marginals(analysis: Analysis, targets: Targets) -> list[tuple[Array, Array]]:
    """Each target's posterior density on a grid: exact if it can be, else a kernel estimate."""
    posterior, targets = analysis.posterior, analysis.stretched(targets)
    if isinstance(posterior, Exact):
        return posterior.densities(targets, 1 - min(1 - analysis.request.level, 0.05) / 50)
    return [compat.density(row) for row in posterior.of(targets)]


def update(analysis: Analysis, term: Any, summary: Callable[..., pd.DataFrame]) -> Update:
    """A level's reference is held too, so it only shifts the axis."""
    data, design = analysis.data, analysis.data.design
    if len(columns := data.columns_of(term, "term")) != 1:
        choices = listed(data.terms.named(columns) or data.terms.names)
        raise ValueError(f"term must name one slope. Pick from {choices}.")
    j, name = columns[0], data.terms.names[columns[0]]
    if j not in design.fitted:
        raise ValueError(f"{name!r} was left out of the fit, so it has no posterior.")
    reference = False if 1 + j in analysis.coding.references else None  # its own row is just 0
    row, is_penalized = summary(reference=reference).loc[name], j in design.penalized
    estimate, shift = row["estimate"], row["estimate"] - analysis.estimate[1 + j]
    centre = data.terms.prior_mean[j] + shift if is_penalized else np.nan
    marginal = marginals(analysis, analysis.coding_for(reference).targets[np.array([1 + j])])[0]
    log_likelihood, step, se = slope_likelihood(analysis, j)

    # Each curve gets points of its own, since one may be far narrower than another.
    near = [estimate + step + se * _REACH, estimate + min(se, row["sd"]) * _REACH, marginal[0][::3]]
    points = np.r_[np.concatenate(near), estimate, centre]
    low, high = np.nanmin(points), np.nanmax(points)
    if low - (high - low) < row["confidence_estimate"] < high + (high - low):
        low, high = min(low, row["confidence_estimate"]), max(high, row["confidence_estimate"])
    margin = (high - low) / 20
    around_centre = centre + margin * _REACH**3 / 64
    grid = np.r_[points, around_centre, np.linspace(low - margin, high + margin, 200)]
    grid = np.unique(grid[~np.isnan(grid)])

    log_prior = np.zeros(len(grid))
    if is_penalized:
        k = int(np.searchsorted(design.penalized, j))
        values, theta = (grid - centre) / design.unit[k], analysis.solution.theta
        log_prior = prior_density.along(analysis.prior, design, theta, k, values, analysis.tau)
    return Update(
        term=name if reference is None else f"{name}, as fitted with no reference",
        grid=grid,
        prior=log_prior,
        likelihood=log_likelihood(grid - estimate),
        marginal=marginal,
        centre=centre,
        estimate=estimate,
        mode=row["mode"],
        unpenalized=row["confidence_estimate"],
        method=analysis.confidence.label,
        has_pole=is_penalized and not analysis.request.pair.is_tied,
        refits_intercept=data.terms.fit_intercept and not analysis.request.is_quadratic,
    )
