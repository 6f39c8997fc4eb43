"""Reading a PyTensor graph as linear maps and elementwise curves."""

import math
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from bayesridge.bayesian.mode.curves import Curve, Linear, as_linear, curve, picking, varies
from bayesridge.bayesian.mode.graph import Graph, perform
from bayesridge.bayesian.mode.jets import RULES
from bayesridge.bayesian.mode.kinks import as_norms
from bayesridge.bayesian.mode.maps import UNREADABLE, add_at, broadcast, move, summed

# Operations that only move the entries of their floating-point inputs about.
_MOVES = {
    "AdvancedSubtensor",
    "AdvancedSubtensor1",
    "Alloc",
    "DimShuffle",
    "Join",
    "JoinDims",
    "MakeVector",
    "Reshape",
    "SpecifyShape",
    "SplitDims",
    "Subtensor",
}


class Reader:
    """Reads each variable as a constant, a ``Linear``, a ``Curve`` or ``UNREADABLE``."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._known = {
            value: Linear(
                {None: picking(positions, graph.size)}, graph.origin[positions].reshape(shape)
            )
            for value, positions, shape in zip(
                graph.values, graph.positions, graph.shapes, strict=True
            )
        }
        # PyMC's checks that depend on x, such as that a rate is positive. The mode must pass them.
        self.conditions: list[Any] = []

    def read(self, variable: Any) -> Any:
        return self._graph.walk(variable, self._known, self._apply)

    def read_sum(self, variable: Any) -> Any:
        """The sum of the variable's entries, as a ``Linear`` or ``UNREADABLE``."""
        item = self.read(variable)
        return item if item is UNREADABLE else summed(as_linear(item), None)

    def _apply(self, node: Any, inputs: list[Any]) -> list[Any]:
        op, name = node.op, type(node.op).__name__
        if name in ("CheckParameterValue", "CheckAndRaise", "Assert"):
            for condition, reading in zip(node.inputs[1:], inputs[1:], strict=True):
                if reading is UNREADABLE or varies(reading) or not np.all(reading):
                    self.conditions.append(condition)
            return inputs[:1]
        if any(item is UNREADABLE for item in inputs):
            return [UNREADABLE] * len(node.outputs)
        if not any(varies(item) for item in inputs):
            return perform(node, inputs)
        if name in ("ViewOp", "TensorFromScalar", "ScalarFromTensor"):
            return inputs
        if name in ("Shape", "Shape_i"):
            return perform(node, [np.broadcast_to(0.0, inputs[0].shape)])
        if name == "Elemwise" and len(node.outputs) == 1:
            return [_elementwise(type(op.scalar_op).__name__, inputs, node.outputs[0].dtype)]
        if name == "Sum":
            return [summed(as_linear(inputs[0]), op.axis)]
        if name == "Dot" or type(getattr(op, "core_op", None)).__name__ == "Dot":
            return [_dot(*inputs)]
        if name.startswith("AdvancedIncSubtensor") and not op.set_instead_of_inc:
            return [add_at(*inputs) if len(inputs) == 3 else UNREADABLE]
        if name in _MOVES or getattr(op, "set_instead_of_inc", False):
            return [move(node, inputs)]
        return [UNREADABLE] * len(node.outputs)


def _elementwise(name: str, inputs: list[Any], dtype: str) -> Any:
    shape = np.broadcast_shapes(*(item.shape for item in inputs))
    if name == "Second":  # the second input, in the shape of both
        return broadcast(inputs[1], shape)
    if name == "Identity" or (name == "Cast" and dtype.startswith("float")):
        return inputs[0]
    if name == "Switch" and not varies(inputs[0]) and np.all(inputs[0]) == np.any(inputs[0]):
        return broadcast(inputs[1] if np.all(inputs[0]) else inputs[2], shape)
    is_root = name == "Pow" and not varies(inputs[1]) and np.all(inputs[1] == 0.5)
    if (name == "Sqrt" or is_root) and (norms := as_norms(as_linear(inputs[0]))):
        return broadcast(norms, shape)
    if name not in RULES or (name == "Pow" and varies(inputs[1])):
        return UNREADABLE
    inputs = [
        broadcast(item, shape) if varies(item) else np.asarray(item, dtype=float) for item in inputs
    ]
    bases = {item.base if isinstance(item, Curve) else item for item in inputs if varies(item)}
    if len(bases) == 1:
        return curve(name, inputs, bases.pop())
    if name == "Sub":
        name, inputs = "Add", [inputs[0], _elementwise("Neg", inputs[1:], dtype)]
    if name == "Add":
        return reduce(Linear.__add__, [as_linear(broadcast(item, shape)) for item in inputs])
    return UNREADABLE


def _dot(left: Any, right: Any) -> Any:
    """A product of vectors, or of a constant matrix and a vector, which may stand as a matrix."""
    if max(len(left.shape), len(right.shape)) > 2:
        return UNREADABLE
    shape = left.shape[:-1] + right.shape[1:]
    if varies(left) and varies(right):
        if math.prod(shape) != 1:
            return UNREADABLE
        if as_linear(left).has_entries_of(as_linear(right)):
            right = left  # a row times itself as a column
        if left.shape != right.shape:
            return UNREADABLE
        product = _elementwise("Mul", [left, right], "float64")
        if product is UNREADABLE:
            return UNREADABLE
        return broadcast(summed(as_linear(product), None), shape)
    vector, matrix = (right, left) if varies(right) else (left, right.T)
    if math.prod(vector.shape) != matrix.shape[-1]:
        return UNREADABLE
    matrix = (
        sparse.csr_array(matrix)
        if sparse.issparse(matrix)
        else np.atleast_2d(np.asarray(matrix, float))
    )
    return as_linear(vector).mapped(matrix, shape)
