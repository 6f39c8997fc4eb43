"""One whole comparison: both wings, and the check between them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayesridge.bayesian.draws import Draws
from bayesridge.bayesian.samplers.diagnostics import Diagnostics, diagnose
from bayesridge.comparison.check import TOLERANCE, Check, check
from bayesridge.comparison.confidence import Confidence, make_confidence, method_for
from bayesridge.comparison.request import Request
from bayesridge.comparison.settle import (
    MatchedFit,
    Posterior,
    evidence_of,
    pick,
    settle,
    tuned_posterior,
)
from bayesridge.frequentist.intervals import base as intervals
from bayesridge.frequentist.intervals.base import Columns, LassoSampling, RidgeSampling
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.frequentist.tuning.choice import Choice
from bayesridge.ground.arrays import Array
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.rows import Rows
from bayesridge.linear.targets import Targets

_REDUCE_FROM = 100_000  # numbers in X; past this the check climbs the reduced model
_FEWEST_REFITS = 200


@dataclass(frozen=True)
class Analysis:
    """All that a result is made from. ``estimate`` and ``mode`` start with the intercept."""

    data: Dataset
    request: Request
    matched: MatchedFit
    estimate: Array
    mode: Array
    check: Check
    sampling: RidgeSampling | LassoSampling
    confidence_method: str | None
    confidence: Confidence
    diagnostics: Diagnostics | None
    cross_validated: Choice | None  # the λ to set beside an inferred one

    def columns(self, targets: Targets) -> Columns:
        """The three intervals for any targets."""
        level = self.request.level
        return (
            self.matched.posterior.at(targets, level)
            | self.sampling.at(targets, level)
            | self.confidence.at(targets, level)
        )

    def model(self) -> Any:
        return build_model(self.data, *_prior_scales(self.request, self.matched))


def analyse(data: Dataset, request: Request, progressbar: bool) -> Analysis:
    """Run both wings and check that they meet."""
    problem, design, sampling = data.problem, data.design, request.chains
    method = method_for(design, request.confidence)
    if data.terms.penalty == "lasso" or request.sampler == "nuts":
        sampling.require_memory(len(design.sd))
    evidence = evidence_of(data, request.sigma, request.cv, sampling.seed)
    sampled: list[Draws] = []
    matched = settle(evidence, request, partial(_posterior, data, request, progressbar, sampled))
    estimate = data.coefficients.at(problem, matched.solution.theta)
    mode, verdict = _checked_mode(data, request, matched, estimate)

    diagnostics = None
    if sampled:
        which = np.r_[np.zeros(int(data.terms.fit_intercept), int), 1 + design.fitted]
        names = np.array(["intercept", *data.terms.names], object)[which].tolist()
        diagnostics = diagnose(matched.posterior.draws, sampled[0], data.coefficients[which], names)
    refits = max(2 * sampling.draws, _FEWEST_REFITS)
    known = request.sigma is not None
    return Analysis(
        data,
        request,
        matched,
        estimate,
        mode,
        verdict,
        intervals.sampling(problem, matched.solution, matched.sigma, known, refits, sampling.seed),
        method,
        make_confidence(problem, method, request.sigma, Nodewise(design)),
        diagnostics,
        pick(evidence, request.criterion) if request.infer and request.criterion else None,
    )


def build_model(
    data: Dataset, tau: float | None, sigma: float | None, shortened: bool = False
) -> Any:
    """The PyMC model on the rows; on their triangle if asked, or if they are not in memory."""
    from bayesridge.bayesian import models
    from bayesridge.bayesian.mode import search as mode

    with mode.interpreted():
        if shortened or not isinstance(data.observations.rows, Rows):
            return models.reduced_model(data.problem, data.reduced, tau, sigma)
        return models.row_model(data.problem, data.observations.rows, tau, sigma)


def _prior_scales(request: Request, matched: MatchedFit) -> tuple[float | None, float | None]:
    return None if request.infer else matched.tau, request.sigma


def _reduces(data: Dataset) -> bool:
    """Long data are slow in a PyMC model, and a y far from 0 costs its residuals their digits."""
    n, p, problem = data.design.n, len(data.design.sd), data.problem
    return (n * p > _REDUCE_FROM and n > p + 2) or abs(problem.y_shift) > 1e5 * problem.y_sd


def _posterior(
    data: Dataset,
    request: Request,
    progressbar: bool,
    sampled: list[Draws],
    tau: float | None,
    sigma: float | None,
) -> Posterior:
    """Markov chains, if any are run, are also appended to ``sampled``.

    A lone chain gets a partner from the other kind of start, only to expose a second mode of σ.
    """
    sampling = request.chains
    if request.sampler == "auto" and data.terms.penalty == "ridge":
        return tuned_posterior(data.problem, sampling, tau, sigma)
    both = replace(sampling, chains=max(sampling.chains, 2 if sigma is None else 1))
    if request.sampler == "nuts":
        from bayesridge.bayesian.samplers import nuts

        model = build_model(data, tau, sigma, _reduces(data))
        draws = nuts.sample(model, data.problem, tau, sigma, both, progressbar)
    else:
        draws = tuned_posterior(data.problem, both, tau, sigma).draws
    sampled.append(draws)
    return draws.first_chains(sampling.chains)


def _checked_mode(
    data: Dataset, request: Request, matched: MatchedFit, estimate: Array
) -> tuple[Array, Check]:
    from bayesridge.bayesian.mode.density import NoModeError
    from bayesridge.bayesian.mode.search import find_mode

    tau, sigma = _prior_scales(request, matched)
    model = build_model(data, tau, sigma, _reduces(data))
    try:
        found = find_mode(model, None if sigma else matched.sigma, None if tau else matched.tau)
    except NoModeError as error:
        reason = f"{error} With collinear columns, a tiny penalty does that: raise it."
        return np.full(len(estimate), np.nan), Check(
            False, np.inf, TOLERANCE, matched.sigma, reason
        )
    mode = np.zeros(len(estimate))
    mode[0], mode[1 + data.design.fitted] = found.intercept, found.slopes
    return mode, check(data, matched, estimate, mode)
