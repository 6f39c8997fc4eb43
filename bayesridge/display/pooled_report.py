"""What a report says of pooled factors."""

from bayesridge.comparison.pooled import PooledAnalysis
from bayesridge.comparison.pooled_tables import scales_table
from bayesridge.display.document import percent


def method(analysis: PooledAnalysis) -> str:
    return "REML" if analysis.request.is_gaussian else "the Laplace approximation to REML"


def scale_lines(analysis: PooledAnalysis) -> list[str]:
    """One line for each factor."""
    lines, level = [], percent(analysis.request.level)
    table, sizes = scales_table(analysis), analysis.pooling.factors.sizes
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
    return lines


def pooled_notes(analysis: PooledAnalysis) -> list[str]:
    found = [
        "The credible intervals average over the pooled sds. The estimate and the sampling "
        "interval take them as fixed. pooled_levels and plot_pooling() show each level."
    ]
    if not analysis.request.is_gaussian:
        found.append(
            "The slopes compare rows within a level. The Laplace approximation understates an sd "
            "where each level has few rows or few events; the posterior uses no approximation."
        )
    if not analysis.level_scales.all():
        found.append(
            "An sd of 0 is an estimate at its bound, not proof that the levels are alike. The "
            "confidence intervals then ignore that factor, and the credible ones do not."
        )
    if analysis.fitter.scales.shrunk:
        found.append(
            "The columns cannot all be fitted freely beside the levels, so REML gave the penalized "
            "ones a normal prior with a learned scale."
        )
    return found
