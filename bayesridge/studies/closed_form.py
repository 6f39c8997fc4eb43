"""Exact coverage for a smoother with a conjugate prior, at a fixed λ and a known σ.

Each interval is then a normal variable plus or minus a constant.
"""

import numpy as np
from scipy.special import ndtr

from bayesridge.bayesian.priors.base import Conjugate
from bayesridge.frequentist.intervals.base import quantile
from bayesridge.frequentist.intervals.least_squares import ols_variance
from bayesridge.frequentist.penalties.base import Smoother
from bayesridge.ground.arrays import Array, row_squares
from bayesridge.linear.targets import Targets
from bayesridge.studies.study import Study


def has_closed_form(study: Study) -> bool:
    request = study.request
    has_sandwich = request.errors or study.data.observations.weight_kind == "sampling"
    if (
        has_sandwich
        or not (study.noise.is_plain and request.is_quadratic)
        or study.data.observations.pooling
    ):
        return False
    fixed = request.sigma is not None and not (request.infer or request.criterion)
    pair = request.pair
    return fixed and isinstance(pair.penalty, Smoother) and isinstance(pair.prior, Conjugate)


def closed_form(study: Study, slopes: Targets, with_ols: bool) -> dict[str, Array]:
    """For each kind of interval, a row of coverages and a row of widths."""
    data, request, pair = study.data, study.request, study.request.pair
    smoother, prior, sigma, tau = pair.penalty, pair.prior, request.sigma, study.prior_scale
    assert sigma and isinstance(smoother, Smoother) and isinstance(prior, Conjugate)
    design = data.design
    z = quantile(request.level, np.inf)

    def covers(bias: Array | float, variance: Array, se: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            upper, lower = ((edge - bias) / np.sqrt(variance) for edge in (z * se, -z * se))
        return np.array([ndtr(upper) - ndtr(lower), 2 * z * se])

    def around_estimate(lam: float, se: Array | None) -> Array:
        unit = smoother.sampling_variance(design, slopes, np.array([lam]))[:, 0]
        bias, spread = _bias(study, slopes, smoother.shrinkage(design, np.array([lam]))[:, 0])
        se = sigma * np.sqrt(unit) if se is None else se
        return covers(bias, study.noise.sd**2 * unit + spread, se)

    _, posterior_sd = prior.exact(data.problem, tau, sigma, request.chains).moments(slopes)
    results = {
        "credible": around_estimate(pair.lam(tau, sigma), posterior_sd),
        "sampling": around_estimate(request.lam or pair.lam(tau, sigma), None),
    }
    if with_ols:
        unit = ols_variance(design, slopes)
        results["confidence"] = covers(0.0, study.noise.sd**2 * unit, sigma * np.sqrt(unit))
    return results


def _bias(study: Study, slopes: Targets, shrink: Array) -> tuple[Array | float, Array | float]:
    """The mean and variance of the bias: a constant for a fixed β, centred under the prior."""
    design = study.data.design
    V = design.spectrum.V
    if study.beta is not None:
        theta = design.theta_of(study.beta)
        return slopes.loading @ (V @ ((1 - shrink) * (theta @ V)) - theta), 0.0
    seen = slopes.loading @ V
    unseen = np.maximum(slopes.loading_squares() - row_squares(seen), 0)
    return 0.0, study.prior_scale**2 * (row_squares(seen * shrink) + unseen)
