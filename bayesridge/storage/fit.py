"""What the pipeline found. Loading fills in its stages, so that none of them runs again."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesridge.bayesian.conflict import PriorConflict
from bayesridge.bayesian.priors.base import Conjugate
from bayesridge.bayesian.samplers.diagnostics import Diagnostics
from bayesridge.bayesian.samplers.exact import Exact
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.check import Check
from bayesridge.comparison.families import read_family
from bayesridge.comparison.fitting import Fitted
from bayesridge.comparison.posterior import Sampled, needs_chains
from bayesridge.comparison.reference import coding
from bayesridge.comparison.variance import Variance
from bayesridge.frequentist.families.estimate import Estimate
from bayesridge.frequentist.families.problem import FamilyProblem
from bayesridge.frequentist.intervals.errors import Errors
from bayesridge.frequentist.solution import Solution
from bayesridge.frequentist.tuning.choice import Choice
from bayesridge.ground.arrays import Array
from bayesridge.storage.absent import Outline
from bayesridge.storage.coefficients import read_draws, to_working
from bayesridge.storage.netcdf import OWN, Groups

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
        "thinning": analysis.sampled.thinning,
        "references": bool(len(analysis.coding.references)),
        "variance": {
            "errors": analysis.errors and analysis.errors.kind,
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


def restore(analysis: Analysis, found: dict[str, Any], groups: Groups) -> None:
    """A lazy attribute that is in an instance's ``__dict__`` is never computed."""
    records = {name: found[name] and make(**found[name]) for name, (make, _) in _RECORDS.items()}
    estimate, mode = groups[OWN]["estimate"].values, groups[OWN]["mode"].values
    sampled = _sampled(analysis, found, groups)
    vars(analysis).update(
        tau=found["tau"],
        sigma=found["sigma"],
        estimate=estimate,
        checked=(mode, records.pop("check")),
        confidence_method=found["confidence"]["method"],
        fitted=_fitted(analysis, found, estimate),
        sampled=replace(
            sampled, diagnostics=records.pop("diagnostics"), thinning=found["thinning"]
        ),
        coding=coding(analysis.data, found["references"]),
        **records,
    )


def read_variance(found: dict[str, Any]) -> Variance:
    return Variance(found["errors"] and Errors(found["errors"]), *(found[key] for key in _VARIANCE))


def _fitted(analysis: Analysis, found: dict[str, Any], estimate: Array) -> Fitted:
    data, request = analysis.data, analysis.request
    theta, phi = (np.ravel(part) for part in to_working(data.problem, estimate[:, None]))
    solution = Solution(
        theta=theta,
        lam=found["lam"],
        df=found["df"],
        rss=found["deviance"],
        spare=found["residual_df"],
        converged=found["converged"],
        phi=phi,
    )
    family = read_family(**request.family.arguments | {"dispersion": found["dispersion"]}).family
    if family is not None:
        problem = FamilyProblem(data.design, data.observations.rows, family)
        return Fitted(data, solution, found["warnings"], Estimate(problem, solution))
    if not (isinstance(data.design, Outline) or data.observations.pooling):
        solution = replace(solution, phi=None)
    return Fitted(data, solution, found["warnings"])


def _sampled(analysis: Analysis, found: dict[str, Any], groups: Groups) -> Sampled:
    """An exact posterior is integrated again where the data allow. Its draws are the file's."""
    problem, prior, request = analysis.data.problem, analysis.prior, analysis.request
    draws = read_draws(groups, problem, prior, found)
    is_pooled = analysis.data.observations.pooling is not None
    if needs_chains(request) or is_pooled or isinstance(problem.design, Outline):
        return Sampled(draws, draws if found["diagnostics"] else None)
    assert isinstance(prior, Conjugate)
    tau = None if "tau" in groups["posterior"] else found["tau"]
    exact: Exact = prior.exact(problem, tau, request.sigma, request.chains)
    vars(exact).update(draws=draws)
    return Sampled(exact, None)
