"""PyTensor's operations that repeat, add up or rearrange entries, as linear maps."""

import math
from functools import reduce
from typing import Any

import numpy as np

from bayesridge.bayesian.mode.curves import Linear, as_linear, picking, varies
from bayesridge.bayesian.mode.graph import perform
from bayesridge.ground.arrays import Array

# What a variable is read as when it depends on x in a way that our forms cannot hold.
UNREADABLE = object()


def _numbered(shape: tuple[int, ...]) -> Array:
    return np.arange(math.prod(shape)).reshape(shape)


def broadcast(item: Any, shape: tuple[int, ...]) -> Any:
    if not varies(item):
        return np.broadcast_to(item, shape)
    if item.shape == shape:
        return item
    positions = np.broadcast_to(_numbered(item.shape), shape).ravel()
    return as_linear(item).mapped(picking(positions, math.prod(item.shape)), shape)


def summed(item: Linear, axes: tuple[int, ...] | None) -> Linear:
    axes = tuple(range(len(item.shape))) if axes is None else axes
    shape = tuple(length for axis, length in enumerate(item.shape) if axis not in axes)
    targets = np.broadcast_to(np.expand_dims(_numbered(shape), axes), item.shape).ravel()
    return item.mapped(picking(targets, math.prod(shape)).T.tocsr(), shape)


def add_at(start: Any, added: Any, positions: Any) -> Any:
    """``start[positions].inc(added)``, for vectors."""
    if varies(positions) or not isinstance(positions, np.ndarray) or positions.dtype == bool:
        return UNREADABLE
    if len(start.shape) != 1 or positions.ndim != 1:
        return UNREADABLE
    scatter = picking(positions % start.shape[0], start.shape[0]).T.tocsr()
    added = as_linear(broadcast(added, positions.shape))
    return as_linear(start) + added.mapped(scatter, start.shape)


def move(node: Any, inputs: list[Any]) -> Any:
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
