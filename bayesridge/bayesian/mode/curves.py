"""Arrays that depend on x, in the two forms of which a regression's log-density is made.

A ``Linear`` is a linear map of x and of curves. A ``Curve`` is an elementwise function of one
``Linear``, its base. A Poisson log-likelihood, say, is the sum (a linear map) of the curve
y·u − exp(u) on the base u = intercept + Xβ. Its Hessian is then Xᵀ·diag·X, with no differencing.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from bayesridge.bayesian.mode.jets import RULES, Jet
from bayesridge.ground.arrays import Array

Matrix = Any  # a dense array or a sparse one
LARGE = 1e6  # entries, from which a matrix that is mostly zeros is kept sparse


@dataclass(frozen=True, eq=False)
class Linear:
    """offset + Σ matrix·source, with arrays flattened. A source is x (None), a curve or norms."""

    parts: dict[Any, Matrix]
    offset: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.offset.shape

    def mapped(self, matrix: Matrix, shape: tuple[int, ...]) -> "Linear":
        """matrix·self, in the given shape."""
        parts = {source: _product(matrix, part) for source, part in self.parts.items()}
        return Linear(parts, (matrix @ self.offset.ravel()).reshape(shape))

    def has_entries_of(self, other: "Linear") -> bool:
        """Whether the two are equal, once flattened."""
        return (
            np.array_equal(self.offset.ravel(), other.offset.ravel())
            and set(self.parts) == set(other.parts)
            and not any((part != other.parts[key]).sum() for key, part in self.parts.items())
        )

    def __add__(self, other: "Linear") -> "Linear":
        parts = dict(self.parts)
        for source, part in other.parts.items():
            parts[source] = parts[source] + part if source in parts else part
        return Linear(parts, np.asarray(self.offset + other.offset))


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


def _product(matrix: Matrix, part: Matrix) -> Matrix:
    """A few columns among many pooled levels must not fill a dense matrix."""
    is_large = matrix.shape[0] * part.shape[1] > LARGE and sparse.issparse(
        matrix
    ) != sparse.issparse(part)
    if is_large and np.count_nonzero(abs(part).sum(axis=0)) < part.shape[1] / 4:
        return sparse.csr_array(matrix) @ sparse.csr_array(part)
    return matrix @ part


def varies(item: Any) -> bool:
    return isinstance(item, Linear | Curve)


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


def curve(name: str, inputs: list[Any], base: Linear) -> Any:
    """The operation as a curve on this base, or as the base itself.

    Identities keep probabilities and rates from losing their digits. PyMC writes log(1 − p) with
    p = sigmoid(u), and counts on PyTensor's compiler to mend it. PyMC 5 also turns a negative
    binomial's mean μ into p = θ/(μ + θ), and back again by μ = θ(1 − p)/p.
    """

    def apply(operation: str, *arguments: Any) -> Any:
        return curve(operation, list(arguments), base)

    def log(item: Any) -> Any:
        return apply("Log", item) if varies(item) else np.log(item)

    first, last = inputs[0], inputs[-1]
    if _is(first, "Abs") and (name == "Sqr" or (name == "Pow" and _same(last, 2))):
        return apply("Sqr", first.inputs[0])
    if name == "Sub" and _is(last, "Sigmoid") and _same(first, 1):
        return apply("Sigmoid", apply("Neg", last.inputs[0]))
    if name == "Log1p" and _is(first, "Neg") and _is(first.inputs[0], "Sigmoid"):
        return apply("Log", apply("Sub", 1.0, first.inputs[0]))
    if name == "Log" and _is(first, "Sigmoid"):
        return apply("LogSigmoid", first.inputs[0])
    if (name == "Log" and _is(first, "Exp")) or (name == "Reciprocal" and _is(first, name)):
        return first.inputs[0]
    if name == "TrueDiv" and _is(last, "Add") and len(last.inputs) == 2:
        # a/(a + b) = sigmoid(log a − log b)
        for a, b in (last.inputs, last.inputs[::-1]):
            if _same(first, a) and _is_positive(a) and _is_positive(b):
                return apply("Sigmoid", apply("Sub", log(a), log(b)))
    if name == "TrueDiv" and _is(last, "Sigmoid") and _is(first, "Mul") and len(first.inputs) == 2:
        # a·sigmoid(−u)/sigmoid(u) = exp(log a − u)
        (a, complement), u = first.inputs, last.inputs[0]
        opposite = complement.inputs[0] if _is(complement, "Sigmoid") else None
        if _is_positive(a) and opposite and _is(opposite, "Neg") and opposite.inputs[0] is u:
            return apply("Exp", apply("Sub", log(a), u))
    return Curve(name, tuple(inputs), base, _degree(name, inputs))


def _is(item: Any, name: str) -> bool:
    return isinstance(item, Curve) and item.name == name


def _same(one: Any, other: Any) -> bool:
    return one is other if varies(one) or varies(other) else bool(np.all(one == other))


def _is_positive(item: Any) -> bool:
    return _is(item, "Exp") if varies(item) else bool(np.all(item > 0))


def _degree(name: str, inputs: list[Any]) -> float:
    degrees = [item.degree if isinstance(item, Curve) else int(varies(item)) for item in inputs]
    if name in ("Add", "Sub", "Neg"):
        return max(degrees)
    if name == "Mul" or (name == "TrueDiv" and degrees[1] == 0):
        return sum(degrees)
    if name == "Sqr" or (name == "Pow" and degrees[1] == 0 and np.all(inputs[1] == 2)):
        return 2 * degrees[0]
    return math.inf
