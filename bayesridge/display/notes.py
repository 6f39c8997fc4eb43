"""The report's plain sentences: what each interval promises, and where the views part."""

import numpy as np
import pandas as pd

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.findings import confounded_columns, overfits
from bayesridge.comparison.reference import coding
from bayesridge.comparison.summaries import with_adjusted
from bayesridge.display.document import percent
from bayesridge.display.pooled_report import pooled_notes
from bayesridge.ground.messages import listed

_FAR = 1.25  # the ratio at which two estimates of σ are worth remarking on


def notes(analysis: Analysis, table: pd.DataFrame) -> list[str]:
    slopes = table.iloc[int(analysis.data.terms.fit_intercept) :]
    slopes = slopes[(slopes["sd"] > 0) & ~slopes.index.isin(analysis.data.terms.layout.leads)]
    return [
        *_promises(analysis),
        *_disagreements(analysis, slopes),
        *_mode_and_mean(analysis),
        *(pooled_notes(analysis) if analysis.pooling else []),
        *_gaps(analysis, table),
    ]


def _promises(analysis: Analysis) -> list[str]:
    level, confidence = percent(analysis.request.level), analysis.confidence
    sampling = (
        "Sampling: how far the estimate moves from sample to sample. It ignores the bias of "
        "shrinkage, so it can miss the true coefficient."
    )
    if analysis.penalty.sparse:
        sampling += " [0, 0] means rarely selected, not known to be zero."
    found = [
        f"Credible: holds the coefficient with probability {level}, given the data and the prior.",
        sampling,
        f"Confidence: {confidence.promise(level)}",
    ]
    if analysis.data.design.is_wide and analysis.request.pair.is_tied:
        found.append(
            "With more columns than rows, this prior shrinks a few large effects too far, and "
            'their credible intervals often miss. For such effects, pass prior="horseshoe".'
        )
    return found


def _disagreements(analysis: Analysis, slopes: pd.DataFrame) -> list[str]:
    both = slopes.dropna(subset=["credible_low", "confidence_low"])
    if both.empty:
        return []
    credible, confident = (
        (both[f"{kind}_low"] > 0).astype(int) - (both[f"{kind}_high"] < 0)
        for kind in ("credible", "confidence")
    )
    cases = {
        "only the credible interval excludes 0 for": (credible != 0) & (confident == 0),
        "only the confidence interval excludes 0 for": (credible == 0) & (confident != 0),
        "the two have opposite signs for": credible * confident < 0,
        "the two do not overlap for": (both["credible_low"] > both["confidence_high"])
        | (both["credible_high"] < both["confidence_low"]),
    }
    order = both["p_value"].sort_values().index
    parts = [f"{text} {listed(order[mask[order]])}" for text, mask in cases.items() if mask.any()]
    if not parts:
        return ["The credible and confidence intervals agree on which slopes exclude 0."]
    chance = ""
    if len(both) > 100:
        alpha = 1 - analysis.request.level
        chance = (
            f" Among {len(both):,} terms many exclude 0 by chance; the number with p_adjusted "
            f"below {alpha:.3g} is {(with_adjusted(both)['p_adjusted'] < alpha).sum():,}."
        )
    return [f"The views disagree: {'; '.join(parts)}.{chance}"]


def _mode_and_mean(analysis: Analysis) -> list[str]:
    theta, found = analysis.solution.theta, []
    if not analysis.request.pair.is_tied:
        return []
    if analysis.penalty.sparse:
        centre = "their prior mean" if analysis.data.terms.prior_mean.any() else "0"
        found.append(
            f"The mode is sparse and the mean is not: {(theta == 0).sum():,} of {len(theta):,} "
            f"penalized coefficients are exactly {centre} in the mode, and none in the mean."
            if (theta == 0).any()
            else f"At this λ the {analysis.penalty.name} sets nothing to 0. A larger one makes the "
            "mode sparse, but never the mean."
        )
    if analysis.unknown:
        symbols = {"sigma": "σ", "tau": "τ", "dispersion": "the dispersion"}
        over = " and ".join(symbols[name] for name in analysis.unknown)
        found.append(
            f"The mean and the credible intervals average over {over}; the mode is at the one "
            "value shown above."
        )
    median = analysis.posterior.sigma_median
    if analysis.is_penalized and not (
        analysis.learns_tau or 1 / _FAR < median / analysis.sigma < _FAR
    ):
        width = "narrow" if median > analysis.sigma else "broad"
        cause = (
            f"The {analysis.prior.words.name} prior that matches this λ has a sparse mode but "
            "dense, overfit draws."
            if overfits(analysis)
            else f"The prior that matches this λ is too {width} for the data."
        )
        found.append(
            f"The views part on σ: its posterior median is {median:.3g}, far from the estimate's "
            f'{analysis.sigma:.3g}. {cause} tau="infer" lets the posterior find its own τ.'
        )
    return found


def _gaps(analysis: Analysis, table: pd.DataFrame) -> list[str]:
    design, terms, found = analysis.data.design.unstacked, analysis.data.unstacked.terms, []
    if free := [name for name in terms.named(design.free) if name not in terms.layout.lines]:
        found.append(f"Unpenalized, with a flat prior: {listed(free)}.")
    if terms.bounds:
        found.append(
            f"Bounded: {listed(terms.bounds)}. The confidence interval ignores the bounds; if they "
            "are true, its part within them covers as often as the whole."
        )
    if analysis.request.pair.plug_in:
        found.append(
            "The adaptive weights come from these data, so the posterior does not use them: its "
            "horseshoe prior learns each slope's scale. The sampling interval holds them fixed."
        )
    if pointer := confounded_columns(analysis):
        found.append(pointer)
    references = coding(analysis.data.unstacked, bool(len(analysis.coding.references))).references
    if len(references):
        found.append(
            "Each level is shown as its difference from the reference, and other terms at the "
            "reference levels. summary(reference=) picks others."
        )
    if len(redundant := np.setdiff1d(design.redundant, references - 1)):
        found.append(f"Fixed at 0, as other levels add up to it: {listed(terms.named(redundant))}.")
    return found + unknown_confidence(analysis, table)


def unknown_confidence(analysis: Analysis, table: pd.DataFrame) -> list[str]:
    found = []
    unidentified = table.index[table["confidence_estimate"].isna() & table["sd"].notna()]
    if analysis.confidence.label and len(unidentified):
        found.append(
            f"Confidence is NaN for {listed(unidentified)}: the data alone do not identify a "
            "column that others reproduce, or an intercept tied to it. contrast() gives intervals "
            "for the differences or sums that they do identify."
        )
    unseen = table.index[table["confidence_estimate"].notna() & table["confidence_se"].isna()]
    if analysis.errors and len(unseen):
        found.append(
            f"Confidence is NaN for {listed(unseen)}: the residuals give no {analysis.errors.kind} "
            "standard error, as where a term rests on one row or one cluster."
        )
    return found
