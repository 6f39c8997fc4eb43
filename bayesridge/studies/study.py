"""What a coverage study is asked: a design, an analysis of it, and a truth to simulate from."""

from dataclasses import dataclass, replace
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np

from bayesridge.bayesian.priors.base import Prior, fitted_to
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.request import Request
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.gamma import Gamma
from bayesridge.frequentist.families.negative_binomial import NegativeBinomial
from bayesridge.frequentist.model import Fitted
from bayesridge.frequentist.penalties.ridge import Ridge
from bayesridge.ground.arguments import positive
from bayesridge.ground.arrays import Array
from bayesridge.ground.limits import TooLargeError
from bayesridge.inputs.by_column import per_column
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.random_terms import Root
from bayesridge.linear.terms import Terms
from bayesridge.studies.noise import TrueNoise, read_level_root, read_noise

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
    level_root: Root  # of the pooled effects' true covariance
    family: Family  # with its true dispersion
    repeats: int
    level: float = 0.0  # the linear predictor at the columns' means

    @property
    def prior(self) -> Prior:
        return fitted_to(self.request.pair.prior, self.data.problem, self.request.sigma)

    @property
    def prior_scale(self) -> float:
        """The τ that β is drawn with."""
        request = self.request
        if request.tau:
            return request.tau
        if request.lam and request.sigma and request.pair.is_tied:
            return request.pair.tau(request.lam, request.sigma)
        raise ValueError('true_beta="prior" needs a fixed prior: pass tau, or lam and sigma.')

    def draw_beta(self, rng: np.random.Generator) -> Array:
        if self.beta is not None:
            return self.beta
        design, beta = self.data.design, self.data.terms.prior_mean.copy()
        theta = self.prior.draw(design, np.array([self.prior_scale]), rng)[0]
        beta[design.penalized] += design.unit * theta
        return beta


def read_truth(terms: Terms, true_beta: Any) -> Array:
    """Slopes in the user's units. A mapping leaves the columns that it does not name at 0."""
    if true_beta is None or isinstance(true_beta, str):
        raise TypeError(f"true_beta must give one slope per column, not {true_beta!r}.")
    return per_column(terms.layout, true_beta, "true_beta", 0.0)


def given_truth(data: Dataset, true_beta: Any) -> tuple[Array | None, str]:
    if isinstance(true_beta, str) and true_beta == "prior":
        return None, "drawn from the prior at each repeat"
    return read_truth(data.terms, true_beta), "as given"


def with_true_family(study: Study, intercept: Any, dispersion: Any) -> Study:
    pair, design = study.request.family, study.data.design
    family, level = pair.family, 0.0
    if dispersion is not None:
        if not (make := {"counts": NegativeBinomial, "amounts": Gamma}.get(pair.reads)):
            raise ValueError(
                "true_dispersion belongs to the families of counts and the gamma. Leave it out."
            )
        family = make(positive("true_dispersion", dispersion))
    if family.unknowns:
        raise ValueError(f"Simulating a {family.words.model} y needs true_dispersion. Pass it.")
    if intercept is not None:
        if family.is_quadratic or not design.terms.fit_intercept:
            raise ValueError(
                "true_intercept matters only outside the Gaussian family, and only with an "
                "intercept. Leave it out."
            )
        if isinstance(intercept, bool) or not (isinstance(intercept, Real) and isfinite(intercept)):
            raise TypeError(f"true_intercept must be a finite number, not {intercept!r}.")
        slopes = design.terms.prior_mean if study.beta is None else study.beta
        level = float(intercept) + float(design.shift @ slopes)
    return replace(study, level=level, family=family)


NOT_SIMULATED = "It simulates one number for each row, from an intercept and the slopes."


def study_of(
    analysis: Analysis,
    true_beta: Any,
    true_sigma: Any,
    repeats: int,
    true_icc: Any = 0.0,
    true_clusters: Any = None,
    true_pooled_sd: Any = None,
) -> Study:
    """The study of a fitted comparison, with shorter chains."""
    data, request = analysis.data, analysis.request
    request.family.refuse_stacked("coverage", NOT_SIMULATED)
    data.observations.in_memory("A simulation")
    settings = replace(request.chains, draws=min(request.chains.draws, 500), chains=2)
    fitted, truth = _fitted_truth(analysis)
    at = data.problem, fitted.solution.theta, fitted.solution.phi
    beta: Array | None = data.coefficients.at(*at)[1:]
    if true_beta is not None:
        beta, truth = given_truth(data, true_beta)
    request = replace(request, chains=settings, sampler="auto", until_converged=False)
    request.family.refuse_sigma("true_sigma", true_sigma)
    sd = analysis.sigma if true_sigma is None else true_sigma
    noise = read_noise(data.observations, sd, true_icc, true_clusters)
    own = fitted.model.pooled.root * analysis.sigma if fitted.model.pooled else None
    scales = read_level_root(data.observations, true_pooled_sd, own)
    level = 0.0 if request.is_quadratic else fitted.line.level
    return Study(data, request, beta, truth, noise, scales, fitted.family, repeats, level)


def _fitted_truth(analysis: Analysis) -> tuple[Fitted, str]:
    design, fitter = analysis.data.design, analysis.fitter
    name = "mixed model's" if analysis.pooling else analysis.family.confidence[0].upper()
    is_shrunk = fitter.scales and fitter.scales.shrunk
    if is_shrunk or fitter.unpenalized.method("auto") not in ("ols", "ml", "mixed"):
        why = "as no other exists (being shrunk already, it flatters shrinkage)"
        return analysis.fitted, f"the penalized estimate, {why}"
    kind = "" if design.rank == len(design.penalized) else " of smallest norm"
    return analysis.fitter.fit(Ridge(), 0.0), f"the {name} estimate{kind}"
