"""The middle of the sandwich for HC0 to HC3 and CR1, from sums over blocks of rows.

The *meat* estimates the covariance of Zᵀy, in the symbols of ``row_basis.py``. It is Σ ssᵀ over
the rows or the clusters, where the *score* s is the sum of z·e over the unit's rows.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayesridge.frequentist.intervals.errors import (
    LEAST_SLACK,
    LEVERAGE_POWER,
    ONE_CLUSTER,
    Errors,
)
from bayesridge.frequentist.intervals.row_basis import LinearFit, RowBasis
from bayesridge.ground.arrays import Array, row_squares
from bayesridge.linear.rows import Rows, RowSource

_ODD = 0x1E3779B97F4A7C15  # mixes two labels into one


@dataclass(frozen=True)
class Meat:
    """``blind`` has a row for each direction that the fit takes from one unit alone.

    Such a direction has a leverage of 1, so the residuals show nothing of the noise along it.
    """

    matrix: Array
    blind: Array
    df: float
    clusters: tuple[int, ...] = ()  # how many, for each column of labels

    def dfs(self, weights: Array) -> Array:
        """The degrees of freedom of t, for each row of weights."""
        return np.full(len(weights), self.df)

    def joint_df(self, weights: Array) -> tuple[float, float]:
        """The denominator's degrees of freedom in a joint test, and a factor for its F."""
        return self.df, 1.0


def by_row(rows: RowSource, basis: RowBasis, fit: LinearFit, errors: Errors, n: int) -> Meat:
    """HC0 to HC3."""
    sums = _stacked_sums if isinstance(rows, Rows) and rows.stack > 1 else _row_sums
    block = partial(sums, basis, fit.root, fit.residual, LEVERAGE_POWER[errors.kind])
    matrix, blind = rows.reduce(block, _merge_rows)
    spare = max(n - fit.df, 1)
    scale = n / spare if errors.kind == "HC1" else 1
    return Meat(scale * matrix, blind, np.inf if errors.normal else spare)


def _row_sums(
    basis: RowBasis, root: Array, residual: Array, power: int, block: Rows
) -> tuple[Array, Array]:
    parts = []
    for strip in block.strips():
        mapped = basis(strip)
        Z, e = mapped[:, :-1], mapped @ residual
        # A row with a count is √count times each of its copies, whose squared scores add up.
        slack, e = 1 - row_squares(Z @ root) / strip.copies, e / np.sqrt(strip.copies)
        seen = slack > LEAST_SLACK
        scores = Z * (seen * e / np.maximum(slack, LEAST_SLACK) ** (power / 2))[:, None]
        parts.append((scores.T @ scores, Z[~seen]))
        parts = [_merge_rows(parts)]
    return parts[0]


def _stacked_sums(
    basis: RowBasis, root: Array, residual: Array, power: int, rows: Rows
) -> tuple[Array, Array]:
    """An observation has a row in each block, so its leverage is a small matrix."""
    mapped = basis(rows).reshape(rows.stack, len(rows) // rows.stack, -1).swapaxes(0, 1)
    copies = rows.copies[: len(mapped), None]
    L = mapped[:, :, :-1] @ root
    leverage, vectors = np.linalg.eigh(L @ L.swapaxes(1, 2))
    mapped, slack = vectors.swapaxes(1, 2) @ mapped, 1 - leverage / copies
    Z, e, seen = mapped[:, :, :-1], mapped @ residual / np.sqrt(copies), slack > LEAST_SLACK
    scores = np.einsum("ibk,ib->ik", Z, seen * e / np.maximum(slack, LEAST_SLACK) ** (power / 2))
    return scores.T @ scores, Z[~seen]


def _merge_rows(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    return np.sum([matrix for matrix, _ in parts], axis=0), np.vstack([rows for _, rows in parts])


class Totals(NamedTuple):
    labels: Array
    sums: Array  # for each label: its score, then the sum of its leverages


def by_cluster(rows: RowSource, basis: RowBasis, fit: LinearFit, n: int) -> Meat:
    """CR1. Two-way, it is the first way's meat plus the second's, less that of their cells."""
    totals = rows.reduce(partial(_cluster_sums, basis, fit.root, fit.residual), _merge_totals)
    ways, matrix = totals[:2], np.zeros((len(fit.root),) * 2)
    counts = tuple(len(way.labels) for way in ways)
    if min(counts) < 2:
        raise ValueError(ONE_CLUSTER)
    for sign, way in zip((1, 1, -1), totals, strict=False):
        scores, count = way.sums[:, :-1], len(way.labels)
        matrix += sign * count / (count - 1) * (n - 1) / max(n - fit.df, 1) * (scores.T @ scores)

    # Only a cluster whose leverages add up to 1 can hold a blind direction, and few do.
    suspects = [way.labels[way.sums[:, -1] > 1 - LEAST_SLACK] for way in ways]
    blind = [matrix[:0]]
    if any(map(len, suspects)):
        for Z in rows.reduce(partial(_suspect_rows, basis, suspects), _merge_suspects).values():
            left, lengths, _ = np.linalg.svd(Z @ fit.root, full_matrices=False)
            blind.append(left[:, lengths**2 > 1 - LEAST_SLACK].T @ Z)
    return Meat(matrix, np.vstack(blind), min(counts) - 1, counts)


def _cluster_sums(basis: RowBasis, root: Array, residual: Array, block: Rows) -> list[Totals]:
    assert block.clusters is not None
    values = basis(block)
    e, leverage = values @ residual, row_squares(values[:, :-1] @ root)
    values *= e[:, None]
    values[:, -1] = leverage
    ways = list(block.clusters.T)
    if len(ways) == 2:
        ways.append(ways[0] * _ODD + ways[1])
    return [_totals(labels, values) for labels in ways]


def _totals(labels: Array, values: Array) -> Totals:
    distinct, which = np.unique(labels, return_inverse=True)
    adding = sparse.csr_array((np.ones(len(labels)), (which, np.arange(len(labels)))))
    return Totals(distinct, adding @ values)


def _merge_totals(parts: list[list[Totals]]) -> list[Totals]:
    return [
        _totals(np.concatenate([one.labels for one in way]), np.vstack([one.sums for one in way]))
        for way in zip(*parts, strict=True)
    ]


Suspects = dict[tuple[int, int], Array]  # by way and label, rows with the cluster's ZᵀZ


def _suspect_rows(basis: RowBasis, suspects: list[Array], block: Rows) -> Suspects:
    assert block.clusters is not None
    return {
        (way, int(label)): _shortened(basis(block[labels == label])[:, :-1])
        for way, labels in enumerate(block.clusters.T)
        for label in np.intersect1d(suspects[way], labels)
    }


def _merge_suspects(parts: list[Suspects]) -> Suspects:
    keys = sorted({key for part in parts for key in part})
    return {key: _shortened(np.vstack([p[key] for p in parts if key in p])) for key in keys}


def _shortened(Z: Array) -> Array:
    return Z if len(Z) <= Z.shape[1] else np.asarray(np.linalg.qr(Z, mode="r"))
