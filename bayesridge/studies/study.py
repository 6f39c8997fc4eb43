"""What a coverage study is asked: a design, an analysis of it, and a truth to simulate from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.confidence import method_for
from bayesridge.comparison.request import Request
from bayesridge.frequentist.penalties.base import solve
from bayesridge.frequentist.penalties.ridge import Ridge
from bayesridge.ground.arrays import Array
from bayesridge.ground.limits import TooLargeError
from bayesridge.inputs.dataset import Dataset
from bayesridge.studies.noise import TrueNoise, read_noise
from bayesridge.studies.truth import read_truth

_MOST_REPEATS = 1_000_000


def require_repeats(repeats: int) -> None:
    """Refuse a simulation that would run for days."""
    if repeats > _MOST_REPEATS:
        raise TooLargeError(
            f"repeats={repeats:,} is past the limit of {_MOST_REPEATS:,}, at which a simulated "
            "share already has a standard error under 0.0005. Lower repeats."
        )


@dataclass(frozen=True)
class Study:
    """``beta`` of None is drawn from the prior at each repeat."""

    data: Dataset
    request: Request
    beta: Array | None
    truth: str  # what β is, in words
    noise: TrueNoise
    repeats: int

    @property
    def prior_scale(self) -> float:
        """The τ that β is drawn with."""
        request = self.request
        if request.tau:
            return request.tau
        if request.lam and request.sigma:
            return request.pair.tau(request.lam, request.sigma)
        raise ValueError('true_beta="prior" needs a fixed prior: pass tau, or lam and sigma.')

    def draw_beta(self, rng: np.random.Generator) -> Array:
        if self.beta is not None:
            return self.beta
        design, beta = self.data.design, self.data.terms.prior_mean.copy()
        theta = self.request.pair.prior.draw(design, np.array([self.prior_scale]), rng)[0]
        beta[design.penalized] += design.unit * theta
        return beta


def given_truth(data: Dataset, true_beta: Any) -> tuple[Array | None, str]:
    if isinstance(true_beta, str) and true_beta == "prior":
        return None, "drawn from the prior at each repeat"
    return read_truth(data.terms, true_beta), "as given"


def study_of(
    analysis: Analysis,
    true_beta: Any,
    true_sigma: Any,
    repeats: int,
    true_icc: Any = 0.0,
    true_clusters: Any = None,
) -> Study:
    """The study of a fitted comparison, with shorter chains."""
    data, request = analysis.data, analysis.request
    settings = replace(request.chains, draws=min(request.chains.draws, 500), chains=2)
    beta, truth = _fitted_truth(analysis) if true_beta is None else given_truth(data, true_beta)
    request = replace(request, chains=settings, sampler="auto")
    noise = read_noise(data.observations, true_sigma, true_icc, true_clusters)
    return Study(data, request, beta, truth, noise, repeats)


def _fitted_truth(analysis: Analysis) -> tuple[Array, str]:
    data, design = analysis.data, analysis.data.design
    if method_for(design, "auto") != "ols":
        why = "as OLS has none (being shrunk already, it flatters shrinkage)"
        return analysis.estimate[1:], f"the penalized estimate, {why}"
    beta = data.coefficients.at(data.problem, solve(Ridge(), data.problem, 0.0).theta)[1:]
    unique = design.rank == len(design.penalized)
    return beta, "the OLS estimate" if unique else "the OLS estimate of smallest norm"
