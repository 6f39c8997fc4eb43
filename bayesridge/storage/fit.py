"""What the pipeline found, to a file and back into a ``Result``."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesridge.bayesian.conflict import PriorConflict
from bayesridge.bayesian.likelihoods.base import Likelihood
from bayesridge.bayesian.priors.base import Conjugate, Prior, fitted_to
from bayesridge.bayesian.samplers.diagnostics import Diagnostics
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.check import Check, Mode
from bayesridge.comparison.pairs import read_family
from bayesridge.comparison.pipeline import make_fitter
from bayesridge.comparison.posterior import Sampled, is_exact
from bayesridge.comparison.reference import coding
from bayesridge.comparison.request import Request
from bayesridge.comparison.variance import Variance
from bayesridge.frequentist.intervals.errors import Errors
from bayesridge.frequentist.model import Fitted, Model, RandomTerms
from bayesridge.frequentist.solution import Solution
from bayesridge.frequentist.tuning.choice import Choice
from bayesridge.ground.arrays import Array
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.targets import to_working
from bayesridge.storage.absent import Outline
from bayesridge.storage.coefficients import read_draws
from bayesridge.storage.netcdf import OWN, Groups
from bayesridge.storage.pooling import Effects, read_effects

# These names are the format's. If a class's field is renamed, the file's name must stay.
_RECORDS = {
    "check": (Check, ("passed", "error", "tolerance", "sigma", "reason")),
    "choice": (Choice, ("lam", "criterion", "folds", "warnings")),
    "rival": (Choice, ("lam", "criterion", "folds", "warnings")),
    "conflict": (PriorConflict, ("tau", "p_value")),
    "diagnostics": (
        Diagnostics,
        ("r_hat", "r_hat_of", "ess", "ess_of", "divergences", "sigma_modes"),
    ),
}
_VARIANCE = ("reason", "inflation", "stretches")


def write_fit(analysis: Analysis) -> dict[str, Any]:
    solution, confidence = analysis.solution, analysis.confidence
    found: dict[str, Any] = {
        "lam": solution.lam,
        "tau": analysis.tau,
        "sigma": analysis.sigma,
        "dispersion": analysis.fitted.dispersion,
        "df": solution.df,
        "residual_df": solution.spare,
        "deviance": solution.rss,
        "converged": solution.converged,
        "warnings": analysis.fitted.warnings,
        "approximate": analysis.is_approximate,
        "posterior_dispersion": getattr(analysis.likelihood, "dispersion", None),
        "skewed": analysis.skewed,
        "thinning": analysis.sampled.thinning,
        "references": bool(len(analysis.coding.references) or analysis.data.stacking),
        "variance": {
            "errors": analysis.errors and analysis.errors.kind,
            "factor": analysis.errors and analysis.errors.factor,
            **{key: getattr(analysis.variance, key) for key in _VARIANCE},
        },
        "confidence": {
            "method": analysis.confidence_method,
            "label": confidence.label,
            "approximate": confidence.approximate,
            "promise": confidence.promise(f"{100 * analysis.request.level:g}%"),
        },
    }
    for name, (_, keys) in _RECORDS.items():
        record = getattr(analysis, name)
        found[name] = None if record is None else {key: getattr(record, key) for key in keys}
    return found


def read_fit(
    data: Dataset, request: Request, description: dict[str, Any], groups: Groups
) -> dict[str, Any]:
    """The fields of a ``Result``."""
    found, effects = description["fit"], read_effects(groups)
    records = {name: found[name] and make(**found[name]) for name, (make, _) in _RECORDS.items()}
    estimate, mode = groups[OWN]["estimate"].values, groups[OWN]["mode"].values
    prior = fitted_to(request.pair.prior, data.problem, request.sigma)
    sampled = _sampled(data, request, prior, found, groups)
    return {
        "data": data,
        "request": request,
        "progressbar": False,
        "fitter": make_fitter(data, request, integrates=effects.nodes > 0),
        "prior": prior,
        "likelihood": _likelihood(request, found, description["arguments"]["tau_df"]),
        "is_approximate": found["approximate"],
        "confidence_method": found["confidence"]["method"],
        "fitted": _fitted(data, request, found, estimate, effects),
        "sampled": replace(sampled, diagnostics=records["diagnostics"], thinning=found["thinning"]),
        "estimate": estimate,
        "level_scales": effects.scales,
        "partials": effects.partials,
        "checked": Mode(mode, effects.mode, records["check"]),
        "variance": _variance(found["variance"]),
        "coding": coding(data, found["references"]),
        **{name: found[name] for name in ("sigma", "tau", "skewed")},
        **{name: records[name] for name in ("choice", "rival", "conflict")},
    }


def _likelihood(request: Request, found: dict[str, Any], tau_df: float) -> Likelihood:
    given = request.family.arguments | {"dispersion": found["posterior_dispersion"]}
    likelihood: Any = read_family(**given).likelihood
    return likelihood if likelihood.tau_df == tau_df else replace(likelihood, tau_df=tau_df)


def _variance(found: dict[str, Any]) -> Variance:
    errors = found["errors"] and Errors(found["errors"], factor=found["factor"])
    return Variance(errors, *(found[key] for key in _VARIANCE))


def _fitted(
    data: Dataset, request: Request, found: dict[str, Any], estimate: Array, effects: Effects
) -> Fitted:
    family = read_family(**request.family.arguments | {"dispersion": found["dispersion"]}).family
    pooled = None
    if pooling := data.observations.pooling:
        root = pooling.Z.root(pooling.Z.cholesky(effects.scales / found["sigma"], effects.partials))
        pooled = RandomTerms(pooling.Z, root, effects.nodes)
    model = Model(family, data.problem, data.reduced, data.observations.rows, pooled)
    theta, phi = (np.ravel(part) for part in to_working(data.problem, estimate[:, None]))
    solution = Solution(
        theta=theta,
        lam=found["lam"],
        df=found["df"],
        rss=found["deviance"],
        spare=found["residual_df"],
        converged=found["converged"],
        phi=None if model.is_least_squares and not isinstance(data.design, Outline) else phi,
    )
    return Fitted(model, solution, found["warnings"], effects.estimate)


def _sampled(
    data: Dataset, request: Request, prior: Prior, found: dict[str, Any], groups: Groups
) -> Sampled:
    """An exact posterior is integrated again where the data allow. Its draws are the file's."""
    draws = read_draws(groups, data.problem, prior, found)
    if found["diagnostics"] or not is_exact(data, request) or isinstance(data.design, Outline):
        return Sampled(draws, draws if found["diagnostics"] else None)
    assert isinstance(prior, Conjugate)
    tau = None if "tau" in groups["posterior"] else found["tau"]
    exact = prior.exact(data.problem, tau, request.sigma, request.chains)
    return Sampled(replace(exact, drawn=draws), None)
