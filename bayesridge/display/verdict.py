"""The lines above a report's table: the verdict, the scales, and how the posterior was found."""

import re
from typing import Any

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.proportionality import OVERALL, proportionality_tests
from bayesridge.display import pooled_report
from bayesridge.display.document import percent
from bayesridge.display.equivalent import in_scikit_learn
from bayesridge.display.imputation import imputation_lines
from bayesridge.display.naming import events_in_words
from bayesridge.frequentist.proportionality import Proportional
from bayesridge.frequentist.tuning.choice import Choice
from bayesridge.ground.messages import counted, listed, p_in_words
from bayesridge.inputs.weights import WEIGHTS
from bayesridge.linear.rows import Rows

_CRITERIA = {
    "loo": "leave-one-out cross-validation",
    "gcv": "generalized cross-validation",
    "cp": "Mallows' Cp",
    "aic": "AIC",
    "bic": "BIC",
    "log_evidence": "the marginal likelihood",
    "cv": "{}-fold cross-validation",
    "cv_1se": "{}-fold cross-validation and the one-standard-error rule",
}


def verdict(analysis: Analysis) -> list[str]:
    return [
        *_check(analysis),
        *_response(analysis),
        *_scales(analysis),
        *(pooled_report.scale_lines(analysis) if analysis.pooling else []),
        *_df(analysis),
        *_inferred_lam(analysis),
        *left_out(analysis),
        *imputation_lines(analysis),
        _sampler(analysis),
        errors_line(analysis),
        *related_rows(analysis),
        *proportionality_line(analysis),
    ]


def criterion_words(choice: Choice, cv: Any) -> str:
    """Not every splitter's splits are the K folds of one partition."""
    words, name = _CRITERIA[choice.criterion].format(choice.folds), type(cv).__name__
    is_partition = hasattr(cv, "test_fold") or re.fullmatch(r"(?!Repeated).*KFold|LeaveOne.*", name)
    if is_partition or not hasattr(cv, "split"):
        return words
    splits = f"cross-validation over {name}'s {choice.folds} splits"
    return words.replace(f"{choice.folds}-fold cross-validation", splits)


def _check(analysis: Analysis) -> list[str]:
    if (check := analysis.check) is None:
        return [
            f"No mode check: no penalty matches the {analysis.prior.words.name} prior. The "
            f"{analysis.penalty.name} estimate is at its own λ, and shrink is the share of "
            "each slope that the prior takes away."
        ]
    values = {"sigma": ("σ", check.sigma), "tau": ("τ", analysis.tau)}
    values["dispersion"] = "dispersion", analysis.fitted.dispersion or 0
    names = dict.fromkeys([*(["sigma"] if analysis.request.has_sigma else []), *analysis.unknown])
    pooled = [pooled_report.scales_in_words(analysis.pooling)] if analysis.pooling else []
    if plug_in := analysis.request.pair.plug_in:
        names.pop("tau", None)
        pooled.append(f"a {plug_in.words.name} prior with the pilot's scales")
    given = " and ".join([*("{} = {:.4g}".format(*values[name]) for name in names), *pooled])
    size = f"distance {check.error:.1e}, tolerance {check.tolerance:.0e}"
    if not check:
        return [f"FAILED: the mode check{given and ', given '}{given} ({size}). {check.reason}"]
    return [
        f"PASSED: {given and f'given {given}, '}{pooled_report.agreement(analysis)} ({size}). "
        + check.reason,
        "That vouches for the arithmetic, not for the model or the prior.",
    ]


def _df(analysis: Analysis) -> list[str]:
    """Beside a smooth's own df, this would be taken for the whole model's."""
    if analysis.data.terms.layout.lines:
        return []
    return [f"df = {analysis.solution.df:.4g}; {in_scikit_learn(analysis)}"]


def response_lines(analysis: Analysis) -> list[str]:
    """How y was read."""
    data, observations = analysis.data, analysis.data.unstacked.observations
    if (
        isinstance(rows := observations.rows, Rows)
        and rows.times is not None
        and observations.labels
    ):
        line = f"{events_in_words(analysis)}, where "
        line += f"{observations.response_name.split(', ')[-1]} is {observations.labels[1]!r}"
        if strata := observations.strata:
            of = f" of {name!r}" if (name := observations.extras["strata"]) else ""
            line += f"; {len(strata.values):,} strata{of}, each with its own baseline hazard"
        return [line + "; ties were handled by Efron's method"]
    if data.stacking and data.stacking.has_reference_class:
        return [f"Each class is compared with {observations.classes[0]!r}"]
    if observations.classes:
        order = " < ".join(map(str, observations.classes))
        return [f"The order is {order}, and logit P(y ≤ class) = its cutpoint − xβ"]
    if observations.labels and "trials" not in observations.extras:
        return [
            "The event is {2} = {1!r}, against {0!r}".format(
                *observations.labels, observations.response_name
            )
        ]
    return []


