"""Building curves, with identities that keep probabilities and rates from losing their digits.

PyMC writes log(1 − p) with p = sigmoid(u), and counts on PyTensor's compiler to mend it. PyMC 5
also turns a negative binomial's mean μ into p = θ/(μ + θ), and back again by μ = θ(1 − p)/p.
"""

import math
from typing import Any

import numpy as np

from bayesridge.bayesian.mode.curves import Curve, Linear, varies


def curve(name: str, inputs: list[Any], base: Linear) -> Any:
    """The operation as a curve on this base, or as the base itself."""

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
    if name == "Log" and _is(first, "Exp"):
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
