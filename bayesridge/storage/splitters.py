"""The argument ``cv``: scikit-learn's own splitters by name, and any other by the folds it made."""

from collections.abc import Iterator
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.folds import splits

# A file can name these and no other class.
NAMED = (
    "GroupKFold",
    "GroupShuffleSplit",
    "KFold",
    "LeaveOneGroupOut",
    "LeaveOneOut",
    "LeavePGroupsOut",
    "LeavePOut",
    "RepeatedKFold",
    "RepeatedStratifiedKFold",
    "ShuffleSplit",
    "StratifiedGroupKFold",
    "StratifiedKFold",
    "StratifiedShuffleSplit",
    "TimeSeriesSplit",
)


@dataclass(frozen=True)
class StoredFolds:
    """How often each fold uses each of the user's rows. It acts as a ``PredefinedSplit`` does."""

    train: Array  # (folds, rows)
    test: Array

    @property
    def test_fold(self) -> Array:
        return np.where(self.test.any(axis=0), self.test.argmax(axis=0), -1)

    def split(self) -> Iterator[tuple[Array, Array]]:
        rows = np.arange(self.train.shape[1])
        for train, test in zip(self.train, self.test, strict=True):
            yield np.repeat(rows, train), np.repeat(rows, test)


def write_cv(cv: Any) -> Any:
    """None, a number, a splitter's name and arguments, or ``"folds"``."""
    if not hasattr(cv, "split"):
        return cv
    from sklearn import model_selection

    name = type(cv).__name__
    if name not in NAMED or type(cv) is not getattr(model_selection, name):
        return "folds"
    known = vars(cv) | getattr(cv, "cvargs", {})  # where a repeated splitter keeps n_splits
    arguments = {key: known[key] for key in signature(type(cv)).parameters}
    if isinstance(arguments.get("random_state"), np.random.RandomState):
        return "folds"
    return {"splitter": name, "arguments": arguments}


def write_folds(data: Dataset, cv: Any, seed: int) -> dict[str, Any]:
    kept = data.observations.kept
    assert kept is not None
    given, pairs = np.flatnonzero(kept), splits(data, cv, seed)
    found = {}
    for name, sides in zip(("train", "test"), zip(*pairs, strict=True), strict=True):
        counts = np.array([np.bincount(given[side], minlength=len(kept)) for side in sides])
        found[name] = ("fold", "given_row"), counts.astype(np.min_scalar_type(counts.max()))
    return found


def read_cv(found: Any, rows: Any) -> Any:
    """``rows`` is the group of the training rows. Without it no folds can be made."""
    if found == "folds":
        return None if rows is None else StoredFolds(rows["train"].values, rows["test"].values)
    if not isinstance(found, dict):
        return found
    from sklearn import model_selection

    if found["splitter"] not in NAMED:
        raise ValueError(f"{found['splitter']!r} is not one of scikit-learn's splitters")
    make = getattr(model_selection, found["splitter"])
    return make(**found["arguments"])
