"""A paper's paragraph on methods: here the model and the prior, from what an analysis did."""

from typing import Any, cast

from bayesridge.bayesian.compat import versions
from bayesridge.bayesian.hyperpriors import DISPERSION_SHAPE, NU
from bayesridge.bayesian.likelihoods.dispersed import Dispersed
from bayesridge.bayesian.pooling.priors import sd_scales
from bayesridge.bayesian.priors.base import scale_of_tau
from bayesridge.bayesian.priors.horseshoe import Horseshoe
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.pooled_tables import scales_table, singular_factors
from bayesridge.display import pooled_report
from bayesridge.display.imputation import imputation_methods
from bayesridge.display.methods_inference import inference
from bayesridge.display.naming import response_words
from bayesridge.display.references import cited_in
from bayesridge.display.verdict import criterion_words, proportionality_line, response_lines
from bayesridge.frequentist.penalties.elastic_net import ElasticNet
from bayesridge.frequentist.penalties.group_lasso import GroupLasso
from bayesridge.frequentist.penalties.lasso import Lasso
from bayesridge.frequentist.penalties.ridge import Ridge
from bayesridge.ground.messages import counted, joined, listed
from bayesridge.inputs.weights import WEIGHTS, rows_in_words

_MOST_NAMED = 30  # variables

# Each is formatted with the penalty or the prior itself.
_PENALTIES: dict[type, str] = {
    Ridge: "(λ/2)‖β‖² (Hoerl and Kennard 1970)",
    Lasso: "λ‖β‖₁ (Tibshirani 1996)",
    ElasticNet: "λ(ρ‖β‖₁ + (1 − ρ)‖β‖²/2) with ρ = {0.l1_ratio:g} (Zou and Hastie 2005)",
    GroupLasso: "λΣ√|g|·‖β_g‖₂ over groups g of columns (Yuan and Lin 2006)",
}
_PRIOR_DETAILS: dict[type, str] = {
    Horseshoe: ", regularized by a slab of sd {0.slab:.3g} (Piironen and Vehtari 2017)",
}

_BASELINES = {
    "survival": "an unspecified baseline hazard (Cox 1972)",
    "ordered": "free cutpoints (McCullagh 1980)",
    "classes": "an intercept for each class",
}

# Criteria that are exact only for a Gaussian response.
_APPROXIMATED = {
    "loo": ", approximated by one Newton step for each row (Rahnama Rad and Maleki 2020)",
    "log_evidence": ", in Laplace's approximation",
}


def methods(analysis: Analysis, warnings: list[str]) -> str:
    """The paragraph, its references, and the warnings that an author should settle first."""
    used = versions()
    software = (
        f"We used bayesridge {used['bayesridge']} and PyMC {used['pymc']}, with random seed "
        f"{analysis.request.chains.seed}."
    )
    sentences = [
        *_model(analysis),
        *imputation_methods(analysis),
        *_pooling(analysis),
        *_smooths(analysis),
        *_penalty(analysis),
        *_dispersion(analysis),
    ]
    sentences += [*_prior(analysis), *inference(analysis)]
    paragraph = " ".join([*sentences, software])
    parts = [paragraph]
    if works := cited_in(paragraph):
        parts.append("\n".join(["References", *works]))
    if warnings:
        parts.append("\n".join(["Warnings from this fit", *warnings]))
    return "\n\n".join(parts)


def _model(analysis: Analysis) -> list[str]:
    data, family = analysis.data.unstacked, analysis.family
    observations, design = data.observations, data.design
    has = [_BASELINES.get(observations.response, "an intercept")]
    has = has if data.terms.fit_intercept else ["no intercept"]
    offset = "the log exposure as an offset" if "exposure" in observations.extras else "an offset"
    weights = WEIGHTS.get(observations.weight_kind or "", "")
    extras = {"trials": "binomial trials", "offset": offset, "weights": weights}
    has += [words for name, words in extras.items() if name in observations.extras]
    layout, smooths = (
        data.terms.layout,
        observations.pooling.smooths if observations.pooling else [],
    )
    names = [name for name in layout.by_term if name not in layout.lines] + [
        each.name for each in smooths
    ]
    if len(names) > _MOST_NAMED:
        names = [*names[:5], f"{len(names) - 5:,} other variables"]
    name = (
        observations.response_name
        if observations.labels and observations.response != "survival"
        else response_words(analysis)
    )
    found = [
        f"We fitted a {'Gaussian ' * family.is_quadratic}{family.words.model} regression of {name} "
        f"{f'on {joined(names)} ' if names else ''}to {rows_in_words(data)}, with {joined(has)}."
    ]
    if analysis.data.stacking:
        lead = "There were " * (observations.response == "survival")
        found += [f"{lead}{line}." for line in response_lines(analysis)]
        for line in proportionality_line(analysis):
            verdict = line[1:].partition(". Such a slope")[0].replace(":", " by a score test:", 1)
            found.append(f"We tested p{verdict}.")
    elif observations.labels and "trials" not in observations.extras:
        found.append(
            "The event was {2} = {1!r}, against {0!r}.".format(
                *observations.labels, observations.response_name
            )
        )
    left_out = {
        "incomplete row": observations.incomplete,
        "weightless row": observations.weightless,
        "constant column": len(design.constant),
        "redundant unpenalized column": len(design.redundant),
    }
    if parts := [counted(count, what) for what, count in left_out.items() if count]:
        found.append(f"We left out {joined(parts)}.")
    return found