def proportionality_line(
    analysis: Analysis, owner: str = "", only_doubts: bool = False
) -> list[str]:
    if not isinstance(family := analysis.family, Proportional):
        return []
    head, p = (
        f"Proportional {family.assumption}",
        proportionality_tests(analysis)["p_value"].dropna(),
    )
    if p.empty:
        return []
    overall, p = p[OVERALL], p.drop(OVERALL).sort_values()
    doubts = listed(p.index[p * len(p) < 0.05]) or ("the terms together" * bool(overall < 0.05))
    together = f"global {p_in_words(overall)}"
    if not doubts:
        return [f"{head}: no evidence against them ({together})"] * (not only_doubts)
    adjusted = p.min() * len(p)
    evidence = f"Bonferroni {p_in_words(adjusted)}" if adjusted < 0.05 else together
    owner += "imputations[0]." * bool(analysis.members[1:])
    return [
        f"{head}: the data speak against them for {doubts} ({evidence}). "
        f"Such a slope is an average; "
        f"{owner}plot_proportionality() shows how it varies"
    ]


def few_values(analysis: Analysis) -> list[str]:
    observations, found = analysis.data.observations, []
    name = observations.response_name
    if observations.distinct_values == 2:
        found.append(
            f'{name} has only two values. family="binomial" models their probability, and keeps '
            "it between 0 and 1."
        )
    elif 0 < observations.distinct_values <= analysis.data.design.n / 3:
        found.append(
            f"{name} has only {observations.distinct_values} values. If they are grades or "
            'classes, family="ordinal" and family="multinomial" are made for them.'
        )
    return found


def _response(analysis: Analysis) -> list[str]:
    observations, dispersion = analysis.data.observations, analysis.fitted.dispersion
    found = few_values(analysis)
    if observations.weight_kind:
        found.append(f"The rows have {WEIGHTS[observations.weight_kind]}")
    found += response_lines(analysis)
    if dispersion and "dispersion" in analysis.unknown:
        median = analysis.posterior.draws.dispersion_median
        posterior = f"its posterior median is {median:.4g}" if median else "held there throughout"
        method = "maximum likelihood at this λ"
        if analysis.choice or analysis.fitter.needs_pilot:
            method = "maximum likelihood at a pilot λ, and held along the path"
        if analysis.pooling:
            method = pooled_report.method(analysis)
        found.append(f"dispersion = {dispersion:.4g}, by {method}; {posterior}")
    elif dispersion:
        found.append(f"dispersion = {dispersion:.4g}, given")
    return found


def _scales(analysis: Analysis) -> list[str]:
    """Each of λ, τ and σ, and where it came from."""
    request, words, lam = analysis.request, analysis.prior.words, analysis.solution.lam
    drawn, family = analysis.diagnostics is not None, analysis.family
    median = "the posterior median of the draws" if drawn else "the posterior median"
    if request.from_lam:
        choice = analysis.choice
        lam_from = f"chosen by {criterion_words(choice, request.cv)}" if choice else "given"
        tau_from, sigma_from = (
            median if request.infer else f"from {words.tau}",
            "from √(RSS/(n − k))",
        )
    else:
        lam_from, tau_from, sigma_from = f"from {words.lam}", median, median
        if drawn and (request.infer or not request.sigma):
            scaled = ", standardize=True" * analysis.data.terms.standardize
            lam_from += f"; lam={lam!r}{scaled} reproduces this estimate"
    if analysis.pooling:
        sigma_from = "by REML"
    units = "per sd of a column" if analysis.data.terms.standardize else "per unit of a column"
    units += ", or per level" * bool(analysis.data.terms.layout.factors)
    weights = (
        ", for a row of weight 1" if analysis.data.observations.weight_kind == "precision" else ""
    )
    lines = [
        f"λ = {lam:.4g}, {lam_from}",
        f"τ = {analysis.tau:.4g}, {'given' if request.tau else tau_from}; the prior's "
        f"{words.spread}, in {'units of y' if family.is_quadratic else family.words.link} {units}",
    ]
    if not analysis.is_penalized:
        lines = []
    if not family.has_sigma:
        return [line.replace("σ²", "1").replace("σ", "1") for line in lines]
    return [
        *lines,
        f"σ = {analysis.sigma:.4g}, {'given' if request.sigma else sigma_from}{weights}",
    ]


