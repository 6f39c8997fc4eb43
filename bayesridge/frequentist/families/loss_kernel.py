"""Any family's loss on a few columns, compiled: its change, its gradient and its Hessian.

x holds the columns' coefficients, and ``Form`` says which family it is.
"""

from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.families.base import LARGEST_ETA, Form
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner
from bayesridge.ground.vector_kernel import (
    AFRESH,
    PLAIN,
    TURNED,
    copy,
    mirror,
    multiply,
    products,
    subtract,
)

STRIP = 512  # rows, which stay in the processor's cache between their two uses
_SHORT = 0.1  # over such a change in η, the trapezoid rule gives the change in the loss


class Columns(NamedTuple):
    """The loss, and penalty(x) = Σ absoluteⱼ|xⱼ| + ½Σ squareⱼxⱼ²."""

    values: Array  # a row for each column
    norms: Array  # weighted by w
    absolute: Array
    square: Array
    y: Array
    w: Array
    form: Form


class State(NamedTuple):
    x: Array
    eta: Array
    score: Array  # weighted, of each row
    pull: Array  # minus the loss's gradient in x
    H: Array
    age: Array  # one number: the steps since H was computed, or inf if it has to be


@inner
def hessian(columns: Columns, eta: Array, strip: Array, H: Array) -> None:
    """``strip`` is scratch, with one row more than H and ``STRIP`` columns."""
    (k, n), (saturation, bounded) = columns.values.shape, columns.form
    roots = strip[k]
    for start in range(0, n, STRIP):
        size = min(STRIP, n - start)
        for i in range(size):
            e = np.exp(min(eta[start + i], LARGEST_ETA))
            trials = 1 + (saturation - bounded) * columns.y[start + i]
            roots[i] = np.sqrt(columns.w[start + i] * trials * e) / (1 + saturation * e)
        for j in range(k):
            column = columns.values[j][start:]
            for i in range(size):
                strip[j, i] = column[i] * roots[i]
        products(strip, TURNED, size, start > 0, H)
    mirror(H)


@inner
def evaluate(
    columns: Columns, old: State, new: State, step: Array, moves: Array
) -> tuple[float, float, float]:
    """Fill ``new`` from its x. ``step`` and ``moves`` are scratch, for x and for a strip of η.

    Returns the loss's rise, η's largest move, and the size to which the scores' rounding is
    proportional.
    """
    n, (saturation, bounded) = len(columns.y), columns.form
    rise, longest, scale = 0.0, 0.0, 0.0
    copy(step, new.x)
    subtract(step, 1.0, old.x)
    for start in range(0, n, STRIP):
        size = min(STRIP, n - start)
        multiply(columns.values, PLAIN, start, size, step, AFRESH, moves)
        for i in range(start, start + size):
            move, y, w = moves[i - start], columns.y[i], columns.w[i]
            eta = new.eta[i] = old.eta[i] + move
            e = np.exp(min(eta, LARGEST_ETA))
            failures, damp = 1 - bounded * y, 1 / (1 + saturation * e)
            new.score[i] = w * (y - failures * e) * damp
            scale += w * ((y + failures * e) * damp * (1 + abs(eta))) ** 2
            longest = max(longest, abs(move))
            if abs(move) < _SHORT:
                rise -= move * (old.score[i] + new.score[i]) / 2
            else:
                before = np.exp(min(old.eta[i], LARGEST_ETA))
                grown = e - before
                if saturation > 0:
                    grown = (np.log1p(saturation * e) - np.log1p(saturation * before)) / saturation
                capped = min(eta, LARGEST_ETA) - min(old.eta[i], LARGEST_ETA)
                rise += w * ((failures + saturation * y) * grown - y * capped)
                rise += w * failures * (move - capped)
        multiply(columns.values, TURNED, start, size, new.score[start:], start > 0, new.pull)
    return rise, longest, np.sqrt(scale)
