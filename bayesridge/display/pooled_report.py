"""What a report says of pooled factors and smooths."""

import numpy as np

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.pooled_tables import (
    intraclass_correlations,
    pooled_parts,
    scales_table,
    singular_factors,
)
from bayesridge.comparison.smooth_tables import smooths_table
from bayesridge.display.document import percent
from bayesridge.ground.messages import listed, p_in_words
from bayesridge.inputs.pooling import Pooling
from bayesridge.inputs.slopes import INTERCEPT


def method(analysis: Analysis) -> str:
    """How the estimate's scales were found."""
    scales = analysis.fitter.scales
    if analysis.request.is_quadratic:
        return "REML"
    if (scales and scales.runs_off) or not analysis.fitted.model.is_marginal:
        return "the Laplace approximation to REML"
    return f"maximum likelihood ({_integration(analysis)})"


def _integration(analysis: Analysis) -> str:
    nodes = analysis.fitted.model.mixed.problem.nodes
    return f"adaptive quadrature, {nodes} nodes" if nodes > 1 else "Laplace approximation"


def agreement(analysis: Analysis) -> str:
    """What a mode check that passed has shown."""
    if analysis.fitted.model.is_marginal:
        return "the two joint modes agree, and the estimate maximizes the marginal likelihood"
    return "the mode is the estimate"


def in_words(pooling: Pooling) -> str:
    """Such as ``'firm' pooled and the smooth 's(x)'``."""
    parts = [f"{listed(pooling.names)} pooled"] * bool(pooling.factors)
    parts += [f"the smooth {listed(each.name for each in pooling.smooths)}"] * bool(pooling.smooths)
    return " and ".join(parts)


def scales_in_words(pooling: Pooling) -> str:
    parts = ["the pooled sds" + " and correlations" * bool(pooling.Z.pairs)] * bool(pooling.factors)
    return " and ".join(parts + ["each smooth's λ"] * bool(pooling.smooths))


def scale_lines(analysis: Analysis) -> list[str]:
    """One line for each factor, slope, correlation and smooth."""
    pooling = pooled_parts(analysis)[0]
    lines = _factor_lines(analysis) + _correlation_lines(analysis) if pooling.factors else []
    return lines + [f"Smooth {name}: {text}" for name, text in smooth_texts(analysis).items()]


def smooth_texts(analysis: Analysis) -> dict[str, str]:
    if not (analysis.pooling and analysis.pooling.smooths):
        return {}
    found = {}
    for name, row in smooths_table(analysis).iterrows():
        p = p_in_words(row["p_value"])
        test = "not tested" if np.isnan(row["p_value"]) else f"{p} against no effect"
        found[str(name)] = (
            f"df = {row['df']:.2f}{', a straight line' * bool(row['df'] < 1.005)}; {test}"
        )
    return found


def _factor_lines(analysis: Analysis) -> list[str]:
    pooling, level = pooled_parts(analysis)[0].unstacked, percent(analysis.request.level)
    table, lines = scales_table(analysis), []

    def posterior(name: str) -> str:
        median, low, high = table.loc[name, ["median", "credible_low", "credible_high"]]
        return f"posterior median {median:.3g}, {level} interval [{low:.3g}, {high:.3g}]"

    pairs = dict(zip(pooling.pair_names, pooling.Z.pairs, strict=True))
    for factor, span in zip(pooling.factors, pooling.Z.sd_spans, strict=False):
        head = f"Pooled {factor.name!r}, {len(factor.known):,} levels"
        if factor.sd_names == [factor.name]:
            meaning = "so its levels are pooled completely and their estimates are 0"
            if sd := table.loc[factor.name, "reml"]:
                meaning = f"which is ridge with λ = {(analysis.sigma / sd) ** 2:.4g} on its levels"
            lines.append(
                f"{head}: sd = {sd:.4g} by {method(analysis)}, {meaning}; {posterior(factor.name)}"
            )
            continue
        lines.append(f"{head}, by {method(analysis)}:")
        names = factor.slopes.names
        sds = ("intercepts" if own == INTERCEPT else f"slopes on {own!r}" for own in names)
        words = {name: f"sd of the {own}" for name, own in zip(factor.sd_names, sds, strict=True)}
        for name, (i, j) in pairs.items():
            if span.start <= i < span.stop:
                words[name] = (
                    f"correlation of {names[j - span.start]!r} and {names[i - span.start]!r}"
                )
        for name, what in words.items():
            value = f"= {table.loc[name, 'reml']:.4g}".replace("= nan", "is undefined")
            lines.append(f"{what} {value}; {posterior(name)}")
    return lines


def _correlation_lines(analysis: Analysis) -> list[str]:
    if (table := intraclass_correlations(analysis)) is None:
        return []
    terms = ["given the columns"] * bool(len(analysis.data.design.fitted))
    if not analysis.request.has_sigma:
        terms.append("on the latent log-odds scale")
    elif analysis.data.observations.weighted:
        terms.append("for rows of weight 1")
    return [
        f"Intraclass correlation within {', '.join([repr(name), *terms])}: {row['estimate']:.3f}; "
        f"{percent(analysis.request.level)} credible interval "
        f"[{row['credible_low']:.3f}, {row['credible_high']:.3f}]"
        for name, row in table.iterrows()
    ]


def pooled_notes(analysis: Analysis) -> list[str]:
    held = "The estimate and the sampling interval take them as fixed. "
    held = "" if analysis.fitted.model.is_marginal else held
    pooling = pooled_parts(analysis)[0]
    shown = ["pooled_levels and plot_pooling() show each level."] * bool(pooling.factors)
    shown += ["curve() and plot_curve() show each curve."] * bool(pooling.smooths)
    found = [
        f"The credible intervals average over {scales_in_words(pooling)}. {held}{' '.join(shown)}"
    ]
    if analysis.fitted.model.is_marginal:
        found.append(
            "The estimate is from the marginal likelihood, with the levels integrated out "
            f"({_integration(analysis)}); a slope compares rows within a level. The joint mode of "
            "slopes and levels is biased toward 0, so only the check uses it, and mode is NaN."
        )
    if analysis.fitted.model.mixed.problem.nodes == 1:
        found.append(
            "The Laplace approximation understates an sd, and the slopes with it, where each level "
            "has few rows or few events. The posterior uses no approximation."
        )
    if analysis.errors and analysis.errors.clustered and pooling.factors and not pooling.has_slopes:
        found.append(
            "The sandwich is for the average slopes. A prediction for one level takes that level's "
            "slopes to be the average ones, so its intervals are too narrow if they are not. "
            f"A term such as (x | {pooling.names[0]}) lets a slope vary."
        )
    if singular := singular_factors(analysis):
        found.append(
            f"The fit is singular for {listed(singular)}: the estimate puts an sd at 0 or a "
            "correlation at ±1, because these data cannot show all the ways in which the levels "
            "differ. That is no error. The confidence intervals take the estimate as it is, and "
            "the posterior, which allows for that doubt, stands."
        )
    elif not analysis.level_scales[: len(pooling.Z.factors.lengths)].all():
        found.append(
            "An sd of 0 is an estimate at its bound, not proof that the levels are alike. The "
            "confidence intervals then ignore that factor, and the credible ones do not."
        )
    if analysis.fitter.scales and analysis.fitter.scales.shrunk:
        found.append(
            "The columns cannot all be fitted freely beside the levels, so the sds were found "
            "under a normal prior on the penalized ones, with a learned scale."
        )
    return found