def _pooling(analysis: Analysis) -> list[str]:
    if not ((pooling := analysis.pooling and analysis.pooling.unstacked) and pooling.factors):
        return []
    table, factors, y_sd = scales_table(analysis)["reml"], [], analysis.data.problem.y_sd
    for factor in pooling.factors:
        figures = [f"{len(factor.known):,} levels"]
        for name, own in zip(factor.sd_names, factor.slopes.names, strict=True):
            of = f" of the slopes on {own!r}" * (name != factor.name)
            figures.append(f"sd{of} {table[name]:.4g}")
        factors.append(f"{factor.name!r} ({', '.join(figures)})")
    kind, per = (
        ("effects", ", divided for a slope by its column's size")
        if pooling.has_slopes
        else ("intercepts", "")
    )
    found = [
        f"It had normal random {kind} for {joined(factors)}.",
        f"The estimate and the mode took each sd from {pooled_report.method(analysis)}, and the "
        f"posterior gave each a half-t({NU:g}) prior of scale {y_sd:.3g}{per}.",
    ]
    if pooling.pair_names:
        found.append(
            "Correlated effects had an LKJ(1) prior on their correlations, and intercepts had "
            "their priors at the slopes' means. The estimated correlations were "
            f"{joined([f'{table[name]:.3g} ({name})' for name in pooling.pair_names])}."
        )
    if singular := singular_factors(analysis):
        found.append(f"The estimated covariance was singular for {listed(singular)}.")
    return found


def _smooths(analysis: Analysis) -> list[str]:
    if not ((pooling := analysis.pooling) and pooling.smooths):
        return []
    texts, scales = (
        pooled_report.smooth_texts(analysis),
        sd_scales(pooling, analysis.data.problem.y_sd),
    )
    curves = [
        f"{each.name} ({len(each.spline.knots)} knots, {texts[each.name]})"
        for each in pooling.smooths
    ]
    own = joined([f"{scale:.3g}" for scale in scales[-len(curves) :]])
    return [
        "It had natural cubic splines with a penalty on their squared second derivatives: "
        f"{joined(curves)}.",
        f"The estimate took each smoothing parameter from {pooled_report.method(analysis)}, and "
        "the tests are Wald tests of reduced rank (Wood 2013).",
        f"The posterior averaged over each spline's prior sd, which was half-t({NU:g}) with the "
        f"scale {own}, and gave its straight part a flat prior.",
    ]


def _penalty(analysis: Analysis) -> list[str]:
    if not analysis.is_penalized:
        return ["No column was penalized."]
    penalty, design, terms = analysis.penalty, analysis.data.design, analysis.data.terms
    request, lam = analysis.request, f"λ = {analysis.solution.lam:.4g}"
    loss = analysis.family.words.loss
    if analysis.pooling:
        loss += " plus the penalties of those random terms"
        loss = "the negative log marginal likelihood" if analysis.fitted.model.is_marginal else loss
    units = "in their columns' own units"
    if terms.standardize:
        units = "per standard deviation of their columns"
        units += ", except for factors' levels" if terms.layout.factors else ""
    plain: Any = penalty
    while hasattr(plain, "inner"):
        plain = plain.inner
    found = [
        f"The {penalty.name} estimate minimized {loss} plus "
        f"{_PENALTIES[type(plain)].format(plain)}, with the slopes β {units}."
    ]
    if request.pair.plug_in:
        found.append(
            "Each slope's penalty was divided by its relative size in a ridge fit, which every "
            "fold repeated (Zou 2006)."
        )
    if terms.bounds:
        limits = joined(
            [f"{name!r} to [{a:g}, {b:g}]" for name, (a, b) in list(terms.bounds.items())[:30]]
        )
        more = f", and {len(terms.bounds) - 30:,} more slopes likewise" * (len(terms.bounds) > 30)
        found.append(
            f"The estimate and the prior confined {limits}{more}. "
            "Confidence intervals ignore these bounds."
        )
    if free := [name for name in terms.named(design.free) if name not in terms.layout.lines]:
        found.append(f"We did not penalize {listed(free, most=30)}.")
    if (terms.penalty_factor[design.penalized] != 1).any():
        found.append("Each column's penalty was multiplied by a factor that we specified.")
    if terms.prior_mean[design.penalized].any():
        found.append("The penalty and the prior were centred on slopes that we specified.")
    if analysis.choice:
        how = "" if request.is_quadratic else _APPROXIMATED.get(analysis.choice.criterion, "")
        found.append(f"We chose {lam} by {criterion_words(analysis.choice, request.cv)}{how}.")
        observations = analysis.data.observations
        if request.folded and (observations.groups is not None or observations.clustered):
            unit = "cluster" if observations.groups is None else "group"
            of = "the first kind" if unit == "cluster" and observations.clustered > 1 else "rows"
            found.append(f"Each {unit} of {of} stayed within one fold.")
    elif request.from_lam:
        found.append(f"We fixed {lam}.")
    return found


