"""Labels that put rows together, as whole numbers."""

from typing import Any

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.inputs.columns import DROP, is_declared, missing_cells, other_columns, refuse_rows
from bayesridge.inputs.text import require_one_spelling


def tidy_labels(frame: pd.DataFrame) -> pd.DataFrame:
    """Spaces around text are no part of a label, and blank text is a missing one."""
    frame = frame.copy(deep=False)
    for name in other_columns(frame):
        codes, uniques = pd.factorize(frame[name])
        labels = [label.strip() or None if isinstance(label, str) else label for label in uniques]
        if labels != list(uniques):
            frame[name] = np.array([*labels, None], dtype=object)[codes]  # a gap's code is -1
    return frame


def combined(frame: pd.DataFrame) -> pd.Series:
    """A label for each combination of these columns' labels, which is missing if any of them is."""
    frame = tidy_labels(frame)
    require_consistent_labels(frame)
    codes, labels = zip(*(pd.factorize(column) for _, column in frame.items()), strict=True)
    texts = [[_text(label) for label in each.tolist()] for each in labels]
    cells, cell_of_row = np.unique(np.column_stack(codes), axis=0, return_inverse=True)
    names = [
        repr([text[code] for text, code in zip(texts, cell, strict=True)])
        if min(cell) >= 0
        else None
        for cell in cells.tolist()
    ]
    return pd.Series(pd.Categorical(names)[cell_of_row.ravel()], index=frame.index)


def label_codes(frame: pd.DataFrame) -> Array:
    """Each column's labels as 0, 1, and so on, in sorted order."""
    require_consistent_labels(frame)
    return exact_codes(frame)


def exact_codes(frame: pd.DataFrame) -> Array:
    """The same with each label taken as it is spelled, as scikit-learn takes its groups."""
    _require_labels(frame)
    codes = [pd.factorize(column, sort=True)[0] for _, column in frame.items()]
    return np.column_stack(codes).astype(np.int64)


def label_hashes(frame: pd.DataFrame) -> Array:
    """64 bits for each label, which are the same in every partition and every process."""
    _require_labels(frame)
    require_consistent_labels(frame)
    hashes = []
    for _, column in frame.items():
        codes, uniques = pd.factorize(column)
        texts = np.array([_text(label) for label in uniques.tolist()], dtype=object)
        hashes.append(pd.util.hash_array(texts, categorize=False).view(np.int64)[codes])
    return np.column_stack(hashes)


def _text(label: Any) -> str:
    """One text for equal labels. A gap makes one partition's 7 a 7.0, and not the others'."""
    if isinstance(label, str):
        return f"text {label}"
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _require_labels(frame: pd.DataFrame) -> None:
    for name, gaps in missing_cells(frame).items():
        refuse_rows(name, "missing values", gaps, frame.index, DROP)


def require_consistent_labels(frame: pd.DataFrame) -> None:
    """Refuse text such as North beside north, unless the column's dtype declares them."""
    for name in other_columns(frame):
        if not is_declared(frame[name].dtype):
            texts = (label for label in frame[name].unique() if isinstance(label, str))
            require_one_spelling(name, texts, "If they really differ, use .astype('category').")
