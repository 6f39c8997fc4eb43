"""The kinds of response.

They are numbers, two ``labels`` (or successes in trials), ``counts``, positive ``amounts``,
``ordered`` classes, unordered ``classes``, and ``survival`` times.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import listed
from bayesridge.inputs.columns import (
    as_counts,
    as_vector,
    is_declared,
    other_columns,
    refuse_rows,
    require_complete,
)
from bayesridge.inputs.levels import Levels, column_levels, require_consistent_labels
from bayesridge.inputs.survival import event_label
from bayesridge.inputs.text import looks_like_a_number, spelling

STACKED = ("ordered", "classes", "survival")
_MOST_CLASSES = 100

_SUCCESSES = "With trials=, y is each row's number of successes, not their proportion."
_COUNTS = "A count is a whole number, 0 or more. For a rate, pass the count and exposure=."
_AMOUNTS = (
    "A gamma response is positive. If zeros are real, fit whether y is above 0 with "
    'family="binomial", and its size on the other rows.'
)


@dataclass(frozen=True)
class Response:
    """How y is read. Each method takes y as a tidy frame of one column, or of a survival's."""

    kind: str
    event: Any = None  # as the user gave it
    labels: tuple[Any, Any] | None = None  # the non-event and the event, once they are known
    classes: list[Any] = field(default_factory=list)

    @property
    def must_learn(self) -> bool:
        return self.kind == "labels" and self.labels is None

    def learn(self, y: pd.DataFrame) -> "Response":
        """Find the classes; or the two labels, and which of them is the event."""
        if self.kind == "survival":
            labels = _classes(y.iloc[:, -1:])
            require_consistent_labels(y.iloc[:, -1:])
            event = event_label(y.columns[-1], labels, self.event)
            others = [label for label in labels if label != event]
            return replace(self, labels=(others[0] if len(others) == 1 else None, event))
        if self.kind in STACKED:
            return replace(self, classes=_several_classes(y, self.kind == "ordered"))
        if not self.must_learn:
            return self
        subject, labels = _subject(y), _classes(y)
        if len(labels) == 1:
            raise ValueError(one_class_message(subject, f"is {labels[0]!r}"))
        if len(labels) > 2 or any(isinstance(label, float) for label in labels):
            raise ValueError(
                f"{subject} has the values {listed(labels)}, but a binomial response has two "
                'classes. For more, pass family="multinomial" or "ordinal". For counts of '
                "successes, pass trials=."
            )
        if len({spelling(str(label)) for label in labels}) == 1:
            raise ValueError(one_class_message(subject, f"is {labels[0]!r}, in two spellings"))
        if self.event is None:
            event = labels.index(1) if set(labels) == {0, 1} else 1
        elif pd.api.types.is_scalar(self.event) and self.event in set(labels):
            event = labels.index(self.event)
        else:
            raise ValueError(
                f"event is {self.event!r}, but the labels are {labels[0]!r} and {labels[1]!r}. "
                "Pass one of them."
            )
        return replace(self, labels=(labels[1 - event], labels[event]))

    def values(self, y: pd.DataFrame, trials: Array | None) -> Array:
        """y as float64. For labels it is the number of successes."""
        if trials is not None:
            return successes(y, trials)
        if self.classes:
            return Levels("y", self.classes).match(y.iloc[:, 0]).codes.astype(float)
        if self.labels is not None:
            require_complete(y, _subject(y))
            codes, uniques = pd.factorize(y.iloc[:, -1])
            return np.array([label == self.labels[1] for label in uniques], dtype=float)[codes]
        _refuse_labels(y)
        if self.kind == "counts":
            return as_counts(y, _subject(y), _COUNTS)
        values = as_vector(y, _subject(y))
        if self.kind == "amounts":
            refuse_rows(_subject(y), "values of 0 or less", values <= 0, y.index, _AMOUNTS)
        return values


def read_response(kind: str, event: Any, has_trials: bool) -> Response:
    """Check that these arguments go together."""
    if has_trials and kind != "labels":
        raise ValueError('trials belongs to family="binomial". Pass that, or leave it out.')
    if event is not None and kind not in ("labels", "survival"):
        raise ValueError('event belongs to family="binomial" or "cox". Pass one, or leave it out.')
    if has_trials and event is not None:
        raise ValueError("With trials, y counts the events, so event has no label to name.")
    return Response(kind, event, ("failure", "success") if has_trials else None)


def successes(y: pd.DataFrame, trials: Array) -> Array:
    """y as counts of successes in these trials."""
    counts = as_counts(y, _subject(y), _SUCCESSES)
    advice = "trials counts the successes and the failures together."
    refuse_rows(_subject(y), "more successes than trials", counts > trials, y.index, advice)
    return counts


def one_class_message(subject: str, outcome: str) -> str:
    return (
        f"{subject} has one class: every outcome {outcome}, so there is nothing to tell apart. "
        "Check which column it is, and which rows were left out."
    )


def _classes(y: pd.DataFrame) -> list[Any]:
    """The values in category or sorted order, with 1 for 1.0."""
    require_complete(y, _subject(y))
    values = column_levels("y", y.iloc[:, 0]).values
    return [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]


def _several_classes(y: pd.DataFrame, is_ordered: bool) -> list[Any]:
    subject, classes, dtype = _subject(y), _classes(y), y.dtypes.iloc[0]
    require_consistent_labels(y)
    if len(classes) == 1:
        raise ValueError(one_class_message(subject, f"is {classes[0]!r}"))
    if is_ordered and other_columns(y) and not (is_declared(dtype) and dtype.ordered):
        raise ValueError(
            f"{subject} holds the labels {listed(classes)}, whose order is not declared. Give it, "
            "lowest first, as in pd.Categorical(y, [...], ordered=True), or in a formula "
            'C(y, levels=[...]). If they have no order, pass family="multinomial".'
        )
    are_fractions = not is_declared(dtype) and any(isinstance(each, float) for each in classes)
    if len(classes) > _MOST_CLASSES or (are_fractions and not is_ordered):
        raise ValueError(
            f"{subject} has {len(classes):,} values, such as {listed(classes)}. This family takes "
            f"up to {_MOST_CLASSES} classes{'' if is_ordered else ', as labels or whole numbers'}. "
            'Merge some, or fit measurements with family="gaussian".'
        )
    return classes


def _refuse_labels(y: pd.DataFrame) -> None:
    """Classes are not numbers that were read wrongly, so they get other advice."""
    if not other_columns(y):
        return
    labels = [str(label) for label in y.iloc[:, 0].dropna().unique()]
    numeric = any(map(looks_like_a_number, labels))
    if 1 <= len(labels) <= 2 and (is_declared(y.dtypes.iloc[0]) or not numeric):
        raise ValueError(
            f"{_subject(y)} holds the labels {listed(labels)}, not numbers. For a response with "
            'two classes, pass family="binomial".'
        )
    dtype = y.dtypes.iloc[0]
    if is_declared(dtype) and dtype.ordered and len(labels) > 2:
        order = column_levels("y", y.iloc[:, 0]).values
        raise ValueError(
            f"{_subject(y)} is an ordered outcome, with the levels {listed(order)}. Pass "
            'family="ordinal".'
        )
    if len(labels) > 2 and not any(re.search(r"\d", label) for label in labels):
        raise ValueError(
            f"{_subject(y)} holds text: the classes {listed(labels)}. Pass "
            'family="multinomial", or if they have an order, family="ordinal".'
        )


def _subject(y: pd.DataFrame) -> str:
    return "y" if y.columns[0] == "y" else f"The response {y.columns[0]!r}"
