"""How often each interval covers a true β on a given design."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from bayesridge.bayesian.draws import Draws
from bayesridge.bayesian.samplers.diagnostics import sigma_camps
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.confidence import make_confidence, method_for
from bayesridge.comparison.request import Request
from bayesridge.comparison.settle import settle, tuned_posterior
from bayesridge.comparison.summaries import term_index
from bayesridge.frequentist.intervals import base as intervals
from bayesridge.frequentist.intervals.debiased import Debiased
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.frequentist.penalties import lasso, ridge
from bayesridge.ground.arrays import Array, row_squares, slices
from bayesridge.ground.parallel import advance, run
from bayesridge.ground.penalty import tau_from_lam
from bayesridge.ground.seeds import stream
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.targets import Targets, coefficients
from bayesridge.linear.working import WorkingDesign
from bayesridge.studies.truth import make_world, read_truth, working_truth

KINDS = ("credible", "sampling", "confidence")


@dataclass(frozen=True)
class Study:
    """``beta`` of None is drawn from the prior at each repeat."""

    data: Dataset
    request: Request
    beta: Array | None
    true_sigma: float
    repeats: int

    @property
    def prior_scale(self) -> float:
        """The τ that β is drawn with."""
        r = self.request
        if r.tau:
            return r.tau
        if r.lam and r.sigma:
            return tau_from_lam(lam=r.lam, sigma=r.sigma, penalty=self.data.terms.penalty)
        raise ValueError('true_beta="prior" needs a fixed prior: pass tau, or lam and sigma.')


@dataclass(frozen=True)
class Outcome:
    table: pd.DataFrame
    simulated: tuple[str, ...]
    confidence_method: str | None
    warnings: list[str]


def coverage(study: Study) -> Outcome:
    """Closed forms where they exist, and simulation for the rest."""
    data, request, design = study.data, study.request, study.data.design
    method = method_for(design, request.confidence)
    results = {kind: np.full((2, len(design.fitted)), np.nan) for kind in KINDS}
    fixed = request.sigma is not None and not (request.infer or request.criterion)
    simulated = tuple(KINDS[: 3 if method else 2])
    if data.terms.penalty == "ridge" and fixed:
        results |= _closed_form(study, method)
        simulated = ("confidence",) * (method == "debiased")
    warnings: list[str] = []
    if simulated:
        found, warnings = _simulate(study, method, simulated)
        results |= found

    columns = {kind: results[kind][0] for kind in KINDS}
    for kind in KINDS:
        rate = results[kind][0]
        columns[f"{kind}_se"] = np.sqrt(rate * (1 - rate) / study.repeats) * (kind in simulated)
    columns |= {f"{kind}_width": results[kind][1] for kind in KINDS}
    table = pd.DataFrame(columns, index=design.fitted).reindex(np.arange(len(design.sd)))
    table.insert(0, "true_beta", np.nan if study.beta is None else study.beta)
    return Outcome(table.set_axis(term_index(data.terms.names)), simulated, method, warnings)


def _closed_form(study: Study, method: str | None) -> dict[str, Array]:
    """At a fixed λ and σ each interval is a normal variable ± a constant."""
    data, request = study.data, study.request
    design, slopes = data.design, data.coefficients[1 + data.design.fitted]
    sigma, tau = request.sigma or 0.0, study.prior_scale
    z = intervals.quantile(request.level, np.inf)

    def result(bias: Array | float, variance: Array, se: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            upper, lower = ((edge - bias) / np.sqrt(variance) for edge in (z * se, -z * se))
        return np.array([ndtr(upper) - ndtr(lower), 2 * z * se])

    def ridge_result(lam: float, se: Array | None) -> Array:
        unit = ridge.sampling_variance(design, slopes, np.array([lam]))[:, 0]
        bias, spread = _bias(study, slopes, lam)
        return result(
            bias, study.true_sigma**2 * unit + spread, sigma * np.sqrt(unit) if se is None else se
        )

    posterior_sd = tuned_posterior(data.problem, request.chains, tau, sigma).moments(slopes)[1]
    results = {
        "credible": ridge_result(sigma**2 / tau**2, posterior_sd),
        "sampling": ridge_result(request.lam or sigma**2 / tau**2, None),
    }
    if method == "ols":
        unit = intervals.ols_variance(design, slopes)
        results["confidence"] = result(0.0, study.true_sigma**2 * unit, sigma * np.sqrt(unit))
    return results


def _bias(study: Study, slopes: Targets, lam: float) -> tuple[Array | float, Array | float]:
    """The mean and variance of ridge's bias: a constant for a fixed β, centred under the prior."""
    design = study.data.design
    V, kept = design.spectrum.V, 1 - ridge.shrinkage(design, np.array([lam]))[:, 0]
    if study.beta is not None:
        theta = working_truth(study.data, study.beta)
        return slopes.loading @ (V @ (kept * (theta @ V)) - theta), 0.0
    seen = slopes.loading @ V
    unseen = np.maximum(slopes.loading_squares() - row_squares(seen), 0)
    return 0.0, study.prior_scale**2 * (row_squares(seen * (1 - kept)) + unseen)


