"""A survival response: each row's time at risk, and whether it ended in the event."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import listed
from bayesridge.inputs.columns import as_vector, refuse_rows
from bayesridge.inputs.frames import Table, read_table
from bayesridge.inputs.text import spelling

FORMS = "Surv(time, event), or Surv(start, stop, event)"

_SAME = 1.5e-8  # times this close, as a share of their size, differ only by rounding
_EVENTS = {"1", "dead", "death", "deceased", "died", "event", "failed", "failure", "true", "yes"}
_CENSORED = {"0", "alive", "censor", "censored", "false", "living", "no", "none", "survived"}


def read_survival(y: Any) -> Table:
    """The columns of y, with the event last. scikit-survival's records have it first."""
    if isinstance(y, np.ndarray) and y.dtype.names:
        y = {name: y[name] for name in y.dtype.names}
    table = read_table(y, "y")
    if table.frame.shape[1] not in (2, 3):
        raise ValueError(
            f'With family="cox", y has the shape {table.frame.shape}, and needs two columns: the '
            "time and the event. With late entry it needs three: the start, the stop and the event."
        )
    frame = table.frame
    if frame.dtypes.iloc[0].kind == "b":
        frame = frame.iloc[:, np.roll(range(frame.shape[1]), -1)]
    names = frame.columns if table.named else ["start", "time", "event"][-frame.shape[1] :]
    return Table(frame.set_axis(names, axis=1), table.named, table.indexed)


def event_label(name: str, labels: list[Any], event: Any) -> Any:
    """Which of the values in the event's column means that it happened."""
    if event is not None:
        if not (pd.api.types.is_scalar(event) and event in set(labels)):
            raise ValueError(
                f"event is {event!r}, but {name!r} holds {listed(labels)}. Pass one of those."
            )
        return labels[labels.index(event)]
    words = {spelling(str(label).removesuffix(".0")): label for label in labels}
    if words.keys() == {"1", "2"}:  # R's coding
        return words["2"]
    if re.match(r"(is_?)?(cens|alive|surviv)", name.lower()) and words.keys() & {
        "1",
        "true",
        "yes",
    }:
        raise ValueError(
            f"The last column of a survival response says whether the event happened, and {name!r} "
            f"sounds like the opposite. Pass event= with the value, of {listed(labels)}, that "
            "means the event."
        )
    if len(labels) == 1 and words.keys() <= _CENSORED:
        raise ValueError(
            f"There are no events: {name!r} is {labels[0]!r} in every row, so every time is "
            "censored. Check which column it is, and which rows were left out."
        )
    found = words.keys() & _EVENTS
    if len(labels) == 2 and all(isinstance(label, str) for label in labels):
        found = found or words.keys() - _CENSORED
    elif not words.keys() <= _EVENTS | _CENSORED:
        found = set()
    if len(found) != 1 or len(words) != len(labels) or len(labels) > 2:
        raise ValueError(
            f"The event's column {name!r} holds {listed(labels)}. Pass event= with the value that "
            "means the event happened, and all others count as censored. The columns are in the "
            f"order of {FORMS}."
        )
    return words[found.pop()]


def intervals(y: pd.DataFrame) -> Array:
    """(start, stop) of each row. Without a start, a row is at risk from before time 0."""
    times = np.full((len(y), 2), -1.0)
    for j, name in enumerate(y.columns[:-1], 3 - y.shape[1]):
        subject = f"The time {name!r}"
        times[:, j] = as_vector(y[[name]], subject)
        advice = "Times count from the start of follow-up. Correct or remove those rows."
        refuse_rows(subject, "negative values", times[:, j] < 0, y.index, advice)
    distinct, which = np.unique(times, return_inverse=True)
    is_new = np.r_[True, np.diff(distinct) > _SAME * distinct[1:]]
    times = distinct[is_new][np.cumsum(is_new) - 1][which].reshape(times.shape)
    advice = f"A row is at risk after its start and up to its stop, as in {FORMS.split('or ')[1]}."
    is_empty = times[:, 1] <= times[:, 0]
    refuse_rows("y", "a stop that is not after its start", is_empty, y.index, advice)
    return times