def _inferred_lam(analysis: Analysis) -> list[str]:
    if not (analysis.learns_tau and analysis.request.pair.is_tied):
        return []
    if analysis.request.from_lam:
        median = analysis.posterior.tau_median
        return [
            f"The posterior learns its own τ (median {median:.3g}); "
            "the τ above is for the mode check"
        ]
    (low, high), level = analysis.lam_interval(), percent(analysis.request.level)
    line = f"The posterior puts λ between {low:.3g} and {high:.3g} ({level})"
    if analysis.rival:
        rival = criterion_words(analysis.rival, analysis.request.cv)
        line += f"; {rival} picks {analysis.rival.lam:.3g}"
    return [line]


def left_out(analysis: Analysis) -> list[str]:
    observations, parts = analysis.data.observations, []
    if observations.incomplete:
        parts.append(counted(observations.incomplete, "incomplete row"))
    if observations.weightless:
        parts.append(f"{counted(observations.weightless, 'row')} of zero weight")
    return [f"Left out: {' and '.join(parts)}"] if parts else []


def _sampler(analysis: Analysis) -> str:
    approximate = (
        "approximate, from the likelihood's quadratic approximation, as the rows are in Dask"
    )
    if (worst := analysis.diagnostics) is None and analysis.members[1:]:
        return f"Posterior: {len(analysis.posterior.draws.sigma):,} independent draws"
    if worst is None:
        exact = "exact, with no Monte Carlo error"
        return f"Posterior: {approximate if analysis.is_approximate else exact}"
    settings = analysis.request.chains
    thinning = analysis.sampled.thinning
    kept = f"{settings.chains} × {settings.draws:,} draws" + f", one in {thinning}" * (thinning > 1)
    line = (
        f"Posterior: {sampler_name(analysis)}, {kept}; worst "
        f"R-hat {worst.r_hat:.3f}, least ESS {worst.ess:,.0f}"
    )
    if worst.divergences is not None:
        line += f", {worst.divergences} divergences"
    return f"{line}; {approximate}" if analysis.is_approximate else line


def errors_line(analysis: Analysis, with_model: bool = True) -> str:
    errors, reason = analysis.errors, analysis.variance.reason
    if errors is None:
        return f"Errors: the model's own, because {reason}"
    pooled = analysis.pooling.names if analysis.pooling else []
    by = "" if errors.factor is None else f" by {pooled[errors.factor]!r}"
    line = f"Errors: the {errors.kind} sandwich{by} in every interval, because {reason}"
    return f"{line}. result.model and result.idata stay the model's own." if with_model else line


def related_rows(analysis: Analysis) -> list[str]:
    """Where the call suggests that rows are related, and something takes them as independent."""
    observations, errors = analysis.data.observations, analysis.errors
    is_pooled = observations.pooling and observations.pooling.factors
    if analysis.separates_clusters:
        return [
            "Under separation no sandwich sees the clusters. Where it is unreliable, each cluster "
            "counts as one observation, and the credible interval is widened to hold that interval."
        ]
    if errors and errors.clustered:
        if not analysis.choice or analysis.request.folded or is_pooled:
            return []
        return [
            f"λ was chosen by {analysis.request.criterion}, which takes the rows as independent. "
            'lam="cv" keeps each cluster together.'
        ]
    if observations.clustered and not is_pooled:
        return ["All intervals assume independent rows: with these errors they ignore clusters."]
    if observations.groups is None or is_pooled:
        return []
    return [
        "All intervals assume independent rows: groups only keeps rows together in the folds. If "
        "the rows of a group are related, pass clusters instead."
    ]


def sampler_name(analysis: Analysis) -> str:
    if analysis.request.sampler == "nuts":
        return "NUTS"
    if (chains := analysis.sampled.every_chain) and chains.by_independence:
        return "Metropolis within Gibbs"
    return (
        "Gibbs" if analysis.request.is_quadratic or analysis.is_approximate else "HMC within Gibbs"
    )
