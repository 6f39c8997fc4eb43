"""The encoding for a file without rows, which holds no label that the terms' names do not show.

Predicting needs a few such labels: the levels behind contrasts, and the categories whose order an
expression reads. They are kept as digests, which recognize a new row's label but do not spell it.
"""

from dataclasses import dataclass, replace
from hashlib import sha256
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.ground.messages import listed
from bayesridge.inputs.columns import is_declared
from bayesridge.inputs.encoding import Encoding
from bayesridge.inputs.formula import FormulaEncoding, Learned
from bayesridge.inputs.levels import Coded, Levels

_PREFIX = "bayesridge digest "


@dataclass(frozen=True)
class Digested(Levels):
    """Levels that are known only by their digests."""

    def match(self, column: pd.Series) -> Coded:
        digests = column.astype(object).map(_digest, na_action="ignore")
        coded = Levels(self.name, self.values).match(digests)
        labels = dict(zip(digests, column, strict=True))
        return replace(coded, others=[labels[digest] for digest in coded.others])

    def unseen_message(self, others: list[Any]) -> str:
        return (
            f"Column {self.name!r} has the level {listed(others)}, which the fit never saw in this "
            "spelling or type. Recode or remove those rows."
        )


def concealed(encoding: Encoding) -> Encoding:
    if not isinstance(encoding, FormulaEncoding):
        fitted = {name: Levels(name, each.values) for name, each in encoding.levels.items()}
        return Encoding(encoding.inputs, fitted)
    dtypes = {
        name: pd.CategoricalDtype(_categories(encoding, name), dtype.ordered)
        for name, dtype in encoding.dtypes.items()
        if is_declared(dtype)
    }
    return replace(
        encoding,
        levels={name: Levels(name, []) for name in encoding.levels},
        dtypes=encoding.dtypes | dtypes,
        learned={text: _with_fitted_levels(each) for text, each in encoding.learned.items()},
    )


def revealed(categories: list[Any], column: pd.Series) -> list[Any]:
    """The categories, with the column's labels in place of their digests."""
    labels = {_digest(label): label for label in column.dropna().unique().tolist()}
    return [labels.get(category, category) for category in categories]


def is_digest(label: Any) -> bool:
    return isinstance(label, str) and label.startswith(_PREFIX)


def _with_fitted_levels(learned: Learned) -> Learned:
    if (levels := (part := learned.part).levels) is None:
        return learned
    values = levels.values
    if part.contrasts is not None and not isinstance(levels, Digested):
        values = list(map(_digest, values))
    return replace(learned, part=replace(part, levels=Levels(levels.name, values)))


def _categories(encoding: FormulaEncoding, name: str) -> list[Any]:
    """A category that no fitted row has keeps its place, and nothing else."""
    if name not in encoding.ranked:
        return []
    categories = encoding.dtypes[name].categories.tolist()
    if not (fitted := set(encoding.levels[name].values)):  # they were concealed before
        return categories
    typed = " ".join(encoding.learned)
    return [
        label
        if repr(label) in typed
        else _digest(label)
        if label in fitted
        else f"{_PREFIX}{place}"
        for place, label in enumerate(categories)
    ]


def _digest(label: Any) -> str:
    """Equal labels, such as 1, 1.0 and True, have one digest."""
    if isinstance(label, Real | np.bool_) and float(label).is_integer():
        label = int(float(label)) if abs(float(label)) < 2**53 else label
    text = f"text {label}" if isinstance(label, str) else str(label)
    return _PREFIX + sha256(text.encode(errors="backslashreplace")).hexdigest()
