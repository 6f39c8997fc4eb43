"""What a report says of pooled factors."""

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.pooled_tables import intraclass_correlations, scales_table
from bayesridge.display.document import percent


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


def scale_lines(analysis: Analysis) -> list[str]:
    """One line for each factor."""
    lines, level = [], percent(analysis.request.level)
    table, sizes = scales_table(analysis), analysis.fitted.model.mixed.problem.factors.sizes
    for (name, row), size in zip(table.iterrows(), sizes, strict=True):
        meaning = "so its levels are pooled completely and their estimates are 0"
        if row["reml"]:
            meaning = (
                f"which is ridge with λ = {(analysis.sigma / row['reml']) ** 2:.4g} on its levels"
            )
        lines.append(
            f"Pooled {name!r}, {size:,} levels: sd = {row['reml']:.4g} by {method(analysis)}, "
            f"{meaning}; posterior median {row['median']:.3g}, {level} interval "
            f"[{row['credible_low']:.3g}, {row['credible_high']:.3g}]"
        )
    return lines + _correlation_lines(analysis)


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
    found = [
        f"The credible intervals average over the pooled sds. {held}"
        "pooled_levels and plot_pooling() show each level."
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
    if analysis.errors and analysis.errors.clustered:
        found.append(
            "The sandwich is for the average slopes. A prediction for one level takes that level's "
            "slopes to be the average ones, so its intervals are too narrow if they are not."
        )
    if not analysis.level_scales.all():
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
