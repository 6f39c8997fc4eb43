"""Short reports of single fits, paths and coverage studies."""

import numpy as np
import pandas as pd

from bayesridge.display.document import Document, number, percent
from bayesridge.ground.messages import counted
from bayesridge.studies.coverage import KINDS, Outcome
from bayesridge.studies.study import Study

_MOST_ROWS = 30


def fit_report(
    title: str, estimate: pd.Series, intercept: float | None, figures: dict[str, float]
) -> Document:
    shown = estimate if len(estimate) <= _MOST_ROWS else estimate[estimate != 0].iloc[:_MOST_ROWS]
    first = [] if intercept is None else [("intercept", intercept)]
    rows = [[str(name), f"{value:.6g}"] for name, value in [*first, *shown.items()]]
    hidden = len(estimate) - len(shown)
    caption = f"estimate has the other {hidden:,} too." if hidden else ""
    return Document(
        title,
        [],
        [", ".join(f"{k} = {v:.6g}" for k, v in figures.items())],
        [["term", "estimate"], *rows],
        caption,
    )


def path_report(penalty: str, criteria: pd.DataFrame, reasons: list[str]) -> Document:
    lams = criteria.index
    shown = criteria.iloc[np.unique(np.linspace(0, len(lams) - 1, 12).round().astype(int))]
    rows = [
        [f"{lam:.4g}", *(f"{value:.5g}".replace("nan", "NaN") for value in row)]
        for lam, row in shown.iterrows()
    ]
    return Document(
        f"{penalty.capitalize()} path: {counted(len(lams), 'value')} of λ "
        f"from {lams.max():.4g} to {lams.min():.4g}",
        table=[["lam", *criteria.columns], *rows],
        caption="criteria has every λ, and best() gives each criterion's choice.",
        notes=reasons,
    )


def coverage_report(study: Study, outcome: Outcome, shown: list[str]) -> Document:
    table, simulated, request = outcome.table, outcome.simulated, study.request
    rows = [["term", "true β", *KINDS, *(f"{kind} width" for kind in KINDS)]]
    for name, row in table.loc[shown].iterrows():
        beta = (
            "drawn" if study.beta is None else number(row["true_beta"], row["credible_width"] / 4)
        )
        rates = ["NaN" if np.isnan(row[kind]) else f"{row[kind]:.3f}" for kind in KINDS]
        rows.append(
            [str(name), beta, *rates, *(number(row[f"{kind}_width"], np.nan) for kind in KINDS)]
        )
    if simulated:
        method = (
            f"Simulated ({', '.join(simulated)}): {study.repeats:,} repeats, so each standard "
            f"error is at most {0.5 / study.repeats**0.5:.3f}"
        )
    else:
        method = "In closed form, with no simulation error"
    means = ", ".join(
        f"{kind} {table[kind].mean():.3f}" for kind in KINDS if table[kind].notna().any()
    )
    notes = [
        "Only the confidence interval promises its level for a fixed β. The credible interval "
        "promises it on average over the prior, and the sampling interval makes no such promise."
    ]
    if not study.noise.is_plain:
        notes.append(
            "This noise is not the model's. By default a test looks for unequal variance, but only "
            "clusters= makes the intervals allow for related rows."
        )
    if outcome.confidence_method == "debiased":
        notes.append("The confidence interval is debiased, so approximate: it assumes a sparse β.")
    if table["confidence"].isna().any():
        off = outcome.confidence_method is None
        why = "the data do not identify that term"
        why += ", or the residuals give it no standard error" if request.errors else ""
        notes.append("NaN: confidence=None." if off else f"NaN: {why}.")
    hidden = table["credible"].count() - len(shown)
    return Document(
        f"Coverage of {percent(request.level)} intervals, {request.pair.penalty.name}"
        + ("" if request.pair.is_tied else f" and the {request.pair.prior.words.name} prior")
        + request.family.family.words.suffix,
        outcome.warnings,
        [
            "; ".join(filter(None, _truth(study))),
            _assumed(study),
            method,
            f"Mean over the terms: {means}",
        ],
        rows,
        f"These are the largest terms; table has the other {hidden:,} too." if hidden else "",
        notes,
    )


def _truth(study: Study) -> list[str]:
    found, family = [f"True β: {study.truth}"], study.family
    if not family.is_quadratic:
        found.append(f"{family.words.link} {study.level:.3g} at the columns' means")
    if dispersion := getattr(family, "dispersion", None):
        found.append(f"dispersion {dispersion:.4g}")
    if pooling := study.data.observations.pooling:
        blocks = map(np.matmul, pooling.uncentring.blocks, study.level_root.blocks)
        sds = zip(
            pooling.sd_names, np.hstack([np.linalg.norm(b, axis=1) for b in blocks]), strict=True
        )
        found += [f"sd of {name!r} {sd:.4g}" for name, sd in sds]
        found += ["the same slopes at every level"] * (not pooling.has_slopes)
    return [*found, study.noise.words(family.has_sigma)]


def _assumed(study: Study) -> str:
    request = study.request
    scales = {
        "τ": request.tau,
        "λ": request.lam,
        "σ": request.sigma if request.has_sigma else None,
    }
    parts = [f"{name} = {value:.4g}" for name, value in scales.items() if value]
    if request.learns_tau:
        parts.append("τ inferred")
    if request.criterion and request.from_lam:
        parts.append(f"λ by {request.criterion}")
    if request.sigma is None:
        parts.append("σ unknown")
    if request.errors:
        parts.append(f"{request.errors.kind} errors")
    elif not study.noise.is_plain:
        alike = "and alike" if request.errors_given else "and their variance tested"
        parts.append(f"rows taken as independent {alike}")
    return f"The analysis: {', '.join(parts)}"
