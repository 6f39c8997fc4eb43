"""The report of a validation."""

import pandas as pd

from bayesridge.comparison.analysis import Analysis
from bayesridge.display.document import BRIEF, Document, interval, number, percent
from bayesridge.display.naming import response_words
from bayesridge.ground.messages import joined
from bayesridge.studies.held_out import CrossValidated


def report(analysis: Analysis, held: CrossValidated, table: pd.DataFrame) -> Document:
    level = percent(analysis.request.level)
    learned = {
        "imputation": analysis.members[1:],
        "scaling": analysis.data.terms.standardize,
        "choice of λ": analysis.is_penalized and analysis.request.lam is None,
        "smoothing": analysis.pooling and analysis.pooling.smooths,
        "fit": True,
    }
    steps = [name for name in learned if learned[name]]
    verdict = [f"Each fold repeats the {joined(steps)} on its training rows."]
    if held.kept_whole:
        verdict.append(f"The folds keep {joined(held.kept_whole)} whole.")
    rows = [["measure", "apparent", "held out", f"{level} interval"]]
    for name, (apparent, held_out, low, high) in table.iterrows():
        precision = (high - low) / 4
        values = (number(round(each, 12), precision) for each in (apparent, held_out))
        rows.append([str(name), *values, interval(low, high, precision)])
    notes = []
    if "calibration_slope" in table.index:
        notes.append(
            "The calibration slope should be 1. Below it predictions are too extreme, and above it "
            "too timid."
        )
    for name in analysis.pooling.names if analysis.pooling else []:
        if f"the levels of {name!r}" in held.kept_whole:
            notes.append(
                f"Held-out rows are predicted as new levels of {name!r}. The apparent measures "
                "know each level's effect."
            )
        else:
            notes.append(
                f"These folds cannot keep the levels of {name!r} whole, so the held-out measures "
                "are for new rows of known levels."
            )
    title = f"Validation of the model of {response_words(analysis)}: {len(held.folds):,} folds"
    caption = "Apparent measures are on the fitted rows, and flatter the model."
    return Document(title, [], verdict, rows, caption, notes, width=BRIEF)
