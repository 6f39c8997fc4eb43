"""Simulating each copy of rows with large counts, without a row for each."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from bayesridge.ground.arrays import EPS, Array
from bayesridge.linear.rows import Copies, Rows


def halves(rows: Rows) -> Copies:
    """Each row's copies in two parts, which can have any mean and any sum of squares."""
    counts = np.column_stack([rows.copies - rows.copies // 2, rows.copies // 2]).ravel()
    return Copies(np.arange(len(rows)).repeat(2), counts).only(counts)


def normal_halves(parts: Copies, rng: np.random.Generator) -> Array:
    """A value for each of the ``halves``.

    Over a row's copies, their mean and sum of squares are those of independent standard normals.
    """
    totals = np.bincount(parts.positions, parts.counts)
    mean = rng.standard_normal(len(totals)) / np.sqrt(totals)
    squares = 2 * rng.standard_gamma((totals - 1) / 2)
    total, is_first = totals[parts.positions], np.diff(parts.positions, prepend=-1) > 0
    apart = np.sqrt(squares[parts.positions] * (total - parts.counts) / (total * parts.counts))
    return mean[parts.positions] + np.where(is_first, apart, -apart)


def tabulated(
    counts: Array, response: Callable[[Array, Array], Array], rng: np.random.Generator
) -> Array:
    """A table of positions, responses, and how many of the row's copies had that response.

    ``response`` takes positions and standard normals, and is a rising step function of the latter.
    The copies' uniform draws are dealt to halves of their range, until a range has one response.
    """
    rows, low, width, found = np.arange(len(counts)), np.zeros(len(counts)), 1.0, []

    def at(uniform: Array) -> Array:
        return response(rows, ndtri(np.clip(uniform, EPS, 1 - EPS)))

    while len(rows):
        done = (counts == 1) | (at(low) == at(low + width)) | (width < EPS)
        found.append(np.column_stack([rows, at(low + width * rng.random(len(rows))), counts])[done])
        lower, width = rng.binomial(counts[~done], 0.5), width / 2
        rows, low = np.tile(rows[~done], 2), np.r_[low[~done], low[~done] + width]
        counts = np.r_[lower, counts[~done] - lower]
        rows, low, counts = rows[counts > 0], low[counts > 0], counts[counts > 0]
    table = np.vstack(found)
    distinct, which = np.unique(table[:, :2], axis=0, return_inverse=True)
    return np.column_stack([distinct, np.bincount(which.ravel(), table[:, 2])])
