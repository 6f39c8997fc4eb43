"""Arrays that depend on x, in the two forms of which a regression's log-density is made.

A ``Linear`` is a linear map of x and of curves. A ``Curve`` is an elementwise function of one
``Linear``, its base. A Poisson log-likelihood, say, is the sum (a linear map) of the curve
y·u − exp(u) on the base u = intercept + Xβ. Its Hessian is then Xᵀ·diag·X, with no differencing.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit

from bayesridge.ground.arrays import Array

Matrix = Any  # a dense array or a sparse one


@dataclass(frozen=True, eq=False)
class Linear:
    """offset + Σ matrix·source, with arrays flattened. A source of None is x itself."""

    parts: "dict[Curve | None, Matrix]"
    offset: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.offset.shape

    def mapped(self, matrix: Matrix, shape: tuple[int, ...]) -> "Linear":
        """matrix·self, in the given shape."""
        parts = {source: matrix @ part for source, part in self.parts.items()}
        return Linear(parts, (matrix @ self.offset.ravel()).reshape(shape))

    def __add__(self, other: "Linear") -> "Linear":
        parts = dict(self.parts)
        for source, part in other.parts.items():
            parts[source] = parts[source] + part if source in parts else part
        return Linear(parts, np.asarray(self.offset + other.offset))


class Jet(NamedTuple):
    """A curve's values, with their first and second derivatives with respect to its base."""

    value: Any
    first: Any = 0.0
    second: Any = 0.0


@dataclass(frozen=True, eq=False)
class Curve:
    """The elementwise operation ``name`` on inputs that are constants, curves or the base."""

    name: str
    inputs: tuple[Any, ...]
    base: Linear
    degree: float  # as a polynomial in the base; infinite if it is none

    @property
    def shape(self) -> tuple[int, ...]:
        return self.base.shape

    def at(self, base: Array) -> Jet:
        """The flattened jet, given the base's values."""
        jet = self._jet({self.base: Jet(base.reshape(self.shape), 1.0)})
        return Jet(*(np.broadcast_to(part, self.shape).ravel() for part in jet))

    def _jet(self, known: dict[Any, Jet]) -> Jet:
        if self not in known:
            jets = []
            for item in self.inputs:
                if isinstance(item, Curve):
                    jets.append(item._jet(known))
                else:
                    jets.append(known[item] if item is self.base else Jet(item))
            known[self] = RULES[self.name](*jets)
        return known[self]


def varies(item: Any) -> bool:
    return isinstance(item, Linear | Curve)


def curve(name: str, inputs: list[Any], base: Linear) -> Curve | Linear:
    """The operation as a curve. Logs of probabilities and rates take forms that cannot overflow."""
    first, last = inputs[0], inputs[-1]
    if name == "Sub" and _is(last, "Sigmoid") and not varies(first) and np.all(first == 1):
        return curve("Sigmoid", [curve("Neg", [last.inputs[0]], base)], base)
    if name == "Log1p" and _is(first, "Neg") and _is(first.inputs[0], "Sigmoid"):
        return curve("Log", [curve("Sub", [1.0, first.inputs[0]], base)], base)
    if name == "Log" and _is(first, "Sigmoid"):
        return curve("LogSigmoid", [first.inputs[0]], base)
    if name == "Log" and _is(first, "Exp"):
        return first.inputs[0]
    return Curve(name, tuple(inputs), base, _degree(name, inputs))


def as_linear(item: Any) -> Linear:
    """Any array, constant or not, as a ``Linear``."""
    if isinstance(item, Linear):
        return item
    if not isinstance(item, Curve):
        return Linear({}, np.asarray(item, dtype=float))
    if item.degree > 1:
        return Linear({item: diagonal(np.ones(math.prod(item.shape)))}, np.zeros(item.shape))
    line = item.at(item.base.offset)
    parts = item.base.parts
    if (line.first != 1).any():
        parts = {source: diagonal(line.first) @ part for source, part in parts.items()}
    return Linear(parts, line.value.reshape(item.shape))


def diagonal(entries: Array) -> Matrix:
    return picking(np.arange(len(entries)), len(entries), entries)


def picking(positions: Array, size: int, factors: Array | None = None) -> Matrix:
    """The matrix that takes these positions from a vector of this size, times the factors."""
    count = len(positions)
    entries = np.ones(count) if factors is None else np.array(factors, dtype=float)
    return sparse.csr_array((entries, positions, np.arange(count + 1)), shape=(count, size))


def _is(item: Any, name: str) -> bool:
    return isinstance(item, Curve) and item.name == name


def _degree(name: str, inputs: list[Any]) -> float:
    degrees = [item.degree if isinstance(item, Curve) else int(varies(item)) for item in inputs]
    if name in ("Add", "Sub", "Neg"):
        return max(degrees)
    if name == "Mul" or (name == "TrueDiv" and degrees[1] == 0):
        return sum(degrees)
    if name == "Sqr" or (name == "Pow" and degrees[1] == 0 and np.all(inputs[1] == 2)):
        return 2 * degrees[0]
    return math.inf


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


# The rules of differentiation, under PyTensor's names for the operations.
RULES: dict[str, Callable[..., Jet]] = {
    "Add": lambda *jets: Jet(*(sum(parts) for parts in zip(*jets, strict=True))),
    "Sub": lambda a, b: Jet(a.value - b.value, a.first - b.first, a.second - b.second),
    "Neg": _negate,
    "Mul": _multiply,
    "TrueDiv": _divide,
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
