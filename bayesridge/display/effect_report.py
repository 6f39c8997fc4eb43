"""The report of an exposure's effect."""

import pandas as pd

from bayesridge.display.document import Document, interval, number, p_value, percent
from bayesridge.display.pooled_report import in_words
from bayesridge.display.verdict import (
    errors_line,
    proportionality_line,
    related_rows,
    response_lines,
)
from bayesridge.ground.messages import counted, listed
from bayesridge.inputs.weights import rows_in_words
from bayesridge.studies.effect import Adjustment


def report(
    found: Adjustment, table: pd.DataFrame, alarms: list[str], cautions: list[str]
) -> Document:
    data, request, family = (
        found.naive.data.unstacked,
        found.naive.request,
        found.adjusted.fitted.family,
    )
    controls, level = len(data.design.fitted) - len(found.exposures), percent(request.level)
    rows = [["exposure", "estimate", "mean", "credible", "confidence", "p", "naive"]]
    for name, row in table.iterrows():
        sd, cells = row["sd"], [str(name)]
        cells += [number(row["estimate"], sd), number(row["mean"], sd)]
        cells += [
            interval(row[f"{k}_low"], row[f"{k}_high"], sd) for k in ("credible", "confidence")
        ]
        rows.append([*cells, p_value(row["p_value"]), number(row["naive_estimate"], sd)])
    if found.selected is None:
        method = [
            "Credible: the controls are shrunk, apart from their prediction of each exposure",
            f"Confidence: {found.unshrunk.confidence.label}, with all the controls",
        ]
    else:
        names = listed(data.terms.named(found.selected)) or "none"
        free = "these controls"
        caveat = ", and assume that few controls matter"
        if found.predicts:
            free, caveat = "these controls and the others' prediction of each exposure", ""
        method = [
            f"Selected as predictors of y or of an exposure: {names}",
            f"Credible: {free} are free, and the other controls are shrunk",
            f"Confidence: {found.unshrunk.confidence.label}, with the free columns alone. Both "
            f"intervals are approximate{caveat}.",
        ]
        if found.corrected:
            method.append("The estimate and the posterior have Firth's correction for few events")
        if not family.is_quadratic and not found.adjusted.learns_tau:
            method.append(f"τ is fixed at {found.adjusted.tau:.3g}")
    if pooling := data.observations.pooling:
        method.append(f"With {in_words(pooling)}")
    method += response_lines(found.naive) + proportionality_line(found.unshrunk, "compare(...).")
    if left := data.observations.incomplete:
        method.append(f"Left out: {counted(left, 'incomplete row')}")
    units = family.words.units("unit")
    notes = [
        f"Naive: the {found.naive.penalty.name} estimate with the exposure merely unpenalized. "
        "Shrinking a confounder leaves part of its effect there.",
        "The effect is causal only if the controls hold every confounder, and nothing that the "
        "exposure causes.",
        *(f"Warning: {caution}" for caution in cautions),
    ]
    title = (
        f"The effect of {listed(table.index)}, given {counted(controls, 'control')}: "
        f"{rows_in_words(data)}"
    )
    verdict = [
        *method,
        errors_line(found.unshrunk, with_model=False),
        *related_rows(found.unshrunk),
    ]
    return Document(title, alarms, verdict, rows, f"{level} intervals, {units}.", notes)
