"""JSON for what plain JSON lacks: dates, intervals and other labels, arrays, infinite numbers.

Such a value is written ``{"$": kind, "value": ...}``. Only the kinds listed here can be read.
"""

import datetime
import json
from collections.abc import Callable, Mapping
from decimal import Decimal
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
import pandas as pd


class Kind(NamedTuple):
    types: Any
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def _write_time(value: Any) -> list[Any]:
    """An offset from UTC identifies the instant, but a zone's name shows in the level's label."""
    stamp = pd.Timestamp(value)
    return [stamp.isoformat(), getattr(stamp.tz, "key", getattr(stamp.tz, "zone", None))]


def _read_time(value: list[Any]) -> pd.Timestamp:
    text, zone = value
    return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)


# The first that matches is used, and a datetime is also a date.
KINDS = {
    "float": Kind(float, repr, float),
    "tuple": Kind(tuple, list, tuple),
    "mapping": Kind(Mapping, lambda value: [list(item) for item in value.items()], dict),
    "array": Kind(np.ndarray, np.ndarray.tolist, np.array),
    "bytes": Kind(bytes, bytes.hex, bytes.fromhex),
    "decimal": Kind(Decimal, str, Decimal),
    "timestamp": Kind(datetime.datetime | np.datetime64, _write_time, _read_time),
    "date": Kind(datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": Kind(datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "duration": Kind(
        datetime.timedelta | np.timedelta64, lambda value: str(pd.Timedelta(value)), pd.Timedelta
    ),
    "period": Kind(pd.Period, lambda value: [str(value), value.freqstr], lambda v: pd.Period(*v)),
    "interval": Kind(pd.Interval, lambda v: [v.left, v.right, v.closed], lambda v: pd.Interval(*v)),
}


def dumps(value: Any) -> str:
    """Strict JSON in ASCII, so that no character in a name can trouble HDF5."""
    return json.dumps(_plain(value), allow_nan=False)


def loads(text: str) -> Any:
    return json.loads(text, object_hook=_typed)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and isfinite(value):
        return value
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping) and all(isinstance(key, str) and key != "$" for key in value):
        return {key: _plain(item) for key, item in value.items()}
    for name, kind in KINDS.items():
        if isinstance(value, kind.types):
            return {"$": name, "value": _plain(kind.write(value))}
    raise TypeError(
        f"The label {value!r} is a {type(value).__name__}, which a file cannot hold. Convert its "
        "column to text with .astype(str), and fit again."
    )


def _typed(found: dict[str, Any]) -> Any:
    return KINDS[found["$"]].read(found["value"]) if "$" in found else found