def _draw_beta(study: Study, design: WorkingDesign, rng: np.random.Generator) -> Array:
    if study.beta is not None:
        return study.beta
    draw = rng.normal if design.terms.penalty == "ridge" else rng.laplace
    beta = design.terms.prior_mean.copy()
    beta[design.penalized] += draw(0, study.prior_scale * design.unit)
    return beta


def _simulate(
    study: Study, method: str | None, kinds: tuple[str, ...]
) -> tuple[dict[str, Array], list[str]]:
    request, seed, level = study.request, study.request.chains.seed, study.request.level
    folded = not request.infer and request.criterion in ("cv", "cv_1se")
    world = make_world(study.data, folded, request.cv, seed)
    design = world.responder.design
    slopes, nodewise = coefficients(design)[1 + design.fitted], Nodewise(design)
    _draw_beta(study, design, stream(seed, "coverage"))  # any refusal comes before the long work
    scores = nodewise.scores(slopes) if method == "debiased" else None

    def once(repeat: int) -> tuple[Array, Array]:
        rng = stream(seed, "coverage", repeat)
        beta = _draw_beta(study, design, rng)
        mean = world.mean(beta)
        # An unpenalized factor's true effects are measured from its reference level.
        truth = beta[design.fitted]
        if len(design.redundant):
            truth = slopes.at(world.responder(mean)[0], working_truth(study.data, beta))
        evidence = world.observe(mean + world.noise(study.true_sigma, rng), request.sigma)
        problem, trouble = evidence.problem, np.zeros(2)
        confidence = make_confidence(problem, method, request.sigma, nodewise)
        at = (
            partial(confidence.at, scores=scores)
            if isinstance(confidence, Debiased)
            else confidence.at
        )
        columns = at(slopes, level)
        if "credible" in kinds:
            sampling = replace(request.chains, seed=int(rng.integers(2**63)))
            matched = settle(evidence, request, partial(tuned_posterior, problem, sampling))
            known, posterior = request.sigma is not None, matched.posterior
            refits = intervals.sampling(
                problem, matched.solution, matched.sigma, known, sampling.draws, sampling.seed
            )
            columns |= posterior.at(slopes, level) | refits.at(slopes, level)
            trouble[:] = (
                bool(matched.solution.warnings),
                isinstance(posterior, Draws) and bool(sigma_camps(posterior)),
            )
        advance()
        return np.array([_score(columns, kind, truth) for kind in kinds]), trouble

    def batch(part: slice) -> list[Array]:
        return [
            np.sum(values, axis=0)
            for values in zip(*map(once, range(part.start, part.stop)), strict=True)
        ]

    parts = run(batch, slices(study.repeats, 10), "Simulating", steps=study.repeats)
    totals, (stalled, split) = (np.sum(values, axis=0) for values in zip(*parts, strict=True))
    warnings = [lasso.STALLED] * bool(stalled)
    warnings += [
        f"In {split:.0f} of {study.repeats} repeats the chains disagreed on σ, so the credible "
        "interval's coverage is that of unreliable draws. Pass sigma, or a larger tau."
    ] * bool(split)
    return dict(zip(kinds, totals / study.repeats, strict=True)), warnings


def _score(columns: dict[str, Array], kind: str, truth: Array) -> Array:
    low, high = columns[f"{kind}_low"], columns[f"{kind}_high"]
    return np.array([np.where(np.isnan(low), np.nan, (low <= truth) & (truth <= high)), high - low])


def study_of(
    analysis: Analysis, true_beta: Any, true_sigma: float, repeats: int
) -> tuple[Study, str]:
    """The study of a fitted comparison, and what it takes as the true β."""
    data, request = analysis.data, analysis.request
    sampling = replace(request.chains, draws=min(request.chains.draws, 500), chains=2)
    beta: Array | None = analysis.estimate[1:]
    truth = "the penalized estimate, as OLS has none (being shrunk already, it flatters shrinkage)"
    if isinstance(true_beta, str) and true_beta == "prior":
        beta, truth = None, "drawn from the prior at each repeat"
    elif true_beta is not None:
        beta, truth = read_truth(data.terms, true_beta), "as given"
    elif method_for(data.design, "auto") == "ols":
        beta = data.coefficients.at(data.problem, ridge.solve(data.problem, np.zeros(1))[:, 0])[1:]
        truth = "the OLS estimate" + " of smallest norm" * (
            data.design.rank < len(data.design.penalized)
        )
    return Study(data, replace(request, chains=sampling), beta, true_sigma, repeats), truth
