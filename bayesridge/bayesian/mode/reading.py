"""Reading a PyTensor graph as linear maps and elementwise curves."""

import math
from functools import reduce
from typing import Any

import numpy as np

from bayesridge.bayesian.mode.curves import Curve, Linear, as_linear, picking, varies
from bayesridge.bayesian.mode.graph import Graph, perform
from bayesridge.bayesian.mode.identities import curve
from bayesridge.bayesian.mode.jets import RULES
from bayesridge.ground.arrays import Array

# What a variable is read as when it depends on x in a way that the two forms cannot hold.
UNREADABLE = object()

# Operations that only move the entries of their floating-point inputs about.
_MOVES = {
    "AdvancedSubtensor",
    "AdvancedSubtensor1",
    "Alloc",
    "DimShuffle",
    "Join",
    "MakeVector",
    "Reshape",
    "SpecifyShape",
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
        return item if item is UNREADABLE else _sum(as_linear(item), None)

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
            return [_sum(as_linear(inputs[0]), op.axis)]
        if name == "Dot" or type(getattr(op, "core_op", None)).__name__ == "Dot":
            return [_dot(*inputs)]
        if name.startswith("AdvancedIncSubtensor") and not op.set_instead_of_inc:
            return [_add_at(*inputs) if len(inputs) == 3 else UNREADABLE]
        if name in _MOVES or getattr(op, "set_instead_of_inc", False):
            return [_move(node, inputs)]
        return [UNREADABLE] * len(node.outputs)


def _elementwise(name: str, inputs: list[Any], dtype: str) -> Any:
    shape = np.broadcast_shapes(*(item.shape for item in inputs))
    if name == "Second":  # the second input, in the shape of both
        return _broadcast(inputs[1], shape)
    if name == "Identity" or (name == "Cast" and dtype.startswith("float")):
        return inputs[0]
    if name == "Switch" and not varies(inputs[0]) and np.all(inputs[0]) == np.any(inputs[0]):
        return _broadcast(inputs[1] if np.all(inputs[0]) else inputs[2], shape)
    if name not in RULES or (name == "Pow" and varies(inputs[1])):
        return UNREADABLE
    inputs = [
        _broadcast(item, shape) if varies(item) else np.asarray(item, dtype=float)
        for item in inputs
    ]
    bases = {item.base if isinstance(item, Curve) else item for item in inputs if varies(item)}
    if len(bases) == 1:
        return curve(name, inputs, bases.pop())
    if name == "Sub":
        name, inputs = "Add", [inputs[0], _elementwise("Neg", inputs[1:], dtype)]
    if name == "Add":
        return reduce(Linear.__add__, [as_linear(_broadcast(item, shape)) for item in inputs])
    return UNREADABLE


def _numbered(shape: tuple[int, ...]) -> Array:
    return np.arange(math.prod(shape)).reshape(shape)


def _broadcast(item: Any, shape: tuple[int, ...]) -> Any:
    if not varies(item):
        return np.broadcast_to(item, shape)
    if item.shape == shape:
        return item
    positions = np.broadcast_to(_numbered(item.shape), shape).ravel()
    return as_linear(item).mapped(picking(positions, math.prod(item.shape)), shape)


def _sum(item: Linear, axes: tuple[int, ...] | None) -> Linear:
    axes = tuple(range(len(item.shape))) if axes is None else axes
    shape = tuple(length for axis, length in enumerate(item.shape) if axis not in axes)
    targets = np.broadcast_to(np.expand_dims(_numbered(shape), axes), item.shape).ravel()
    return item.mapped(picking(targets, math.prod(shape)).T.tocsr(), shape)


def _dot(left: Any, right: Any) -> Any:
    """A product of vectors, or of a constant matrix and a vector, which may stand as a matrix."""
    if max(len(left.shape), len(right.shape)) > 2:
        return UNREADABLE
    shape = left.shape[:-1] + right.shape[1:]
    if varies(left) and varies(right):
        if left.shape != right.shape or shape:
            return UNREADABLE
        product = _elementwise("Mul", [left, right], "float64")
        return product if product is UNREADABLE else _sum(as_linear(product), None)
    vector, matrix = (right, left) if varies(right) else (left, right.T)
    if math.prod(vector.shape) != matrix.shape[-1]:
        return UNREADABLE
    return as_linear(vector).mapped(np.atleast_2d(np.asarray(matrix, dtype=float)), shape)


def _add_at(start: Any, added: Any, positions: Any) -> Any:
    """``start[positions].inc(added)``, for vectors."""
    if varies(positions) or not isinstance(positions, np.ndarray) or positions.dtype == bool:
        return UNREADABLE
    if len(start.shape) != 1 or positions.ndim != 1:
        return UNREADABLE
    scatter = picking(positions % start.shape[0], start.shape[0]).T.tocsr()
    added = as_linear(_broadcast(added, positions.shape))
    return as_linear(start) + added.mapped(scatter, start.shape)


def _move(node: Any, inputs: list[Any]) -> Any:
    """Let PyTensor move the entries' serial numbers, which shows where each entry goes."""
    numbered, moved, total = list(inputs), [], 0
    for i, (variable, item) in enumerate(zip(node.inputs, inputs, strict=True)):
        is_float = getattr(variable.type, "dtype", "").startswith("float")
        if is_float or (i == 1 and hasattr(node.op, "set_instead_of_inc")):
            numbered[i] = np.asarray(total + _numbered(item.shape), dtype=float)
            moved.append((item, total))
            total += math.prod(item.shape)
        elif varies(item):
            return UNREADABLE
    origins = np.asarray(perform(node, numbered)[0]).astype(int)
    only = moved[0][0]
    if len(moved) == 1 and np.array_equal(origins, _numbered(only.shape)):
        return only
    matrix = picking(origins.ravel(), total)
    if len(moved) == 1:
        return as_linear(only).mapped(matrix, origins.shape)
    blocks = [
        as_linear(item).mapped(matrix[:, first : first + math.prod(item.shape)], origins.shape)
        for item, first in moved
    ]
    return reduce(Linear.__add__, blocks)
