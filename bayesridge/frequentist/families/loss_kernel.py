"""Any family's loss on a few columns, compiled: its change, its gradient and its Hessian.

x holds the columns' coefficients, and ``Form`` says which family it is.
"""

from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.families.base import LARGEST_ETA, Form
from bayesridge.frequentist.families.quadratic_kernel import add, dot
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import kernel

_STRIP = 512  # rows, which stay in the processor's cache between their two uses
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


@kernel
def hessian(columns: Columns, eta: Array, H: Array) -> None:
    (k, n), (saturation, bounded) = columns.values.shape, columns.form
    for start in range(0, n, _STRIP):
        size = min(_STRIP, n - start)
        roots, strip = np.empty(size), np.empty((k, size))
        for i in range(size):
            e = np.exp(min(eta[start + i], LARGEST_ETA))
            trials = 1 + (saturation - bounded) * columns.y[start + i]
            roots[i] = np.sqrt(columns.w[start + i] * trials * e) / (1 + saturation * e)
        for j in range(k):
            column = columns.values[j, start:]
            for i in range(size):
                strip[j, i] = column[i] * roots[i]
        product = np.dot(strip, strip.T)
        for j in range(k):
            for i in range(k):
                H[j, i] = product[j, i] + (H[j, i] if start else 0.0)


@kernel
def _combine(values: Array, old: Array, new: Array, start: int, moves: Array, size: int) -> None:
    """A strip of the change in η. Four columns at a time keep the memory busy."""
    for i in range(size):
        moves[i] = 0.0
    for j in range(0, len(old) - 3, 4):
        a, b, c, d = (
            values[j, start:],
            values[j + 1, start:],
            values[j + 2, start:],
            values[j + 3, start:],
        )
        s, t = new[j] - old[j], new[j + 1] - old[j + 1]
        u, v = new[j + 2] - old[j + 2], new[j + 3] - old[j + 3]
        for i in range(size):
            moves[i] += s * a[i] + t * b[i] + u * c[i] + v * d[i]
    for j in range(len(old) - len(old) % 4, len(old)):
        add(moves, new[j] - old[j], values[j, start:], size)


@kernel
def _project(values: Array, scores: Array, start: int, pull: Array, size: int) -> None:
    """Add a strip's part of the pulls."""
    for j in range(0, len(pull) - 3, 4):
        a, b, c, d = (
            values[j, start:],
            values[j + 1, start:],
            values[j + 2, start:],
            values[j + 3, start:],
        )
        s = t = u = v = 0.0
        for i in range(size):
            s += a[i] * scores[i]
            t += b[i] * scores[i]
            u += c[i] * scores[i]
            v += d[i] * scores[i]
        pull[j], pull[j + 1], pull[j + 2], pull[j + 3] = (
            pull[j] + s,
            pull[j + 1] + t,
            pull[j + 2] + u,
            pull[j + 3] + v,
        )
    for j in range(len(pull) - len(pull) % 4, len(pull)):
        pull[j] += dot(values[j, start:], scores, size)


@kernel
def evaluate(columns: Columns, old: State, new: State) -> tuple[float, float, float]:
    """Fill ``new`` from its x.

    Returns the loss's rise, η's largest move, and the size to which the scores' rounding is
    proportional.
    """
    (k, n), (saturation, bounded) = columns.values.shape, columns.form
    rise, longest, scale, moves = 0.0, 0.0, 0.0, np.empty(_STRIP)
    for j in range(k):
        new.pull[j] = 0.0
    for start in range(0, n, _STRIP):
        size = min(_STRIP, n - start)
        _combine(columns.values, old.x, new.x, start, moves, size)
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
        _project(columns.values, new.score[start:], start, new.pull, size)
    return rise, longest, np.sqrt(scale)
