"""Checks on scalar arguments. Each returns the value in the type that the code expects."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

# Fourth powers of τ, σ and λ must stay inside float64.
SMALLEST, LARGEST = 1e-60, 1e60


def positive(name: str, value: Any, *, or_zero: bool = False) -> float:
    """A number above zero, or zero too if ``or_zero``."""
    wanted = "a number of at least 0" if or_zero else "a number above 0"
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be {wanted}, not {value!r}.")
    number = float(value)
    if not (0 < number < np.inf or (or_zero and number == 0)):
        raise ValueError(f"{name} must be {wanted} and finite, not {number!r}.")
    if number and not SMALLEST <= number <= LARGEST:
        raise ValueError(
            f"{name}={number!r} is outside {SMALLEST:g} to {LARGEST:g}. Rescale the data."
        )
    return number


def optional_positive(name: str, value: Any) -> float | None:
    """A number above zero, or None."""
    return None if value is None else positive(name, value)


def whole(name: str, value: Any, least: int) -> int:
    """An integer of at least ``least``."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    return int(value)


def option(name: str, value: Any, allowed: Sequence[str | None]) -> Any:
    """One of the allowed strings."""
    if not (value is None or isinstance(value, str)) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")
    return value


def flag(name: str, value: Any) -> bool:
    """True or False. A string such as ``"no"`` would otherwise count as true."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def probability(name: str, value: Any) -> float:
    """A number strictly between 0 and 1."""
    number = positive(name, value)
    if number >= 1:
        raise ValueError(f"{name} must lie between 0 and 1, such as 0.95, not {value!r}.")
    return number


def seed(value: Any) -> int:
    """An integer seed. None or a NumPy generator yields one, so that a result can keep it."""
    if value is None or isinstance(value, np.random.Generator):
        return int(np.random.default_rng(value).integers(2**63))
    return whole("random_seed", value, 0)