def _dispersion(analysis: Analysis) -> list[str]:
    request, found = analysis.request, []
    if dispersion := analysis.fitted.dispersion:
        how = "by maximum likelihood at that estimate"
        if analysis.choice or analysis.fitter.needs_pilot:
            how = "by maximum likelihood at a pilot fit, and was held there along the path"
        if analysis.pooling:
            how = f"by {pooled_report.method(analysis)}"
        how = how if request.family.family.unknowns else "as we fixed it"
        found.append(f"The dispersion was {dispersion:.4g}, {how}.")
    return found


def _prior(analysis: Analysis) -> list[str]:
    request, prior, problem = analysis.request, analysis.prior, analysis.data.problem
    words, tau, half_t = (
        prior.words,
        f"τ = {analysis.tau:.4g}",
        "a half-t({:g}) prior of scale {:.3g}".format,
    )
    found = [
        f"The Bayesian model gave the penalized slopes the {words.name} prior with {words.spread} "
        f"τ{_PRIOR_DETAILS.get(type(prior), '').format(prior)}."
    ]
    found = found if analysis.is_penalized else []
    if len(analysis.data.design.R):
        flat = ["the intercept"] if analysis.data.terms.fit_intercept else []
        flat += ["the unpenalized slopes"] if len(analysis.data.design.free) else []
        found.append(f"The prior on {joined(flat)} was flat.")
    if analysis.learns_tau:
        scale = scale_of_tau(prior, analysis.likelihood.tau_scale(problem))
        own, median = half_t(analysis.likelihood.tau_df, scale), analysis.posterior.tau_median
        found.append(f"τ had {own}, and a posterior median of {median:.4g}.")
    elif request.tau and analysis.is_penalized:
        found.append(f"We fixed {tau}.")
    if "sigma" in analysis.unknown:
        found.append(f"The noise's sd σ had {half_t(NU, problem.sigma_scale)}.")
    elif request.has_sigma:
        found.append(f"We took the noise's sd as known, σ = {analysis.sigma:.4g}.")
    if "dispersion" in analysis.unknown:
        rate = cast(Dispersed, analysis.likelihood).prior_rate(analysis.data)
        shape = f"shape {DISPERSION_SHAPE:g} and scale {rate:.3g}"
        found.append(f"The dispersion had an inverse gamma prior with {shape}.")
    return found + _tie(analysis)


def _tie(analysis: Analysis) -> list[str]:
    request, check, words = analysis.request, analysis.check, analysis.prior.words
    if check is None:
        return ["No penalty matches that prior, so the estimate is not its posterior mode."]
    if request.pair.plug_in:
        return [
            "That prior learns a scale for each slope, and does not use the ridge fit. With the "
            f"scales fixed by that fit, the mode of the {request.pair.plug_in.words.name} prior's "
            f"posterior {'agreed' if check else 'FAILED to agree'} with the estimate (relative "
            f"distance {check.error:.0e}, tolerance {check.tolerance:.0e})."
        ]
    lam, tau = f"λ = {analysis.solution.lam:.4g}", f"τ = {analysis.tau:.4g}"
    formula, at = words.lam.replace("σ²", "1"), ""
    if request.has_sigma:
        source = "the estimate's residual sd" if request.from_lam else "its posterior median"
        source = "by REML" if analysis.pooling else source
        formula = words.lam
        at = "" if request.sigma else f", with σ = {analysis.sigma:.4g}, {source}"
    if not request.from_lam:
        result = f"gave {lam}{' at the median of τ' if request.infer else ''}"
    elif request.tau:
        result = "ties the penalty to the prior"
    else:
        result = f"gave {tau}{' for the mode alone' if analysis.learns_tau else ''}"
    mode, estimate = "the posterior mode", "the estimate"
    if analysis.fitted.model.is_marginal:
        mode, estimate = "the joint mode of the slopes and the levels", "the solver's"
    outcome = "agreed with" if check else "FAILED to agree with"
    relation = [f"The relation λ = {formula} {result}{at}."] if analysis.is_penalized else []
    return [
        *relation,
        f"At those scales {mode}, found independently, {outcome} {estimate} "
        f"(relative distance {check.error:.0e}, tolerance {check.tolerance:.0e}).",
    ]
