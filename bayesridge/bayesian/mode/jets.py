"""The rules of differentiation for elementwise operations, to the second derivative."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, log_expit


class Jet(NamedTuple):
    """A curve's values, with their first and second derivatives with respect to its base."""

    value: Any
    first: Any = 0.0
    second: Any = 0.0


def _chain(inner: Jet, value: Any, first: Any, second: Any) -> Jet:
    """The jet of f(inner), given f, f′ and f″ at the inner values."""
    return Jet(value, first * inner.first, second * inner.first**2 + first * inner.second)


def _multiply(a: Jet, *others: Jet) -> Jet:
    for b in others:
        a = Jet(
            a.value * b.value,
            a.first * b.value + a.value * b.first,
            a.second * b.value + 2 * a.first * b.first + a.value * b.second,
        )
    return a


def _divide(a: Jet, b: Jet) -> Jet:
    value = a.value / b.value
    first = (a.first - value * b.first) / b.value
    return Jet(value, first, (a.second - 2 * first * b.first - value * b.second) / b.value)


def _power(a: Jet, exponent: Jet) -> Jet:
    """For a constant exponent."""
    u, k = a.value, exponent.value
    second = np.where(k == 1, 0, k * (k - 1) * u ** (k - 2))
    return _chain(a, u**k, k * u ** (k - 1), second)


def _exp(a: Jet) -> Jet:
    value = np.exp(a.value)
    return _chain(a, value, value, value)


def _log(a: Jet, value: Any, argument: Any) -> Jet:
    first = a.first / argument
    return Jet(value, first, a.second / argument - first**2)


def _sigmoid(a: Jet) -> Jet:
    p, q = expit(a.value), expit(-a.value)
    return _chain(a, p, p * q, p * q * (q - p))


def _log_sigmoid(a: Jet) -> Jet:
    p, q = expit(a.value), expit(-a.value)
    return _chain(a, log_expit(a.value), q, -p * q)


def _negate(a: Jet) -> Jet:
    return Jet(-a.value, -a.first, -a.second)


def _logical(function: Callable[..., Any]) -> Callable[..., Jet]:
    return lambda a, b: Jet(function(a.value, b.value))


# Functions from jets to a jet, under PyTensor's names for the operations.
RULES: dict[str, Any] = {
    "Add": lambda *jets: Jet(*(sum(parts) for parts in zip(*jets, strict=True))),
    "Sub": lambda a, b: Jet(a.value - b.value, a.first - b.first, a.second - b.second),
    "Neg": _negate,
    "Mul": _multiply,
    "TrueDiv": _divide,
    "Reciprocal": lambda a: _divide(Jet(1.0), a),
    "Pow": _power,
    "Sqr": lambda a: _chain(a, a.value**2, 2 * a.value, 2.0),
    "Sqrt": lambda a: _power(a, Jet(0.5)),
    "Abs": lambda a: _chain(a, np.abs(a.value), np.sign(a.value), 0.0),
    "Exp": _exp,
    "Log": lambda a: _log(a, np.log(a.value), a.value),
    "Log1p": lambda a: _log(a, np.log1p(a.value), 1 + a.value),
    "Sigmoid": _sigmoid,
    "LogSigmoid": _log_sigmoid,
    "Softplus": lambda a: _negate(_log_sigmoid(_negate(a))),
    "Switch": lambda test, a, b: Jet(
        *(np.where(test.value, yes, no) for yes, no in zip(a, b, strict=True))
    ),
    "EQ": _logical(np.equal),
    "NEQ": _logical(np.not_equal),
    "LT": _logical(np.less),
    "LE": _logical(np.less_equal),
    "GT": _logical(np.greater),
    "GE": _logical(np.greater_equal),
    "AND": _logical(np.logical_and),
    "OR": _logical(np.logical_or),
}
