"""The sentences of ``methods()`` on how the posterior and each interval were found."""

from bayesridge.comparison.analysis import Analysis
from bayesridge.display.document import percent
from bayesridge.frequentist.intervals.guarded import LEAST_EFFECTIVE_DF
from bayesridge.frequentist.intervals.sampling import Refits
from bayesridge.ground.messages import counted

_CONFIDENCE = {
    "ols": "those of unpenalized least squares",
    "ml": "Wald's, from unpenalized maximum likelihood",
    "mixed": "those of the unpenalized mixed model, with Satterthwaite's degrees of freedom",
    "firth": "from the profile of Firth's penalized likelihood (Firth 1993; Heinze and Schemper "
    "2002)",
    "weak_ridge": "from the likelihood with a weak ridge penalty, as it had no maximum without one",
    "debiased": "debiased (after Zhang and Zhang 2014; van de Geer et al. 2014) from a start by "
    "forward selection, which makes them approximate and assumes that few slopes are nonzero",
}
_FIRTH_WALD = "Wald's, around the maximum of Firth's penalized likelihood (Firth 1993)"
_CLUSTERED = {
    "CR1": "(Liang and Zeger 1986)",
    "CR2": "and their degrees of freedom (Bell and McCaffrey 2002)",
}


def inference(analysis: Analysis) -> list[str]:
    request = analysis.request
    credible = "Credible intervals are equal-tailed"
    if analysis.errors:
        credible += (
            f", and allow for {analysis.errors.allows}: we stretched the posterior about its mean "
            "wherever the sandwich's sampling variance exceeded the model's"
        )
    found = [
        *_posterior(analysis),
        *_variance(analysis),
        *["Each factor's levels are compared with its first."]
        * bool(len(analysis.coding.references)),
        f"All intervals are at the {percent(request.level)} level.",
        f"{credible}.",
        _sampling(analysis),
    ]
    if analysis.choice:
        is_tied = request.pair.is_tied and not analysis.learns_tau
        which = "Credible and sampling" if is_tied else "Sampling"
        found.append(f"{which} intervals do not allow for the data's having chosen λ.")
    if analysis.confidence_method and analysis.confidence.label:
        errors = f", with {_sandwich(analysis)}" if analysis.errors else ""
        method = _CONFIDENCE[analysis.confidence_method]
        method = method.replace("mixed model", analysis.confidence.label)
        if analysis.confidence_method == "mixed" and analysis.fitted.model.is_marginal:
            method += ", lowered because maximum likelihood understates the sds"
        if analysis.errors:  # a sandwich has degrees of freedom of its own
            method = method.partition(", with Satterthwaite")[0]
        if analysis.confidence.label.startswith("Firth, "):
            method = _FIRTH_WALD
        found.append(f"Confidence intervals and p-values are {method}{errors}.")
    return found


def _variance(analysis: Analysis) -> list[str]:
    request, found = analysis.request, []
    if not (request.errors_given or request.errors):
        kind = "a sandwich for the variance" if analysis.errors else "the model's own variance"
        found.append(f"We used {kind}, because {analysis.variance.reason}.")
    if analysis.is_guarded:
        found.append(
            f"A sandwich with under {LEAST_EFFECTIVE_DF} effective degrees of freedom was not "
            "allowed to narrow the model's interval."
        )
    return found


def _posterior(analysis: Analysis) -> list[str]:
    request, worst, found = analysis.request, analysis.diagnostics, []
    draws = f"{counted(request.chains.chains, 'chain')} of {request.chains.draws:,} draws"
    if (thinning := analysis.sampled.thinning) > 1:
        draws += f", one in {thinning},"
    if analysis.is_approximate:
        found.append("For the posterior, a quadratic approximation stood in for the likelihood.")
        if worst is None:
            return [*found, f"We summarized it by {request.chains.total:,} independent draws."]
    if worst is None:
        how = "by quadrature over its unknown scales" if analysis.unknown else "in closed form"
        if analysis.members[1:]:
            return [f"Each table's posterior was computed {how}, and gave independent draws."]
        return [f"The posterior was computed {how}, with no Monte Carlo error."]
    sampler = "split Hamiltonian Monte Carlo (Shahbaba et al. 2014) within a Gibbs sampler"
    if request.sampler == "nuts":
        sampler = "PyMC's No-U-Turn sampler (Hoffman and Gelman 2014)"
    elif (chains := analysis.sampled.every_chain) and chains.by_independence:
        sampler = "independence Metropolis steps (Tierney 1994) within a Gibbs sampler"
    elif analysis.pooling:
        sampler = "a Markov chain that moves all the coefficients of a term together"
    elif request.is_quadratic or analysis.is_approximate:
        sampler = "a Gibbs sampler"
    diverged = "" if worst.divergences is None else f", with {worst.divergences:,} divergences"
    over = ""
    if analysis.pooling:
        over = " over the coefficients, the scales and a sample of the effects"
    return [
        *found,
        f"We sampled the posterior by {sampler}, keeping {draws} after warm-up{diverged}.",
        f"The largest rank-normalized split R-hat{over} was {worst.r_hat:.3f} and the smallest "
        f"bulk effective sample size {worst.ess:,.0f} (Vehtari et al. 2021).",
    ]


def _sampling(analysis: Analysis) -> str:
    errors, inner = analysis.errors, getattr(own := analysis.members[0].sampling, "inner", own)
    if isinstance(inner, Refits):
        noise = f"wild-bootstrap noise from {errors.kind} residuals" if errors else "Gaussian noise"
        how = f"percentiles of {inner.noise.shape[1]:,} refits to the response plus {noise}"
    else:
        how = f"from {_sandwich(analysis) if errors else 'standard errors in closed form'}"
    if not analysis.request.is_quadratic:
        how += ", in the model linearized at the estimate"
    what = "which show the estimate's spread at this λ and not its bias"
    what = what if analysis.is_penalized else "which show the estimate's spread"
    return f"Sampling intervals, {what}, are {how}."


def _sandwich(analysis: Analysis) -> str:
    errors = analysis.errors
    assert errors is not None
    if errors.clustered:
        ways = "two-way " if analysis.data.observations.clustered > 1 else ""
        names = analysis.pooling.names if analysis.pooling else []
        by = "" if errors.factor is None else f" by {names[errors.factor]!r}"
        return f"{ways}{errors.kind} cluster-robust standard errors{by} {_CLUSTERED[errors.kind]}"
    return f"{errors.kind} robust standard errors (MacKinnon and White 1985)"
