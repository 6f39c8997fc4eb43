"""Apparent and held-out performance, as tables."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesridge.comparison.analysis import Analysis
from bayesridge.ground.arrays import Array
from bayesridge.linear.rows import Rows
from bayesridge.studies.calibration import half_width
from bayesridge.studies.fold_fit import FoldFit
from bayesridge.studies.held_out import CrossValidated, HeldOut
from bayesridge.studies.measures import Tested, measures


def performance(analysis: Analysis, held: CrossValidated) -> pd.DataFrame:
    fits, every = [FoldFit.whole(own) for own in analysis.members], np.arange(len(held.rows))
    predicted = np.mean([own.predicted(every) for own in fits], axis=0)
    own = HeldOut(every, predicted, np.mean([each.eta(every)[0] for each in fits], axis=0), (0, 0))
    response = analysis.data.observations.response
    apparent = measures(tested_rows(analysis, held.rows, [own])[0], response)
    tested, positions = tested_rows(analysis, held.rows, held.folds)
    units, rows = _units(held.rows, positions, tested.rows.y)
    table = {}
    for name, found in measures(tested, response).items():
        half = half_width(np.bincount(units, found.influence), rows, analysis.request.level)
        table[name] = apparent[name].value, found.value, *found.limits(half)
    columns = ["apparent", "held_out", "low", "high"]
    return pd.DataFrame.from_dict(table, "index", columns=columns).rename_axis("measure")


def tested_rows(analysis: Analysis, rows: Rows, folds: list[HeldOut]) -> tuple[Tested, Array]:
    """One fold after another, with each one's position among the fitted rows."""
    parts = [rows[fold.which] for fold in folds]
    positions = np.concatenate([np.asarray(fold.which) for fold in folds])
    y, w = np.concatenate([[part.y, part.w] for part in parts], axis=1)
    entries = np.arange(len(y))
    if rows.trials is not None:
        shares = np.column_stack([1 - y, y])
        entries, outcomes = np.nonzero(shares)
        y, w = 1.0 * outcomes, w[entries] * shares[entries, outcomes]
    tested = Tested(
        analysis.family,
        replace(rows[positions[entries]], y=y, weights=w, offset=None),
        np.concatenate([fold.predicted for fold in folds])[entries],
        np.concatenate([fold.log_hazard for fold in folds])[entries],
        np.arange(len(folds)).repeat([len(part) for part in parts])[entries],
    )
    return tested, positions[entries]


def _units(rows: Rows, positions: Array, y: Array) -> tuple[Array, Rows]:
    """A row that is tested several times counts once. In a small table, each trial counts."""
    keys, units = np.unique(2 * positions + (y == 1) * rows.by_trial, return_inverse=True)
    rows = rows[keys // 2]
    if rows.by_trial:
        rows = replace(
            rows, counts=rows.copies * rows.trials * np.where(keys % 2, rows.y, 1 - rows.y)
        )
    return units, rows


def predictions(analysis: Analysis, held: CrossValidated) -> pd.DataFrame:
    """In the order of the user's rows, with a line for each time that one was tested."""
    observations, folds = analysis.data.unstacked.observations, held.folds
    positions = np.concatenate([np.asarray(fold.which) for fold in folds])
    predicted = np.concatenate([fold.predicted for fold in folds])
    rows, classes = held.rows[positions], observations.classes
    columns = {"fold": np.arange(len(folds)).repeat([len(fold.which) for fold in folds])}
    if rows.times is not None:
        columns |= {"time": rows.times[:, 1], "event": rows.y}
        columns["log_hazard"] = np.concatenate([fold.log_hazard for fold in folds])
    else:
        y = np.concatenate([held.rows[fold.which].y for fold in folds])
        columns["observed"] = np.asarray(classes)[y.astype(int)] if classes else y
    names = [f"predicted[{name}]" for name in classes] or ["predicted"]
    columns |= dict(zip(names, predicted.reshape(len(rows), -1).T, strict=True))
    if rows.weights is not None:
        columns["weight"] = np.concatenate([held.rows[fold.which].w for fold in folds])
    assert observations.kept is not None
    index = np.flatnonzero(observations.kept) if observations.index is None else observations.index
    table = pd.DataFrame(columns, index[positions])
    return table.iloc[np.argsort(positions, kind="stable")]


def roc_curves(analysis: Analysis, held: CrossValidated) -> dict[str, Array]:
    """The rates of false and true positives: of each class against the rest, or of the event."""
    from sklearn.metrics import roc_curve

    observations, tested = (
        analysis.data.observations,
        tested_rows(analysis, held.rows, held.folds)[0],
    )
    names = dict(enumerate(observations.classes)) or (
        {1: ""} if observations.response == "labels" else {}
    )
    columns = tested.predicted.reshape(len(tested.rows), -1).T
    return {
        str(name): np.array(roc_curve(tested.rows.y == k, p, sample_weight=tested.rows.w)[:2])
        for (k, name), p in zip(names.items(), columns, strict=False)
    }
